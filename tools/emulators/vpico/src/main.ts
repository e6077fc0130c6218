/** The virtual Pico's command line. */

import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { parseArgs } from 'node:util';

import { Board } from './board.js';
import { amount, COMMON_HELP, COMMON_OPTIONS, drive, launch, printer } from './cli.js';
import { commandsFor } from './commands.js';
import { UsageError } from './errors.js';
import { DIALECTS } from './modem/syntax.js';
import { Runner } from './runner.js';
import { parseUf2 } from './uf2.js';

const HELP = `usage: python -m tools.vpico [options] [FILE.uf2 ...]

Writes the UF2 files to a virtual Pico's flash, and runs it with an ESP-AT modem.

${COMMON_HELP}
  --esp-at VERSION  the modem's firmware: 1.6, 1.7, 2 (the default) or 2.4
  --no-reset-pin    leave the modem's reset pin unconnected
  --serial PATH     make the board's last USB serial port appear at PATH
  --serial-uart     put UART1 there instead, in place of the modem
  --no-cache        give the flash no wait states, in place of its cache's misses
  --debugger        attach a debugger that holds core 1 halted
  --no-shortcuts    run every instruction in rp2040js itself

Without --json or --paused, standard input is typed on the console.`;

const OPTIONS = {
  ...COMMON_OPTIONS,
  'esp-at': { type: 'string', default: '2' },
  'no-reset-pin': { type: 'boolean', default: false },
  serial: { type: 'string' },
  'serial-uart': { type: 'boolean', default: false },
  // launch.py gives this.
  python: { type: 'string', default: 'python3' },
  'no-cache': { type: 'boolean', default: false },
  debugger: { type: 'boolean', default: false },
  'no-shortcuts': { type: 'boolean', default: false },
} as const;

launch(async () => {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.help) return console.log(HELP);
  if (!positionals.length && !values.flash) throw new UsageError('give a UF2 file, or --flash');
  if (!Object.hasOwn(DIALECTS, values['esp-at'])) {
    throw new UsageError(`--esp-at takes ${Object.keys(DIALECTS).join(', ')}`);
  }
  const { serial: path, 'serial-uart': uart, python } = values;
  if (uart && !path) throw new UsageError('--serial-uart needs --serial PATH');
  const images = positionals.map((name) => parseUf2(name, readFileSync(name)));
  const options = {
    seed: amount('seed', values.seed),
    dialect: DIALECTS[values['esp-at']],
    resetPin: !values['no-reset-pin'],
    shortcuts: !values['no-shortcuts'],
    cache: !values['no-cache'],
    debugged: values.debugger,
    patience: 1000 * amount('patience', values.patience),
    serial: path ? { path, uart, python } : undefined,
  };
  const print = printer(values);
  const runner = new Runner(
    (emit) => new Board(options, emit),
    commandsFor,
    !values.fast,
    (report) => {
      print(report);
      if (report.event === 'no-firmware') {
        throw new UsageError("the flash holds no boot loader: give the firmware's zephyr.uf2");
      }
    },
  );
  if (path) {
    // A link that stayed would come to name somebody else's terminal.
    process.on('exit', () => runner.board.computer.serial?.vanish());
    for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM'] as const) {
      process.on(signal, () => process.exit(128 + constants.signals[signal]));
    }
  }
  if (values.flash) runner.board.flash.attach(values.flash);
  for (const pages of images) runner.board.install(pages);
  await drive(runner, values, (line) => runner.board.computer.type(`${line}\r`));
});
