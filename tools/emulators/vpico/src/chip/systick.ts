/**
 * SysTick (ARMv6-M Architecture Reference Manual, B3.3), in place of rp2040js's, which raises the
 * interrupt when SYST_CVR is written and wraps one cycle early.
 */

import { RP2040 } from 'rp2040js';

import { Alarm, MICROSECOND, onGrid, SECOND, Timers } from '../clock.js';

export const SYST_CSR = 0x10;
export const SYST_RVR = 0x14;
export const SYST_CVR = 0x18;

const ENABLE = 1;
const TICKINT = 2;
const CLKSOURCE = 4;
const COUNTFLAG = 1 << 16;

export class SysTick {
  private control = 0;
  private reload = 0;
  private countFlag = 0;
  /** The count from which the present run started, and when it reaches zero if it is running. */
  private start = 0;
  private readonly zero: Alarm;
  private period = MICROSECOND;

  constructor(
    private readonly chip: RP2040,
    private readonly timers: Timers,
  ) {
    this.zero = timers.createAlarm(() => {
      this.countFlag = COUNTFLAG;
      if (this.control & TICKINT) chip.core.pendingSystick = chip.core.interruptsUpdated = true;
      this.countFrom(0);
    });
    chip.addClockListener(() => this.countFrom(this.count));
  }

  read(offset: number): number {
    if (offset === SYST_RVR) return this.reload;
    if (offset === SYST_CVR) return this.count;
    const value = this.control | this.countFlag;
    this.countFlag = 0;
    return value;
  }

  write(offset: number, value: number): void {
    if (offset === SYST_RVR) {
      this.reload = value & 0xffffff;
      if (this.zero.due === Infinity) this.countFrom(this.start);
    } else if (offset === SYST_CVR) {
      this.countFlag = 0;
      this.countFrom(0);
    } else {
      const { count } = this;
      this.control = value & (ENABLE | TICKINT | CLKSOURCE);
      this.countFrom(count);
    }
  }

  private get count(): number {
    if (this.zero.due === Infinity) return this.start;
    const left = Math.round((this.zero.due - this.timers.clock.nanos) / this.period);
    return left > this.start ? 0 : left;
  }

  /** From zero the counter takes one tick to reload, and raises nothing in doing so. */
  private countFrom(count: number): void {
    this.zero.cancel();
    this.start = count;
    if (!(this.control & ENABLE) || (count === 0 && this.reload === 0)) return;
    this.period = this.control & CLKSOURCE ? onGrid(SECOND / this.chip.clkSys) : MICROSECOND;
    this.start = count || this.reload;
    this.zero.schedule((count || this.reload + 1) * this.period);
  }
}
