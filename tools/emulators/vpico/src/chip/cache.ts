/**
 * The flash cache (RP2040 datasheet, 2.6.3): 16 KB, two ways, lines of 8 bytes. It models time
 * alone, and holds no data. That the line used longest ago is the one to go is an assumption.
 */

export const LINE_BYTES = 8;
const SETS = 1024;
/** An estimate of what a miss takes besides its serial clocks: the chip select and the buses. */
const OVERHEAD_CYCLES = 8;

export class FlashCache {
  /** Each set's line that was used last. Using it again changes nothing, so callers may skip it. */
  readonly recent = new Int32Array(SETS);
  /** Unset, the flash has no wait states and nothing is counted. */
  modelled = true;
  missCycles = 0;
  divider = Infinity;
  onTiming = (): void => {};
  misses = 0;
  /** Cycles that the present instruction has waited. */
  owed = 0;
  /** If set, it counts the misses at each address. */
  places?: Record<number, number>;
  private readonly older = new Int32Array(SETS);

  /** Sets the cost of a miss from the flash's clocks for one line, and their divider. */
  setTiming(clocks: number, divider: number): void {
    this.missCycles = clocks * divider + OVERHEAD_CYCLES;
    this.divider = divider || Infinity;
    this.onTiming();
  }

  /** A flush clears one set in each cycle. */
  flush(): void {
    this.recent.fill(0);
    this.older.fill(0);
    if (this.modelled) this.owed += SETS;
  }

  /** Gives the cycles that a read waits. */
  read(address: number): number {
    const line = address >> 3;
    const set = line & (SETS - 1);
    if (this.recent[set] === line) return 0;
    const hit = this.older[set] === line;
    this.older[set] = this.recent[set];
    this.recent[set] = line;
    return hit ? 0 : this.miss(address);
  }

  miss(address: number): number {
    if (!this.modelled) return 0;
    this.misses++;
    if (this.places) this.places[address] = (this.places[address] ?? 0) + 1;
    return this.missCycles;
  }
}
