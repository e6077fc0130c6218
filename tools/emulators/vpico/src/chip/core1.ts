/**
 * Core 1: the FIFOs between the cores (RP2040 datasheet, 2.3.1.4), its reset (2.13) and the boot
 * ROM's launch (2.8.2). It runs in short turns, after the time that each stands for has passed. It
 * has no interrupts, and a fault stops it until a reset.
 */

import { RP2040 } from 'rp2040js';

import { Alarm, MICROSECOND, SECOND, Timers } from '../clock.js';
import { Emit } from '../events.js';
import { Bus, Fault } from './bus.js';
import { Cpu } from './cpu.js';
import { FastPath } from './fastpath.js';
import { Memory } from './memory.js';

/**
 * How much longer each core's work takes while both run, for waiting on the SRAM's banks. The cycle
 * counter models each access, and a test holds this to no less than it finds in signing.
 */
export const CONTENTION = 1.1;

const TURN = 10 * MICROSECOND;
const [CPUID, FIFO_ST, FIFO_WR, FIFO_RD] = [0x00, 0x50, 0x54, 0x58];
const [VLD, RDY, WOF, ROE, FIFO_DEPTH] = [1, 2, 4, 8, 8];
const SIO_IRQ_PROC0 = 15;
const [PSM, FRCE_OFF, PROC1] = [0x40010, 0x04, 1 << 16];
const [MPU_CTRL, MPU_RBAR, MPU_RASR] = [0xe000ed94, 0xe000ed9c, 0xe000eda0];
const [FLASH, FLASH_END] = [0x10000000, 0x20000000];

type State = 'held' | 'starting' | 'in-rom' | 'running' | 'stopped';

export class Core1 {
  state: State = 'starting';
  asleep = false;
  /** Cycles spent in the firmware's code, and reads that reached the flash. */
  cycles = 0;
  flashReads = 0;
  private readonly core: RP2040['core'];
  private readonly fastPath?: FastPath;
  private readonly turn: Alarm;
  /** For each core, the words that it has yet to read, and its sticky errors. */
  private readonly fifos: number[][] = [[], []];
  private readonly errors = [0, 0];
  private current = 0;
  /** The launch's words since its last zero. Unset until a zero comes. */
  private launch?: number[];
  private mpu = new Map<number, number>();

  constructor(
    private readonly bus: Bus,
    private readonly cpu: Cpu,
    timers: Timers,
    private readonly around: { memory: Memory; emit: Emit; shortcuts: boolean; halted: boolean },
  ) {
    const Core = bus.core.constructor as new (bus: object) => RP2040['core'];
    this.core = new Core(this.viewOfBus());
    if (around.shortcuts) this.fastPath = new FastPath(this.core, around.memory, false);
    this.turn = timers.createAlarm(() => this.takeTurn());
    this.addFifos();
    this.addReset();
    this.signal();
  }

  /** Core 0 has run SEV. */
  signal(): void {
    this.core.eventRegistered = !this.asleep;
    this.asleep = false;
    if (this.turn.due === Infinity) this.turn.schedule(TURN);
  }

  private viewOfBus(): object {
    const { bus } = this;
    const read = (address: number): number => {
      if (address >>> 0 < FLASH || address >>> 0 >= FLASH_END) return address;
      if (this.shutsOutFlash()) throw new Fault('MPU forbids core 1 the flash', address);
      this.flashReads++;
      return address;
    };
    return {
      // Core 0 is woken by its interrupt, so SEV from here does nothing.
      logger: { ...bus.logger, info() {} },
      readUint32: (address: number) => bus.readUint32(read(address)),
      readUint16: (address: number) => bus.readUint16(read(address)),
      readUint8: (address: number) => bus.readUint8(read(address)),
      writeUint32: (address: number, value: number) =>
        [MPU_CTRL, MPU_RBAR, MPU_RASR].includes(address >>> 0)
          ? this.mpu.set(address >>> 0, value)
          : bus.writeUint32(address, value),
      writeUint16: bus.writeUint16.bind(bus),
      writeUint8: bus.writeUint8.bind(bus),
      onBreak: () => {
        throw new Fault('breakpoint or undefined instruction', this.core.PC - 2);
      },
    };
  }

