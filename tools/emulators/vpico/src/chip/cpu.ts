/** Drives the core through emulated time, skipping only what cannot change the outcome. */

import { Clock, onGrid, SECOND } from '../clock.js';
import { Emit } from '../events.js';
import { Bus, Fault } from './bus.js';
import { FlashCache } from './cache.js';
import { FastPath } from './fastpath.js';
import { Memory } from './memory.js';

const HARD_FAULT = 3;
/** The Cortex-M0+'s interrupt latency, which rp2040js leaves out. */
const ENTRY_CYCLES = 15;
const LONGEST_BURST = 1 << 24;

export class Cpu {
  /** Set by a peripheral when it is read for a value that only an alarm can change. */
  polled = false;
  /** Cycles spent awake. Cache misses count, and stalls do not. */
  cycles = 0;
  asleep = false;
  /** Above 1 while the other core competes for the SRAM. */
  slowdown = 1;
  private lockedUp = false;
  private stalledUntil = 0;
  private stopping = false;
  private readonly cache: FlashCache;
  private readonly fastPath?: FastPath;
  /** The state after the last instruction that rp2040js ran, if that was a poll. */
  private readonly lastPoll = { valid: false, cycles: 0, due: 0, flags: 0, misses: 0 };
  private readonly lastRegisters = new Uint32Array(16);

  constructor(
    private readonly bus: Bus,
    memory: Memory,
    private readonly clock: Clock,
    private readonly emit: Emit,
    shortcuts: boolean,
  ) {
    this.cache = memory.cache;
    if (shortcuts) this.fastPath = new FastPath(bus.core, memory);
  }

  /** Holds the core, interrupts included, as a loop that waits with them locked would. */
  stall(nanos: number): void {
    this.stalledUntil = Math.max(this.stalledUntil, this.clock.nanos) + nanos;
  }

  /** Makes `run` return after the present instruction. */
  stop(): void {
    this.stopping = true;
  }

  run(until: number): void {
    const { clock } = this;
    this.stopping = false;
    this.lastPoll.valid = false;
    while (clock.nanos < until && !this.stopping) {
      const gap = Math.min(until, clock.nextDue) - clock.nanos;
      if (this.stalledUntil > clock.nanos) {
        clock.advance(Math.min(gap, this.stalledUntil - clock.nanos));
      } else if (this.lockedUp || (this.asleep && !this.interruptPending())) {
        clock.advance(gap);
      } else {
        this.asleep = false;
        this.execute(gap, until);
      }
    }
  }

  /** Whether WFI ends. It does so whatever PRIMASK says. */
  private interruptPending(): boolean {
    const { core } = this.bus;
    const external = core.pendingInterrupts & core.enabledInterrupts;
    return external !== 0 || core.pendingSystick || core.pendingPendSV || core.pendingNMI;
  }

  private execute(gap: number, until: number): void {
    const { core } = this.bus;
    const { cache } = this;
    // The core does not wait for what DMA has read.
    cache.owed = 0;
    const period = onGrid((SECOND / this.bus.clkSys) * this.slowdown);
    let pc = core.PC & ~1;
    try {
      if (core.interruptsUpdated && core.checkForInterrupts()) {
        this.lastPoll.valid = false;
        this.spend(ENTRY_CYCLES + cache.owed, period);
        return;
      }
      if (this.fastPath) {
        const budget = Math.min(Math.ceil(gap / period), LONGEST_BURST) | 0;
        const used = this.fastPath.run(budget);
        this.spend(used, period);
        if (used >= budget) return;
        pc = core.PC;
      }
      this.polled = false;
      const due = this.clock.nextDue;
      this.spend(core.executeInstruction() + cache.owed, period);
      if (core.waiting) {
        // rp2040js would enter a handler straight from WFI, even with interrupts locked.
        core.waiting = false;
        this.asleep = true;
      }
      if (this.fastPath) this.skipSpin(this.fastPath, due, until, period);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.hardFault(pc, error);
    }
  }

  private spend(cycles: number, period: number): void {
    this.cycles += cycles;
    this.clock.advance(cycles * period);
  }

  /**
   * Two polls in a row that leave the same registers, with no store, miss or alarm between them,
   * are a loop that repeats exactly until the next alarm. Its whole rounds are counted, not run.
   */
  private skipSpin(fastPath: FastPath, due: number, until: number, period: number): void {
    const { lastPoll: last, lastRegisters, clock } = this;
    if (this.polled) {
      const { registers, APSR } = this.bus.core;
      let same = last.valid && !fastPath.stored && last.due === clock.nextDue;
      same &&= last.flags === APSR && last.misses === this.cache.misses;
      for (let i = 0; i < 16; i++) {
        same &&= registers[i] === lastRegisters[i];
        lastRegisters[i] = registers[i];
      }
      if (same) {
        const round = this.cycles - last.cycles;
        const rounds = Math.floor((Math.min(until, due) - clock.nanos) / (round * period));
        if (rounds > 0) this.spend(rounds * round, period);
      }
      last.cycles = this.cycles;
      last.due = due;
      last.flags = APSR;
      last.misses = this.cache.misses;
      fastPath.stored = false;
    }
    last.valid = this.polled;
  }

  private hardFault(pc: number, fault: Fault): void {
    const { core } = this.bus;
    this.emit('fault', { cause: fault.message, pc, lr: core.LR });
    this.lastPoll.valid = false;
    // A fault in the fault handler, or on the way to it, stops the core until a reset.
    this.lockedUp = core.IPSR === HARD_FAULT;
    try {
      core.PC = pc;
      if (!this.lockedUp) core.exceptionEntry(HARD_FAULT);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.lockedUp = true;
    }
  }
}
