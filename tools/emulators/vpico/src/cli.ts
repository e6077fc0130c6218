/** What the command lines of the virtual Pico and of the AVR node share. */

import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';

import { UsageError } from './errors.js';
import { Machine, Report, Runner } from './runner.js';

export const COMMON_HELP = `  --flash FILE      keep the flash in this file
  --seconds N       stop after N seconds of emulated time
  --fast            skip ahead whenever no reply is pending, rather than keep to real time
  --patience N      stop expecting a reply after N seconds of the host's time (3)
  --seed N          choose the board and its noise (1)
  --trace           also show AT commands, sends, publishes and flash operations
  --json            print every event as JSON, and take JSON commands on standard input
  --paused          like --json, but run only on a "run" command`;

export const COMMON_OPTIONS = {
  flash: { type: 'string' },
  seconds: { type: 'string', default: 'Infinity' },
  fast: { type: 'boolean', default: false },
  patience: { type: 'string', default: '3' },
  seed: { type: 'string', default: '1' },
  trace: { type: 'boolean', default: false },
  json: { type: 'boolean', default: false },
  paused: { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h', default: false },
} as const;

type Values = ReturnType<typeof parseArgs<{ options: typeof COMMON_OPTIONS }>>['values'];

const TRACED = ['at', 'send', 'publish', 'downlink', 'flash-write', 'flash-erase', 'conversion'];

function show({ event, time_us, ...fields }: Report, trace: boolean): void {
  if (!trace && TRACED.includes(event)) return;
  delete fields.payload;
  const details = JSON.stringify(fields, (name, value: unknown) =>
    name === 'pc' || name === 'lr' ? `0x${Number(value).toString(16)}` : value,
  );
  const text = event === 'console' ? fields.text : `# ${event} ${details}`;
  console.log(`${(time_us / 1e6).toFixed(6).padStart(11)}  ${text}`);
}

export function amount(name: string, text: string): number {
  if (text.trim() && Number(text) >= 0) return Number(text);
  throw new UsageError(`--${name} takes a number from 0 up, not "${text}"`);
}

export function printer({ json, paused, trace }: Values): (report: Report) => void {
  return (report) =>
    json || paused ? void process.stdout.write(`${JSON.stringify(report)}\n`) : show(report, trace);
}

/** Runs the board, and gives standard input to the control channel or else to `type`. */
export async function drive(
  runner: Runner<Machine>,
  values: Values,
  type: (line: string) => void,
): Promise<void> {
  const seconds = amount('seconds', values.seconds);
  const input = createInterface({ input: process.stdin });
  if (values.paused) {
    for await (const line of input) await runner.obey(line, true);
    return;
  }
  input.on('line', (line) => (values.json ? void runner.obey(line, false) : type(line)));
  await runner.run(seconds);
}

/** Exits once the output is out, though sockets and standard input may still be open. */
function exit(status: number): void {
  process.stdout.write('', () => process.exit(status));
}

export function launch(main: () => Promise<void>): void {
  process.stdout.on('error', () => process.exit(1));
  main().then(
    () => exit(0),
    (error: Error) => {
      // Node gives a code to its errors about files and options.
      if (!(error instanceof UsageError || 'code' in error)) throw error;
      console.error(`error: ${error.message.split('\n')[0]} (see --help)`);
      exit(2);
    },
  );
}
