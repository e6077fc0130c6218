import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';

import { RAM_BASE } from '../src/chip/memory.js';
import { MILLISECOND, SECOND } from '../src/clock.js';
import { FRAMING_ERROR, resample } from '../src/serial.js';
import { Rig, SPIN, START, WFI } from './support.js';

const [CSR, RVR, CVR] = [0xe000e010, 0xe000e014, 0xe000e018];
const [UART0, UART1, WATCHDOG, ADC] = [0x40034000, 0x40038000, 0x40058000, 0x4004c000];
const [CHIP_RESET, RANDOMBIT] = [0x40064008, 0x4006001c];
const CPSID = 0xb672;

test('a write to SYST_CVR reloads without an interrupt, and a period is RVR + 1', () => {
  const rig = new Rig([CPSID, WFI, SPIN]);
  const { core } = rig.chip.bus;
  rig.write(RVR, 999);
  rig.write(CSR, 7);
  rig.write(CVR, 123);
  assert.equal(rig.read(CVR), 0);
  rig.run(8 * 999);
  assert.deepEqual([rig.read(CVR), core.pendingSystick, rig.chip.cpu.asleep], [1, false, true]);
  rig.run(8);
  assert.deepEqual([rig.read(CVR), core.pendingSystick], [0, true]);
  assert.deepEqual([rig.read(CSR) >> 16, rig.read(CSR) >> 16], [1, 0]);
  rig.run(8 * 100_010);
  assert.equal(rig.read(CVR), 990);
  // SysTick ended the WFI, and its handler waits for interrupts to be unlocked.
  assert.deepEqual([core.PC, core.IPSR], [START + 4, 0]);
});

test('a UART sends at its rate, and prints lines without terminal codes', () => {
  const rig = new Rig();
  rig.openUart(UART0, 115200);
  rig.write(UART0, ...Buffer.from('\x1b[1;32mhello\x07\r\n'));
  rig.run(SECOND);
  const [line] = rig.seen('console');
  assert.equal(line.text, 'hello');
  assert.ok(Math.abs(line.nanos / ((15 * 10 * SECOND) / 115200) - 1) < 0.001);
});

test('the receive FIFO keeps 32 bytes and loses the rest', () => {
  const rig = new Rig();
  rig.run(SECOND);
  rig.openUart(UART1, 115200);
  rig.board.modem.say('abcdefghij'.repeat(4));
  rig.run(SECOND);
  assert.deepEqual([rig.board.lostBytes, rig.seen('overflow').length], [8, 1]);
  assert.equal(rig.read(UART1 + 4), 8);
  const kept = Array.from({ length: 32 }, () => rig.read(UART1));
  assert.equal(Buffer.from(kept).toString(), 'abcdefghij'.repeat(3) + 'ab');
  assert.ok(rig.read(UART1 + 0x18) & 0x10);
});

test("an adapter takes the modem's place on UART1, and stays through a reset", () => {
  const folder = fs.mkdtempSync(join(tmpdir(), 'vpico-'));
  const path = join(folder, 'port');
  const rig = new Rig(undefined, { serial: { path, uart: true, python: 'python3' } });
  const port = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_NOCTTY);
  rig.openUart(UART1, 115200);
  fs.writeSync(port, 'ab');
  while (rig.read(UART1 + 0x18) & 0x10) rig.run(10_000);
  assert.deepEqual([rig.read(UART1), rig.read(UART1 + 0x18) & 0x10], [0x61, 0x10]);
  rig.write(UART1, ...Buffer.from('AT\r\n'));
  rig.run(SECOND);
  const heard = Buffer.alloc(8);
  assert.equal(heard.toString('latin1', 0, fs.readSync(port, heard)), 'AT\r\n');
  assert.deepEqual([rig.seen('at'), rig.board.computer.serial?.replyPending()], [[], true]);

  rig.board.requestReset('pin');
  rig.run(SECOND);
  assert.ok(fs.existsSync(path));
  rig.board.computer.plug(false);
  fs.closeSync(port);
  // This fails if the link is still there.
  fs.rmdirSync(folder);
});

test('under flow control the modem waits for room in the FIFO', () => {
  const rig = new Rig();
  rig.run(SECOND);
  rig.openUart(UART1, 115200);
  rig.write(UART1, ...Buffer.from('AT+UART_CUR=115200,8,1,0,3\r\n'));
  rig.run(SECOND);
  const drain = (): string => {
    let text = '';
    while (!(rig.read(UART1 + 0x18) & 0x10)) text += String.fromCharCode(rig.read(UART1));
    rig.run(10 * MILLISECOND);
    return text;
  };
  drain();
  rig.write(0x40014004 + 8 * 11, 2);
  rig.write(UART1 + 0x30, 0x4301);
  rig.board.modem.say('0123456789abcdef'.repeat(3));
  rig.run(SECOND);
  assert.deepEqual([0, 1, 2].map(drain), Array(3).fill('0123456789abcdef'));
});

