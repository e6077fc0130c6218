import assert from 'node:assert/strict';
import { test } from 'node:test';

import { boot2Checksum } from '../src/chip/bootrom.js';
import { RAM_BASE } from '../src/chip/memory.js';
import { MILLISECOND, SECOND } from '../src/clock.js';
import { SECTOR_SIZE } from '../src/flash.js';
import { Rig, START, WFI } from './support.js';

const [SSI_DATA, CHIP_SELECT] = [0x18000060, 0x4001800c];
const AT = 0x10000;

/** Calls a ROM routine, and returns the milliseconds that it took. */
function call(rig: Rig, address: number, ...parameters: number[]): number {
  const { bus, cpu } = rig.chip;
  const started = rig.board.clock.nanos;
  bus.core.registers.set(parameters);
  bus.core.LR = START + 1;
  bus.core.PC = address & ~1;
  for (cpu.asleep = false; !cpu.asleep;) rig.run(10_000);
  return (rig.board.clock.nanos - started) / MILLISECOND;
}

function lookUp(rig: Rig, code: string): number {
  const { bus } = rig.chip;
  call(rig, bus.readUint16(0x18), bus.readUint16(0x14), Buffer.from(code).readUInt16LE());
  return bus.core.registers[0];
}

function transact(rig: Rig, ...bytes: number[]): number[] {
  rig.write(CHIP_SELECT, 2 << 8);
  const answer = bytes.map((byte) => (rig.write(SSI_DATA, byte), rig.read(SSI_DATA)));
  rig.write(CHIP_SELECT, 3 << 8);
  return answer;
}

function stored(rig: Rig, offset: number, count: number): number[] {
  return [...rig.board.memory.flash.subarray(offset, offset + count)];
}

test("the boot loader's checksum is CRC-32/MPEG-2, and a wrong one stops the start", () => {
  assert.equal(boot2Checksum(Buffer.from('123456789')), 0x0376e6e7);
  const rig = new Rig();
  rig.board.memory.flash[9] ^= 1;
  rig.board.requestReset('pin');
  rig.run(SECOND);
  assert.equal(rig.seen('no-firmware').length, 1);
});

test('the ROM programs and erases as NOR flash does, in the datasheet times', () => {
  const rig = new Rig([WFI]);
  assert.equal(lookUp(rig, 'ZZ'), 0);
  const [program, erase] = [lookUp(rig, 'RP'), lookUp(rig, 'RE')];
  rig.board.memory.ram.fill(0x3c, 0, 512).fill(0x0f, 512, 768);
  assert.equal(call(rig, program, AT, RAM_BASE, 512).toFixed(1), '1.0');
  call(rig, program, AT + 256, RAM_BASE + 512, 256);
  assert.deepEqual(stored(rig, AT + 255, 2), [0x3c, 0x0c]);
  assert.deepEqual(stored(rig, AT + 511, 2), [0x0c, 0xff]);
  assert.equal(call(rig, erase, AT, 2 * SECTOR_SIZE, 65536, 0xd8).toFixed(), '90');
  assert.deepEqual(new Set(stored(rig, AT, 512)), new Set([0xff]));
  assert.equal(call(rig, erase, AT, 65536 + SECTOR_SIZE, 65536, 0xd8).toFixed(), '195');
});

test('the FIFO overflows while an erase holds the core', () => {
  const rig = new Rig([WFI]);
  rig.run(SECOND);
  rig.openUart(0x40038000, 115200);
  const erase = lookUp(rig, 'RE');
  rig.board.modem.say('x'.repeat(100));
  call(rig, erase, AT, SECTOR_SIZE);
  assert.deepEqual([rig.board.lostBytes, rig.seen('overflow')[0].flash_busy], [68, true]);
});

test('a page program needs a write enable, wraps in its page, and shows as busy', () => {
  const rig = new Rig();
  transact(rig, 0x02, 1, 0, 0x10, 0);
  transact(rig, 0x06);
  transact(rig, 0x02, 1, 0, 0xff, 1, 2);
  assert.equal(transact(rig, 0x05, 0)[1], 1);
  rig.run(0.4 * MILLISECOND);
  assert.equal(transact(rig, 0x05, 0)[1], 0);
  const found = [0x10, 0xff, 0, 0x100].map((offset) => stored(rig, AT + offset, 1)[0]);
  assert.deepEqual(found, [0xff, 1, 2, 0xff]);
});

test('the unique ID belongs to the seed', () => {
  const id = (seed: number): number[] =>
    transact(new Rig(undefined, { seed }), 0x4b, ...Buffer.alloc(12)).slice(5);
  assert.deepEqual(id(1), [...new Rig().board.flash.uniqueId]);
  assert.notDeepEqual(id(1), id(2));
});

test('only the chosen writes are forgotten', () => {
  const rig = new Rig();
  const { flash } = rig.board;
  flash.forget = { count: 1, from: AT + 1, to: AT + 9 };
  for (const step of [0, 1, 2]) flash.program(AT + step, [7]);
  rig.run(MILLISECOND);
  assert.deepEqual(stored(rig, AT, 3), [7, 0xff, 7]);
});

test('a power cut tears a write, and a reset does not', () => {
  const rig = new Rig();
  rig.board.flash.program(AT, Buffer.alloc(256, 0x0f));
  rig.board.cyclePower();
  rig.run(SECOND);
  const torn = stored(rig, AT, 256);
  assert.ok(new Set(torn).size > 8 && torn.every((byte) => (byte & 0x0f) === 0x0f));
  rig.board.flash.erase(AT, SECTOR_SIZE);
  rig.board.requestReset('pin');
  rig.run(SECOND);
  assert.deepEqual(new Set(stored(rig, AT, 256)), new Set([0xff]));
});

/** The cycles that each of these reads waits. */
function waits(rig: Rig, ...offsets: number[]): number[] {
  const { cache } = rig.board.memory;
  return offsets.map((offset) => {
    cache.owed = 0;
    rig.read(0x10000000 + offset);
    return cache.owed;
  });
}

test('the cache has lines of 8 bytes in two ways, 16 KB in all, and a flush empties it', () => {
  const rig = new Rig();
  rig.enterXip(4);
  assert.deepEqual(waits(rig, 0, 4, 8), [120, 0, 120]);
  assert.deepEqual(waits(rig, 0x2000, 0, 0x4000, 0, 0x2000), [120, 0, 120, 0, 120]);
  const all = Array.from({ length: 2048 }, (_, line) => AT + 8 * line);
  assert.ok(waits(rig, ...all).every(Boolean));
  assert.ok(!waits(rig, ...all).some(Boolean));
  call(rig, lookUp(rig, 'FC'));
  assert.ok(waits(rig, ...all).every(Boolean));
  assert.deepEqual(waits(rig, 0x3000000, 0x3000000), [120, 120]);
});

test("a miss costs what the SSI's divider and read mode make it", () => {
  const cost = (...mode: Parameters<Rig['enterXip']>): number => {
    const rig = new Rig();
    rig.enterXip(...mode);
    return waits(rig, 0)[0] - 8;
  };
  assert.equal(cost(2), 2 * (8 + 4 + 16));
  assert.equal(cost(2, 4, 0xeb002221), 2 * (8 + 8 + 4 + 16));
  assert.equal(cost(4, 1, 0x03000218), 4 * (8 + 24 + 64));

  const off = new Rig(undefined, { cache: false });
  off.enterXip(4);
  assert.deepEqual([...waits(off, 0, 8), off.board.memory.cache.misses], [0, 0, 0]);
});