  /** Of the MPU (2.4.6), only one region over all the flash, with no access, is modelled. */
  private shutsOutFlash(): boolean {
    const [control, base, region] = [MPU_CTRL, MPU_RBAR, MPU_RASR].map(
      (at) => this.mpu.get(at) ?? 0,
    );
    return (
      (control & 1) === 1 && (base & ~0xff) === FLASH && (region & 0x0700ff3f) === (27 << 1) + 1
    );
  }

  private addFifos(): void {
    const { sio } = this.bus;
    const [read, write] = [sio.readUint32.bind(sio), sio.writeUint32.bind(sio)];
    sio.readUint32 = (offset) => {
      if (offset === CPUID) return this.current;
      if (offset === FIFO_RD) return this.pop(this.current);
      if (offset !== FIFO_ST) return read(offset);
      const room = this.fifos[1 - this.current].length < FIFO_DEPTH;
      return (
        (this.fifos[this.current].length ? VLD : 0) | (room ? RDY : 0) | this.errors[this.current]
      );
    };
    sio.writeUint32 = (offset, value) => {
      if (offset === FIFO_WR) this.push(this.current, value);
      else if (offset === FIFO_ST) this.setErrors(this.current, 0);
      else write(offset, value);
    };
  }

  private push(from: number, word: number): void {
    const full = this.fifos[1 - from].length === FIFO_DEPTH;
    if (!full) this.fifos[1 - from].push(word >>> 0);
    this.setErrors(from, this.errors[from] | (full ? WOF : 0));
  }

  private pop(core: number): number {
    const word = this.fifos[core].shift();
    this.setErrors(core, this.errors[core] | (word === undefined ? ROE : 0));
    return word ?? 0;
  }

  private setErrors(core: number, errors: number): void {
    this.errors[core] = errors;
    this.bus.setInterrupt(SIO_IRQ_PROC0, this.fifos[0].length > 0 || this.errors[0] !== 0);
  }

  private addReset(): void {
    const psm = this.bus.peripherals[PSM];
    const write = psm.writeUint32.bind(psm);
    psm.writeUint32 = (offset, value) => {
      write(offset, value);
      if (offset !== FRCE_OFF) return;
      if (value & PROC1) this.state = 'held';
      else if (this.state === 'held') this.state = 'starting';
      this.signal();
    };
  }

  private takeTurn(): void {
    if (!this.around.halted) {
      this.current = 1;
      if (this.state === 'running') this.execute();
      else if (this.state === 'starting' || this.state === 'in-rom') this.runRom();
      this.current = 0;
    }
    const awake = !this.asleep && !this.around.halted && !['held', 'stopped'].includes(this.state);
    this.cpu.slowdown = awake && this.state === 'running' ? CONTENTION : 1;
    if (awake) this.turn.schedule(TURN);
  }

  /** A turn answers one word. A zero starts the sequence again, and is the only way to start it. */
  private runRom(): void {
    if (this.state === 'starting') {
      this.state = 'in-rom';
      this.fifos[1] = [];
      this.launch = undefined;
      this.mpu.clear();
      return this.push(1, 0);
    }
    if (!this.fifos[1].length) {
      this.asleep = true;
      return;
    }
    const word = this.pop(1);
    if (word === 0) this.launch = [];
    else if (this.launch && (this.launch.length || word === 1)) this.launch.push(word);
    else this.launch = undefined;
    this.push(1, this.launch ? word : 0);
    if (this.launch?.length !== 4) return;
    const { core } = this;
    [, core.VTOR, core.SP, core.PC] = this.launch;
    core.PC &= ~1;
    this.state = 'running';
    this.around.emit('core1', { entry: core.PC });
  }

  private execute(): void {
    const { core, cpu, bus } = this;
    const { cache } = this.around.memory;
    const owed = cache.owed;
    const budget = Math.floor((TURN * bus.clkSys) / SECOND / (cpu.asleep ? 1 : CONTENTION));
    let used = 0;
    try {
      while (used < budget && !this.asleep) {
        used += this.fastPath?.run(budget - used) ?? 0;
        if (used >= budget) break;
        cache.owed = 0;
        used += core.executeInstruction() + cache.owed;
        [this.asleep, core.waiting] = [core.waiting, false];
      }
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.around.emit('fault', { cause: error.message, pc: core.PC, lr: core.LR, core: 1 });
      this.state = 'stopped';
    }
    this.cycles += used;
    cache.owed = owed;
  }
}
