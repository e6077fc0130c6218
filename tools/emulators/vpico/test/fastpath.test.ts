import assert from 'node:assert/strict';
import { test } from 'node:test';

import { FastPath } from '../src/chip/fastpath.js';
import { Memory, RAM_BASE, RAM_SIZE } from '../src/chip/memory.js';
import { FLASH_BASE, FLASH_SIZE } from '../src/flash.js';
import { Random } from '../src/random.js';
import { Rig } from './support.js';

const EDGES = [0, 1, 31, 32, 33, 255, 256, 0x7fffffff, 0x80000000, 0xffffffff];
const WINDOW = 2048;
/** rp2040js overwrites LR before it reads the target from it. */
const BLX_LR = 0x47f0;

test('every 16-bit encoding does what rp2040js does, in as many cycles', () => {
  const random = new Random(7);
  const [ours, theirs] = [new Rig(), new Rig()];
  const fastPath = new FastPath(ours.chip.bus.core, ours.board.memory);
  const noise = random.bytes(WINDOW);
  const offset = (): number => random.word() % 64;
  const draws = [
    () => random.word(),
    () => EDGES[random.word() % EDGES.length],
    () => (random.word() & 1 ? RAM_BASE : 0) + 4 * offset(),
    () => [RAM_BASE, FLASH_BASE, 0][random.word() % 3] + offset(),
    () => RAM_BASE + RAM_SIZE - 4 * (random.word() % 12),
  ];
  const written = ({ ram }: Memory): Buffer =>
    Buffer.concat([ram.subarray(0, WINDOW), ram.subarray(-64)]);
  for (const { board } of [ours, theirs]) {
    board.memory.executeInPlace = true;
    board.memory.cache.setTiming(28, 4);
    board.memory.flash.set(noise);
    board.memory.ram.set(noise);
  }

  const taken = new Set<number>();
  for (let op = 0; op < 0x10000; op++) {
    if (op === BLX_LR) continue;
    // The data-processing encodings are few, and have the most edges.
    for (let round = 0; round < (op >> 10 === 0x10 ? 100 : draws.length); round++) {
      const registers = Array.from({ length: 15 }, draws[round % draws.length]);
      registers[13] = round === 4 ? draws[4]() : RAM_BASE + 256 + 4 * offset();
      const inFlash = round % 2;
      const at = WINDOW + 2 * offset();
      const [flags, second] = [random.word(), round ? random.word() | 0xf800 : random.word()];
      for (const { board, chip } of [ours, theirs]) {
        board.memory.halves.set([op, second], (at + (inFlash ? 0 : FLASH_SIZE)) / 2);
        chip.bus.core.registers.set([...registers, at + (inFlash ? FLASH_BASE : RAM_BASE)]);
        chip.bus.core.APSR = flags;
        board.memory.cache.flush();
        board.memory.cache.owed = 0;
      }
      const cycles = fastPath.run(1);
      if (cycles) taken.add(op);
      const expected =
        cycles && theirs.chip.bus.core.executeInstruction() + theirs.board.memory.cache.owed;
      const [a, b] = [ours, theirs].map(({ chip }) => chip.bus.core);
      const same =
        cycles === expected &&
        a.APSR === b.APSR &&
        a.registers.every((value, index) => value === b.registers[index]) &&
        written(ours.board.memory).equals(written(theirs.board.memory));
      assert.ok(same, `0x${op.toString(16)} on ${registers.map((each) => each.toString(16))}`);
    }
  }
  assert.ok(taken.size > 50_000, `the fast path took only ${taken.size} encodings`);
  assert.deepEqual(ours.board.memory.ram, theirs.board.memory.ram);
});

// Three lines of one set never stay in its two ways, so that loop misses in every round.
const READS = {
  'in the cache': [0x6825, 0x6835, 0x6825], // ldr r5, [r4]; ldr r5, [r6]; ldr r5, [r4]
  'that thrashes the cache': [0x6825, 0x6835, 0x683d], // the last is ldr r5, [r7]
};
for (const [name, reads] of Object.entries(READS)) {
  test(`a polling loop ${name} ends in the same state at the same time with short cuts`, () => {
    const outcome = (shortcuts: boolean): unknown => {
      const program = [
        0x6981, // 1: ldr r1, [r0, #0x18]
        ...reads,
        0x4211, // tst r1, r2
        0xd1f9, // bne 1b
        0x6003, // str r3, [r0]
        0x3301, // adds r3, #1
        0xe7f6, // b 1b
      ];
      const rig = new Rig(undefined, { shortcuts });
      const { core } = rig.chip.bus;
      const { halves, cache } = rig.board.memory;
      const sent: number[][] = [];
      let steps = 0;
      const step = core.executeInstruction.bind(core);
      core.executeInstruction = () => (steps++, step());
      rig.enterXip(4);
      rig.openUart(0x40034000, 115200);
      halves.set(program, WINDOW / 2);
      const lines = [0, 0, 0x2000, 0x4000].map((offset) => FLASH_BASE + offset);
      core.registers.set([0x40034000, 0, 0x20, 0, ...lines]);
      core.PC = FLASH_BASE + WINDOW;
      rig.chip.uarts[0].onByte = (byte) =>
        sent.push([byte, rig.board.clock.nanos, core.registers[3]]);
      rig.run(10e6);
      assert.equal(sent.length, 115);
      assert.equal(steps < 1000, shortcuts && name === 'in the cache');
      return [sent, [...core.registers], rig.chip.cpu.cycles, cache.misses, rig.board.clock.nanos];
    };
    assert.deepEqual(outcome(true), outcome(false));
  });
}

test('a polling loop that counts its rounds is not skipped', () => {
  const rounds = (shortcuts: boolean, counting: number[]): number[] => {
    // ldr r1, [r0, #0x18], then the counting, then back
    const rig = new Rig([0x6981, ...counting, 0xe7fd - counting.length], { shortcuts });
    rig.chip.bus.core.registers.set([0x40034000, 0, 0, 0, RAM_BASE]);
    rig.write(RAM_BASE, 0);
    rig.run(1e6);
    return [rig.chip.bus.core.registers[3], rig.read(RAM_BASE)];
  };
  const inRegister = [0x3301];
  // ldr r3, [r4]; adds r3, #1; str r3, [r4]; movs r3, #0
  const inMemory = [0x6823, 0x3301, 0x6023, 0x2300];
  for (const counting of [inRegister, inMemory]) {
    assert.deepEqual(rounds(true, counting), rounds(false, counting));
  }
});
