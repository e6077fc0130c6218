/**
 * A stand-in for the boot ROM, from section 2.8 of the RP2040 datasheet: the start from flash, the
 * function table and the flash routines. Each routine is `bkpt; bx lr`, and its work is done here.
 */

import { BLOCK_SIZE, Flash, PAGE_SIZE, SECTOR_SIZE } from '../flash.js';
import { Bus, Fault } from './bus.js';
import { LINE_BYTES } from './cache.js';
import { Cpu } from './cpu.js';
import { Memory, RAM_BASE, RAM_SIZE } from './memory.js';

const BOOT2_SIZE = 256;
const BOOT2_ADDRESS = RAM_BASE + RAM_SIZE - BOOT2_SIZE;
const [FUNCTION_TABLE, DATA_TABLE, STUBS, ROM_END] = [0x100, 0x180, 0x200, 0x4000];
const [BKPT, BX_LR] = [0xbe00, 0x4770];
/** A byte on one data line at a sixth of 125 MHz, in nanoseconds. */
const SERIAL_BYTE_TIME = 384;
const SERIAL_DIVIDER = 6;

/** CRC-32/MPEG-2, which the ROM demands of the second-stage boot loader. */
export function boot2Checksum(bytes: Uint8Array): number {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  }
  return crc >>> 0;
}

export class BootRom {
  private readonly routines: [code: string, run: () => void][] = [
    ['', () => this.lookUp()],
    ['IF', () => {}],
    ['EX', () => (this.memory.executeInPlace = false)],
    ['RE', () => this.erase()],
    ['RP', () => this.program()],
    ['FC', () => this.memory.cache.flush()],
    ['CX', () => this.enterSerialXip()],
  ];

  constructor(
    private readonly bus: Bus,
    private readonly memory: Memory,
    private readonly flash: Flash,
    private readonly cpu: Cpu,
  ) {
    const rom = Buffer.from(bus.bootrom.buffer);
    rom.write('Mu\x01\x03', 0x10, 'latin1');
    rom.writeUInt16LE(FUNCTION_TABLE, 0x14);
    rom.writeUInt16LE(DATA_TABLE, 0x16);
    this.routines.forEach(([code], index) => {
      const stub = STUBS + 4 * index;
      rom.writeUInt16LE(BKPT | index, stub);
      rom.writeUInt16LE(BX_LR, stub + 2);
      const entry = FUNCTION_TABLE + 4 * (index - 1);
      if (code) rom.write(code, entry, 'latin1');
      rom.writeUInt16LE(stub | 1, code ? entry + 2 : 0x18);
    });
    bus.onBreak = (index) => {
      const address = bus.core.PC - 2;
      if (address >= ROM_END) throw new Fault('breakpoint or undefined instruction', address);
      this.routines[index][1]();
    };
  }

  /** Points the core at the second-stage boot loader. False if the flash holds none. */
  start(): boolean {
    const boot2 = Buffer.from(this.memory.flash.subarray(0, BOOT2_SIZE));
    if (boot2Checksum(boot2.subarray(0, -4)) !== boot2.readUInt32LE(BOOT2_SIZE - 4)) return false;
    this.memory.ram.set(boot2, BOOT2_ADDRESS - RAM_BASE);
    const { core } = this.bus;
    core.SP = core.PC = BOOT2_ADDRESS;
    core.LR = 0;
    return true;
  }

  /** Each read is then a command and three address bytes, and all is on one data line. */
  private enterSerialXip(): void {
    this.memory.executeInPlace = true;
    this.memory.cache.setTiming(8 * (4 + LINE_BYTES), SERIAL_DIVIDER);
  }

  private lookUp(): void {
    const { registers } = this.bus.core;
    let entry = registers[0];
    while (![0, registers[1]].includes(this.bus.readUint16(entry))) entry += 4;
    registers[0] = this.bus.readUint16(entry) ? this.bus.readUint16(entry + 2) : 0;
  }

  private erase(): void {
    const [offset, count, blockSize] = this.bus.core.registers;
    const block = blockSize === BLOCK_SIZE && offset % BLOCK_SIZE === 0 && count >= BLOCK_SIZE;
    const size = block ? BLOCK_SIZE : SECTOR_SIZE;
    if (count === 0) return;
    this.flash.erase(offset, size);
    this.waitAndGoOn([size, -Math.min(size, count)]);
  }

  private program(): void {
    const [offset, source, count] = this.bus.core.registers;
    if (count === 0) return;
    const page = new Uint8Array(PAGE_SIZE).map((_, index) => this.bus.readUint8(source + index));
    this.flash.program(offset, page);
    this.cpu.stall(PAGE_SIZE * SERIAL_BYTE_TIME);
    this.waitAndGoOn([PAGE_SIZE, PAGE_SIZE, -Math.min(PAGE_SIZE, count)]);
  }

  /** Waits for the flash, then enters the routine again with its arguments moved on by `steps`. */
  private waitAndGoOn(steps: number[]): void {
    const { core } = this.bus;
    this.cpu.stall(this.flash.busyFor);
    steps.forEach((step, index) => (core.registers[index] += step));
    core.PC -= 2;
  }
}
