/** Emulated time, in nanoseconds. */

export const MICROSECOND = 1e3;
export const MILLISECOND = 1e6;
export const SECOND = 1e9;

/** Rounds to a 256th of a nanosecond, so that sums are exact however they are grouped. */
export function onGrid(nanos: number): number {
  return Math.round(nanos * 256) / 256;
}

export class Alarm {
  due = Infinity;

  constructor(
    readonly owner: Timers,
    readonly callback: () => void,
  ) {}

  schedule(delay: number): void {
    this.cancel();
    this.owner.clock.insert(this, delay);
  }

  cancel(): void {
    if (this.due !== Infinity) this.owner.clock.remove((alarm) => alarm === this);
  }
}

export class Clock {
  nanos = 0;
  nextDue = Infinity;
  /** Latest first, so that the next one comes off the end. */
  private alarms: Alarm[] = [];

  insert(alarm: Alarm, delay: number): void {
    const { alarms } = this;
    alarm.due = this.nanos + onGrid(delay);
    let index = alarms.length;
    for (; index > 0 && alarms[index - 1].due <= alarm.due; index--) {
      alarms[index] = alarms[index - 1];
    }
    alarms[index] = alarm;
    this.nextDue = Math.min(this.nextDue, alarm.due);
  }

  remove(unwanted: (alarm: Alarm) => boolean): void {
    for (const alarm of this.alarms) if (unwanted(alarm)) alarm.due = Infinity;
    this.alarms = this.alarms.filter((alarm) => alarm.due !== Infinity);
    this.nextDue = this.alarms.at(-1)?.due ?? Infinity;
  }

  /** Moves time on, firing alarms in order: each sees its own due time as the present. */
  advance(delay: number): void {
    const target = this.nanos + delay;
    while (this.nextDue <= target) {
      const alarm = this.alarms.pop() as Alarm;
      this.nanos = alarm.due;
      alarm.due = Infinity;
      this.nextDue = this.alarms.at(-1)?.due ?? Infinity;
      alarm.callback();
    }
    this.nanos = target;
  }
}

/** One part's alarms, which its reset cancels together. Also serves as rp2040js's clock. */
export class Timers {
  private readonly origin: number;

  constructor(readonly clock: Clock) {
    this.origin = clock.nanos;
  }

  get nanos(): number {
    return this.clock.nanos - this.origin;
  }

  createAlarm(callback: () => void): Alarm {
    return new Alarm(this, callback);
  }

  after(delay: number, callback: () => void): void {
    this.createAlarm(callback).schedule(delay);
  }

  cancelAll(): void {
    this.clock.remove((alarm) => alarm.owner === this);
  }
}
