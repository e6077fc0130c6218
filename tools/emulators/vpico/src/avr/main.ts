/** The simulated AVR node's command line. tools/emulators/avr/node.py supplies the first three arguments. */

import { parseArgs } from 'node:util';

import { amount, COMMON_HELP, COMMON_OPTIONS, drive, launch, printer } from '../cli.js';
import { Runner } from '../runner.js';
import { AvrBoard } from './board.js';
import { Simulator } from './simulator.js';

const HELP = `usage: python -m tools.emulators.avr.node [options] [IMAGE.hex]

Runs samples/avr-node under simavr with an ESP-AT modem, and that provisioning image.

${COMMON_HELP}`;

launch(async () => {
  const { values, positionals } = parseArgs({ options: COMMON_OPTIONS, allowPositionals: true });
  if (values.help) return console.log(HELP);
  const [program, stackFloor, ramEnd, ...files] = positionals;
  const [seed, patience] = [amount('seed', values.seed), amount('patience', values.patience)];
  const simulator = new Simulator(program, values.flash, [stackFloor, ramEnd, `${seed}`, ...files]);
  const runner = new Runner(
    (emit) => new AvrBoard(simulator, 1000 * patience, emit),
    (board) => board.commands(),
    !values.fast,
    printer(values),
  );
  await drive(runner, values, () => {});
});
