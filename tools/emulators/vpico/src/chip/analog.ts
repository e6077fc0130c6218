/** The chip's two sources of noise: the ring oscillator's random bit and the die's temperature. */

import { Random } from '../random.js';

const ONES = 0.56;
/** How often a sample just repeats the one before, as close samples of a real oscillator do. */
const REPEATS = 0.2;

export class Analog {
  /** The level at which the ring oscillator is stuck, if it is. */
  stuckAt?: number;
  celsius = 24;
  private bit = 0;

  constructor(private readonly random: Random) {}

  randomBit(): number {
    if (this.random.fraction() >= REPEATS) this.bit = this.random.fraction() < ONES ? 1 : 0;
    return this.stuckAt ?? this.bit;
  }

  /** The ADC's count for the sensor (RP2040 datasheet, 4.9.5), with one count of noise. */
  temperatureCount(): number {
    const volts = 0.706 - (this.celsius - 27) * 0.001721;
    return Math.round((volts / 3.3) * 4096 + 2 * this.random.fraction() - 1);
  }
}