test('a few bytes raise the interrupt only after 32 quiet bits', () => {
  const rig = new Rig();
  rig.openUart(UART0, 115200);
  rig.board.computer.type('a');
  rig.run((41.5 * SECOND) / 115200);
  assert.equal(rig.read(UART0 + 0x3c), 0);
  rig.run(SECOND / 115200);
  assert.equal(rig.read(UART0 + 0x3c), 0x40);
});

test('the wrong rate gives garbage, and a slightly wrong one does not', () => {
  assert.deepEqual(resample(0x41, 921600, 919118), [0x41]);
  assert.deepEqual(resample(0x41, 115200, 921600), [0x80, FRAMING_ERROR, 0x80]);
  assert.deepEqual(resample(0x41, 921600, 115200), [0xff]);
});

test('the watchdog resets the Pico alone, and leaves its reason, its scratch and the RAM', () => {
  const rig = new Rig();
  rig.run(SECOND);
  rig.board.modem.baud = 921600;
  rig.write(RAM_BASE, 0x1234);
  rig.write(WATCHDOG + 0x0c, 77);
  rig.write(WATCHDOG + 4, 2_000_000);
  rig.write(WATCHDOG, 1 << 30);
  rig.run(0.5 * SECOND);
  rig.write(WATCHDOG + 4, 2_000_000);
  rig.run(9 * SECOND);
  const { cause, nanos } = rig.seen('boot')[1];
  assert.deepEqual([cause, Math.round(nanos / MILLISECOND)], ['watchdog', 2500]);
  const kept = [WATCHDOG + 8, WATCHDOG + 0x0c, RAM_BASE, CHIP_RESET];
  assert.deepEqual(kept.map(rig.read, rig), [1, 77, 0x1234, 1 << 8]);
  assert.equal(rig.board.modem.baud, 921600);

  rig.board.requestReset('pin');
  rig.run(SECOND);
  assert.deepEqual(kept.map(rig.read, rig), [0, 0, 0x1234, 1 << 16]);

  rig.board.cyclePower();
  rig.run(SECOND);
  rig.run(SECOND);
  assert.notEqual(rig.read(RAM_BASE), 0x1234);
  assert.equal(rig.board.modem.baud, 115200);
});

test('a debugger stops the watchdog, and the timer while DBGPAUSE is set', () => {
  const [TIMERAWL, DBGPAUSE, SET_RESETS] = [0x40054028, 0x4005402c, 0x4000e000];
  const rig = new Rig(undefined, { debugged: true });
  const later = (): number => (rig.run(SECOND), rig.read(TIMERAWL));
  rig.write(WATCHDOG + 4, 1000);
  rig.write(WATCHDOG, 0x47000000);
  assert.equal(later(), 0);
  rig.write(DBGPAUSE, 0);
  assert.equal(later(), 1e6);
  rig.write(SET_RESETS, 1 << 21);
  assert.equal(later(), 1e6);
  assert.equal(rig.seen('boot').length, 1);
});

test('SYSRESETREQ resets', () => {
  const rig = new Rig();
  rig.write(0xe000ed0c, 0x05fa0004);
  rig.run(SECOND);
  assert.equal(rig.seen('boot')[1].cause, 'software');
});

for (const resetPin of [true, false]) {
  test(`GP6 resets the modem if it is wired: ${resetPin}`, () => {
    const rig = new Rig(undefined, { resetPin });
    rig.write(0x40014004 + 8 * 6, 5);
    rig.write(0xd0000024, 1 << 6);
    rig.write(0xd0000014, 1 << 6);
    const causes = rig.seen('modem-reset').map(({ cause }) => cause);
    assert.deepEqual(causes, resetPin ? ['power', 'pin'] : ['power']);
  });
}

const FAULTS: [string, number, number][] = [
  ['unaligned access', 0x6801, RAM_BASE + 2],
  ['flash read while XIP is off', 0x6801, 0x10000000],
  ['store to flash', 0x6001, 0x10000000],
  ['bad address', 0x6001, 0],
  ['breakpoint or undefined instruction', 0xde00, 0],
];
for (const [cause, instruction, address] of FAULTS) {
  test(`${cause} is a HardFault`, () => {
    const rig = new Rig([instruction, SPIN]);
    const { core } = rig.chip.bus;
    core.VTOR = RAM_BASE;
    rig.write(RAM_BASE + 4 * 3, START + 3);
    core.registers[0] = address;
    rig.run(1000);
    assert.match(String(rig.seen('fault')[0].cause), new RegExp(`^${cause}`));
    assert.deepEqual([core.IPSR, rig.read(core.SP + 24)], [3, START]);
  });
}

