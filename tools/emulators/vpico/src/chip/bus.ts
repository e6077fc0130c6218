/** rp2040js's RP2040 on our memory, with the faults that it lets pass and the silicon does not. */

import { RP2040 } from 'rp2040js';

import { Timers } from '../clock.js';
import { FLASH_BASE, FLASH_SIZE } from '../flash.js';
import { Memory, RAM_BASE, RAM_SIZE } from './memory.js';

const ROM_SIZE = 0x4000;
const CACHED_END = 0x11000000;
const FLASH_ALIASES_END = 0x14000000;

/** Thrown in the middle of an instruction. The core takes a HardFault. */
export class Fault extends Error {
  constructor(what: string, address: number) {
    super(`${what} at 0x${(address >>> 0).toString(16)}`);
  }
}

export class Bus extends RP2040 {
  /** Unset while rp2040js's constructor runs. */
  private readonly memory?: Memory;

  constructor(timers: Timers, memory: Memory) {
    super(timers);
    this.memory = memory;
    Object.assign(this, {
      flash: memory.flash,
      flashView: new DataView(memory.buffer, 0, FLASH_SIZE),
      sram: memory.ram,
      sramView: new DataView(memory.buffer, FLASH_SIZE),
    });
  }

  override readUint32(address: number): number {
    return super.readUint32(this.checked(address, 4, false));
  }

  override readUint16(address: number): number {
    return super.readUint16(this.checked(address, 2, false));
  }

  override readUint8(address: number): number {
    return super.readUint8(this.checked(address, 1, false));
  }

  override writeUint32(address: number, value: number): void {
    super.writeUint32(this.checked(address, 4, true), value);
  }

  override writeUint16(address: number, value: number): void {
    super.writeUint16(this.checked(address, 2, true), value);
  }

  override writeUint8(address: number, value: number): void {
    super.writeUint8(this.checked(address, 1, true), value);
  }

  private checked(sum: number, size: number, write: boolean): number {
    const address = sum >>> 0;
    if (address & (size - 1)) throw new Fault('unaligned access', address);
    if (address >= FLASH_BASE && address < FLASH_ALIASES_END) {
      if (write) throw new Fault('store to flash', address);
      if (!this.memory?.executeInPlace) throw new Fault('flash read while XIP is off', address);
      const { cache } = this.memory;
      // The other aliases are taken to pass the cache by, though two of them partly use it.
      cache.owed += address < CACHED_END ? cache.read(address) : cache.miss(address);
      return FLASH_BASE + (address % FLASH_SIZE);
    }
    const belowFlash = address < FLASH_BASE && (write || address >= ROM_SIZE);
    if (belowFlash || (address >= RAM_BASE + RAM_SIZE && address < 0x21000000)) {
      throw new Fault('bad address', address);
    }
    return address;
  }
}
