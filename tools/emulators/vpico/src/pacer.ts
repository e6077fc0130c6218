/** How far emulated time may run, given the host's, by the rule in docs/guide/emulators.md. */

import { MILLISECOND } from './clock.js';

/** The host's time, in milliseconds. */
export type HostClock = () => number;
const hostClock: HostClock = () => performance.now();

/** Milliseconds for which a request is the likeliest one to be answered. */
const RECENT = 400;

/** Replies that the outside world may still send. Each is given up after `patience`. */
export class Debts<Kind> {
  private owed: { kind: Kind; made: number }[] = [];

  constructor(
    private readonly patience: number,
    private readonly now = hostClock,
  ) {}

  add(kind: Kind): void {
    this.owed.push({ kind, made: this.now() });
  }

  /**
   * Replies come in order, but some publishes get none. If the oldest debt were always the one to
   * go, such a publish would pass its debt on to later ones for ever.
   */
  settle(kind: Kind): void {
    const debts = this.owed.filter((debt) => debt.kind === kind);
    const paid = debts.find((debt) => this.now() - debt.made < RECENT) ?? debts.at(-1);
    this.owed = this.owed.filter((debt) => debt !== paid);
  }

  clear(): void {
    this.owed = [];
  }

  outstanding(): boolean {
    const now = this.now();
    this.owed = this.owed.filter((debt) => debt.made + this.patience > now);
    return this.owed.length > 0;
  }
}

/** Short enough that sockets and commands are looked at often. */
const LONGEST_SLICE = 50 * MILLISECOND;
/** The most host time that can be saved up and then spent at once while a reply is pending. */
const MOST_CREDIT = 10 * MILLISECOND;

export class Pacer {
  private readonly started: number;
  private last: number;
  /** Set while a reply is pending: the emulated time that the host's has paid for. */
  private earned?: number;

  constructor(
    private readonly realTime: boolean,
    private readonly now = hostClock,
  ) {
    this.started = this.last = now();
  }

  /** The emulated time up to which the board may run now. */
  limit(nanos: number, replyPending: boolean): number {
    const now = this.now();
    const elapsed = (now - this.last) * MILLISECOND;
    this.last = now;
    if (!replyPending) this.earned = undefined;
    else if (this.earned === undefined) this.earned = nanos;
    else this.earned = Math.min(this.earned + elapsed, nanos + MOST_CREDIT);
    const wall = this.realTime ? (now - this.started) * MILLISECOND : Infinity;
    return Math.floor(Math.min(this.earned ?? nanos + LONGEST_SLICE, wall));
  }
}