test('the ring oscillator is biased, repeats with its seed, and can stick', () => {
  const bits = (rig: Rig): number[] => Array.from({ length: 20_000 }, () => rig.read(RANDOMBIT));
  const rig = new Rig();
  const first = bits(rig);
  const ones = first.filter(Boolean).length / first.length;
  assert.ok(ones > 0.53 && ones < 0.59, `${ones}`);
  assert.deepEqual(bits(new Rig()), first);
  assert.notDeepEqual(bits(new Rig(undefined, { seed: 2 })), first);
  rig.board.analog.stuckAt = 0;
  assert.ok(!bits(rig).includes(1));
});

test("the ADC gives the die's temperature, and drops its interrupt once it is read", () => {
  const rig = new Rig();
  rig.board.analog.celsius = -18;
  rig.write(ADC + 8, 0x01000001);
  rig.write(ADC + 0x18, 1);
  rig.write(ADC, 0x4007);
  assert.equal(rig.read(ADC) & 4, 0, 'START_ONCE clears itself');
  rig.run(MILLISECOND);
  const pending = () => rig.chip.bus.core.pendingInterrupts & (1 << 22);
  assert.ok(pending());
  const volts = (rig.read(ADC + 0x0c) * 3.3) / 4096;
  assert.ok(Math.abs(27 - (volts - 0.706) / 0.001721 + 18) < 1);
  assert.equal(pending(), 0);
});

const [FIFO_ST, FIFO_WR, FIFO_RD] = [0xd0000050, 0xd0000054, 0xd0000058];

/** Gives the boot ROM's answer to each word, or nothing where there is none. */
function launch(rig: Rig, words: number[], signal = true): (number | undefined)[] {
  return words.map((word) => {
    rig.write(FIFO_WR, word);
    if (signal) rig.chip.core1.signal();
    rig.run(MILLISECOND);
    return rig.read(FIFO_ST) & 1 ? rig.read(FIFO_RD) : undefined;
  });
}

test('core 1 starts only on the whole launch sequence, and a reset sends it back', () => {
  const rig = new Rig();
  const sequence = [0, 0, 1, RAM_BASE, RAM_BASE + 0x1000, RAM_BASE + 0x101];
  rig.write(RAM_BASE + 0x100, SPIN);
  rig.run(MILLISECOND);
  assert.equal(rig.read(FIFO_RD), 0);
  assert.deepEqual(launch(rig, sequence.slice(2)), [0, 0, 0, 0]);
  assert.deepEqual(launch(rig, sequence), sequence);
  assert.deepEqual([rig.chip.core1.state, rig.chip.cpu.slowdown > 1], ['running', true]);
  rig.write(0x40012004, 1 << 16);
  rig.write(0x40013004, 1 << 16);
  rig.run(MILLISECOND);
  assert.deepEqual([rig.chip.core1.state, rig.chip.cpu.slowdown], ['in-rom', 1]);
  assert.equal(rig.read(FIFO_RD), 0);
  assert.deepEqual(launch(rig, [0], false), [undefined]);
});

test('core 1 faults on flash that cannot be read, and a FIFO keeps its errors', () => {
  const rig = new Rig();
  rig.run(MILLISECOND);
  rig.read(FIFO_RD);
  launch(rig, [0, 1, RAM_BASE, RAM_BASE + 0x1000, 0x10000101]);
  assert.deepEqual([rig.seen('fault')[0].core, rig.chip.core1.flashReads], [1, 1]);
  rig.read(FIFO_RD);
  rig.write(FIFO_WR, ...Array.from({ length: 9 }, () => 1));
  assert.equal(rig.read(FIFO_ST), 0b1100);
});

for (const [vreg, stops] of [
  [0xb1, true],
  [0xc1, false],
] as const) {
  test(`at 200 MHz with VREG at ${vreg.toString(16)}, the chip ${stops ? 'stops' : 'runs'}`, () => {
    const rig = new Rig();
    rig.write(0x40064000, vreg);
    rig.write(0x40028000, 1);
    rig.write(0x40028008, 100);
    rig.write(0x4002800c, 0x61000);
    rig.write(0x40028004, 0);
    rig.write(0x4000803c, 1);
    assert.equal(rig.chip.bus.clkSys, 200e6);
    assert.equal(rig.seen('unmodelled').length, Number(stops));
  });
}
