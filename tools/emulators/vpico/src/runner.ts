/** Runs a board at the pacer's speed, and obeys the control channel in between. */

import { setImmediate, setTimeout } from 'node:timers/promises';

import { Bridge } from './bridge.js';
import { Clock, MICROSECOND, MILLISECOND, SECOND } from './clock.js';
import { Arguments, Commands } from './commands.js';
import { Computer } from './computer/computer.js';
import { UsageError } from './errors.js';
import { Emit, Fields } from './events.js';
import { Pacer } from './pacer.js';

/** With less than this to run, the host sleeps rather than spins. */
const SHORTEST_SLICE = 2 * MILLISECOND;

export type Report = Fields & { event: string; time_us: number };

/** A string in the pattern is a regular expression; anything else must be equal. */
function matcher(pattern: Record<string, unknown>): (report: Report) => boolean {
  const tests = Object.entries(pattern).map(([name, wanted]) => {
    if (typeof wanted !== 'string' || name === 'event') {
      return (report: Report) => report[name] === wanted;
    }
    const expression = new RegExp(wanted);
    return (report: Report) => name in report && expression.test(String(report[name]));
  });
  return (report) => tests.every((test) => test(report));
}

export interface Machine {
  readonly clock: Clock;
  readonly bridge: Bridge;
  readonly computer?: Computer;
  /** Runs until that emulated time, or until `stop` is called. */
  run(until: number): void;
  stop(): void;
}

export class Runner<Board extends Machine> {
  readonly board: Board;
  private readonly commands: Commands;
  private readonly pacer: Pacer;
  private awaited?: (report: Report) => boolean;
  private match?: Report;

  constructor(
    build: (emit: Emit) => Board,
    commandsFor: (board: Board) => Commands,
    realTime: boolean,
    private readonly output: (report: Report) => void,
  ) {
    this.board = build((event, fields) => this.report(event, fields));
    this.pacer = new Pacer(realTime);
    this.commands = commandsFor(this.board);
  }

  /** Runs for that long in emulated time, or to the first event that `until` accepts. */
  async run(seconds: number, until?: (report: Report) => boolean): Promise<Report | undefined> {
    const { board } = this;
    const end = board.clock.nanos + Math.round(seconds * SECOND);
    this.match = undefined;
    this.awaited = until;
    while (board.clock.nanos < end && !this.match) {
      const pending = board.bridge.replyPending() || !!board.computer?.serial?.replyPending();
      const limit = this.pacer.limit(board.clock.nanos, pending);
      const short = limit - board.clock.nanos < SHORTEST_SLICE;
      board.run(Math.min(limit, end));
      await (short && limit < end ? setTimeout(SHORTEST_SLICE / MILLISECOND) : setImmediate());
    }
    this.awaited = undefined;
    return this.match;
  }

  /** Carries out one line of the control channel, and answers `done` or `error`. */
  async obey(line: string, mayRun: boolean): Promise<void> {
    try {
      const given = new Arguments({ ...JSON.parse(line) });
      const name = given.choice('command', [
        ...Object.keys(this.commands),
        ...(mayRun ? ['run'] : []),
      ]);
      if (name === 'run') {
        const until = given.has('until') ? matcher(given.object('until')) : undefined;
        const match = await this.run(given.number('seconds'), until);
        return this.report('done', match && { match });
      }
      this.commands[name](given);
      this.report('done');
    } catch (error) {
      if (!(error instanceof UsageError || error instanceof SyntaxError)) throw error;
      this.report('error', { text: error.message });
    }
  }

  private report(event: string, fields?: Fields): void {
    const report = { event, time_us: this.board.clock.nanos / MICROSECOND, ...fields };
    this.output(report);
    if (this.match || !this.awaited?.(report)) return;
    this.match = report;
    this.board.stop();
  }
}
