/** A seeded generator (Marsaglia's xorshift32), so that a run can be repeated. */
export class Random {
  private state: number;

  constructor(seed: number) {
    // The state must not be zero, and nearby seeds should start far apart.
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  word(): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return this.state >>> 0;
  }

  /** Uniform between 0 and 1. */
  fraction(): number {
    return this.word() / 2 ** 32;
  }

  bytes(count: number): Uint8Array {
    return new Uint8Array(count).map(() => this.word() >>> 24);
  }
}
