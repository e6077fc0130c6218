import { BasePeripheral } from 'rp2040js';

/** A peripheral that remembers what is written, apart from the registers that `readers` compute. */
export class Registers extends BasePeripheral {
  readonly readers = new Map<number, () => number>();
  onWrite: (offset: number, value: number) => void = () => {};
  private readonly values = new Map<number, number>();

  override readUint32(offset: number): number {
    return this.readers.get(offset)?.() ?? this.values.get(offset) ?? 0;
  }

  override writeUint32(offset: number, value: number): void {
    this.values.set(offset, value);
    this.onWrite(offset, value);
  }
}
