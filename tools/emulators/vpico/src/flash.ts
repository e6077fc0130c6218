/** The Pico's 2 MB NOR flash, a Winbond W25Q16JV, kept in a file if one is given. */

import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from 'node:fs';

import { Clock, MILLISECOND, Timers } from './clock.js';
import { UsageError } from './errors.js';
import { Emit } from './events.js';
import { Random } from './random.js';

export const FLASH_BASE = 0x10000000;
export const FLASH_SIZE = 0x200000;
export const PAGE_SIZE = 256;
export const SECTOR_SIZE = 4096;
export const BLOCK_SIZE = 65536;

/** Milliseconds: the datasheet's tPP, tSE and tBE2. */
export const FLASH_TIMES = {
  typical: { page: 0.4, sector: 45, block: 150 },
  worst: { page: 3, sector: 400, block: 2000 },
};

interface Operation {
  offset: number;
  result: Uint8Array;
  ends: number;
}

export class Flash {
  times = FLASH_TIMES.typical;
  /** The next `count` writes between these offsets report success and store nothing. */
  forget = { count: 0, from: 0, to: FLASH_SIZE };
  readonly uniqueId: Uint8Array;
  private readonly timers: Timers;
  private running?: Operation;
  private file?: number;

  constructor(
    readonly bytes: Uint8Array,
    clock: Clock,
    private readonly random: Random,
    private readonly emit: Emit,
  ) {
    this.timers = new Timers(clock);
    this.uniqueId = random.bytes(8);
    bytes.fill(0xff);
  }

  /** Loads the file, or creates it erased. Every later change is written through to it. */
  attach(path: string): void {
    const file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    const { size } = fstatSync(file);
    if (size !== 0 && size !== FLASH_SIZE) {
      closeSync(file);
      throw new UsageError(`${path} is not a 2 MB flash image: name another file, or a new one`);
    }
    this.file = file;
    if (size) readSync(file, this.bytes, 0, FLASH_SIZE, 0);
    else this.store(0, this.bytes);
  }

  /** Does what dropping a UF2 file on the board does: erases each sector that it touches. */
  install(pages: Map<number, Uint8Array>): void {
    const erased = new Uint8Array(SECTOR_SIZE).fill(0xff);
    const sectors = new Set([...pages.keys()].map((offset) => offset - (offset % SECTOR_SIZE)));
    for (const sector of sectors) this.store(sector, erased);
    for (const [offset, page] of pages) this.store(offset, page);
  }

  /** Nanoseconds until the running write or erase ends. */
  get busyFor(): number {
    return this.running ? this.running.ends - this.timers.nanos : 0;
  }

  /** Clears bits within one page. Data that runs past its end wraps round to its start. */
  program(address: number, data: ArrayLike<number>): void {
    const offset = address % FLASH_SIZE;
    const page = offset - (offset % PAGE_SIZE);
    const latch = new Uint8Array(PAGE_SIZE).fill(0xff);
    const { forget } = this;
    const forgotten = forget.count > 0 && offset >= forget.from && offset < forget.to;
    if (forgotten) forget.count--;
    else for (let i = 0; i < data.length; i++) latch[(offset + i) % PAGE_SIZE] = data[i];
    const result = latch.map((byte, index) => byte & this.bytes[page + index]);
    this.begin(page, result, this.times.page);
    this.emit('flash-write', { offset, bytes: data.length, forgotten });
  }

  erase(address: number, size: typeof SECTOR_SIZE | typeof BLOCK_SIZE): void {
    const offset = (address % FLASH_SIZE) & -size;
    const time = size === SECTOR_SIZE ? this.times.sector : this.times.block;
    this.begin(offset, new Uint8Array(size).fill(0xff), time);
    this.emit('flash-erase', { offset, bytes: size });
  }

  /** Lets the running operation end now, as it does by itself while the RP2040 resets. */
  finish(): void {
    this.end((wanted) => wanted);
  }

  /** Tears the running operation: each bit that it would change has changed or not, at random. */
  losePower(): void {
    this.end((wanted, old) => old ^ ((old ^ wanted) & this.random.word()));
  }

  private begin(offset: number, result: Uint8Array, milliseconds: number): void {
    this.finish();
    const duration = Math.round(milliseconds * MILLISECOND);
    this.running = { offset, result, ends: this.timers.nanos + duration };
    this.timers.after(duration, () => this.finish());
  }

  private end(outcome: (wanted: number, old: number) => number): void {
    if (!this.running) return;
    const { offset, result } = this.running;
    this.running = undefined;
    this.timers.cancelAll();
    this.store(
      offset,
      result.map((wanted, index) => outcome(wanted, this.bytes[offset + index])),
    );
  }

  private store(offset: number, data: Uint8Array): void {
    this.bytes.set(data, offset);
    if (this.file !== undefined) writeSync(this.file, data, 0, data.length, offset);
  }
}
