/** A Pico wired to its modem: console on UART0, modem on GP4 and GP5, its reset pin on GP6. */

import { GPIOPinState } from 'rp2040js';

import { Bridge } from './bridge.js';
import { Analog } from './chip/analog.js';
import { Chip, ResetCause, Surroundings } from './chip/chip.js';
import { Memory, RAM_SIZE } from './chip/memory.js';
import { Clock, Timers } from './clock.js';
import { Computer, SerialOptions } from './computer/computer.js';
import { Emit } from './events.js';
import { Flash } from './flash.js';
import { DEFAULT_DELAYS } from './modem/context.js';
import { Modem } from './modem/modem.js';
import { Dialect } from './modem/syntax.js';
import { Random } from './random.js';

const [TX_PIN, RX_PIN, RESET_PIN, RTS_PIN] = [4, 5, 6, 11];
const UART_FUNCTION = 2;

export interface BoardOptions {
  seed: number;
  dialect: Dialect;
  resetPin: boolean;
  /** Whether to use the fast path and skip polling loops. The outcome is the same. */
  shortcuts: boolean;
  /** Whether reads of the flash go through its cache. If not, they have no wait states. */
  cache: boolean;
  debugged: boolean;
  patience: number;
  serial?: SerialOptions;
}

export class Board implements Surroundings {
  readonly clock = new Clock();
  readonly timers = new Timers(this.clock);
  readonly memory = new Memory();
  readonly flash: Flash;
  readonly analog: Analog;
  readonly bridge: Bridge;
  readonly modem: Modem;
  readonly computer: Computer;
  readonly shortcuts: boolean;
  readonly debugged: boolean;
  halted: boolean;
  /** Bytes that the modem's UART has lost to a full FIFO. */
  lostBytes = 0;
  /** Unset while there is no power, or nothing in flash to start. */
  chip?: Chip;
  private readonly random: Random;
  private pendingReset?: ResetCause = 'power';
  private stopping = false;
  private flashed = false;

  constructor(
    private readonly options: BoardOptions,
    readonly emit: Emit,
  ) {
    const delays = { ...DEFAULT_DELAYS };
    this.shortcuts = options.shortcuts;
    this.halted = this.debugged = options.debugged;
    this.memory.cache.modelled = options.cache;
    this.random = new Random(options.seed);
    this.flash = new Flash(this.memory.flash, this.clock, this.random, emit);
    this.analog = new Analog(this.random);
    this.bridge = new Bridge(this.clock, emit, delays, options.patience);
    this.bridge.onDebt = () => this.stop();
    const accessPoint = { rssi: -58, up: true };
    this.modem = new Modem(this.clock, this.bridge, emit, options.dialect, delays, accessPoint);
    // A pin that the UART does not drive is pulled low, which lets the modem send.
    this.modem.clearToSend = () =>
      !this.carriesUart(RTS_PIN) || !!this.chip?.uarts[1].requestsToSend;
    this.computer = new Computer(this.clock, emit, options.patience, options.serial);
    if (this.computer.serial) this.computer.serial.onDebt = () => this.stop();
    const listener = () => (this.carriesUart(RX_PIN) ? this.chip?.uarts[1] : undefined);
    if (this.computer.adapter) this.computer.listener = listener;
    else this.modem.onByte = (byte, baud) => listener()?.receive(byte, baud);
  }

  /** Does what dropping a UF2 file on the board does, before the first start. */
  install(pages: Map<number, Uint8Array>): void {
    this.flash.install(pages);
    this.flashed = true;
  }

  run(until: number): void {
    this.stopping = false;
    this.computer.exchange();
    while (!this.stopping && this.clock.nanos < until) {
      if (this.pendingReset) this.start(this.pendingReset);
      else if (this.chip) this.chip.cpu.run(until);
      else this.clock.advance(Math.min(until, this.clock.nextDue) - this.clock.nanos);
    }
    this.computer.exchange();
  }

  stop(): void {
    this.stopping = true;
    this.chip?.cpu.stop();
  }

  /** Resets the RP2040 alone. The modem keeps its rate, its network and its links. */
  readonly requestReset = (cause: ResetCause): void => {
    this.pendingReset ??= cause;
    this.chip?.cpu.stop();
  };

  /** Cuts the power of both, and restores it at once. */
  cyclePower(): void {
    this.flash.losePower();
    this.modem.switchOff();
    this.pendingReset = 'power';
  }

  private start(cause: ResetCause): void {
    this.pendingReset = undefined;
    // This reset is core 0's alone, so the real core 1 would run on while its memory is reused.
    if (cause === 'software' && this.chip?.core1.state === 'running') {
      this.emit('fault', { cause: 'core 1 left running by a restart', core: 1 });
    }
    this.chip?.timers.cancelAll();
    this.flash.finish();
    this.modem.setResetPin(false);
    if (cause === 'power') {
      this.memory.ram.set(this.random.bytes(RAM_SIZE));
      this.modem.restart('power');
    }
    const chip = new Chip(this, cause, this.chip);
    if (this.flashed && cause === 'power') chip.recordUf2();
    this.flashed = false;
    this.chip = chip.rom.start() ? chip : undefined;
    this.wire(chip);
    this.computer.wire(chip);
    this.emit(this.chip ? 'boot' : 'no-firmware', { cause });
  }

  private wire({ uarts: [, serial], bus }: Chip): void {
    const { adapter } = this.computer;
    serial.onByte = (byte, baud) => {
      if (!this.carriesUart(TX_PIN)) return;
      if (adapter) adapter.receive([byte]);
      else this.modem.receive(byte, baud);
    };
    serial.onOverflow = (first) => {
      this.lostBytes++;
      if (first) this.emit('overflow', { pc: bus.core.PC, flash_busy: this.flash.busyFor > 0 });
    };
    if (this.options.resetPin) {
      bus.gpio[RESET_PIN].addListener((state) =>
        this.modem.setResetPin(state === GPIOPinState.Low),
      );
    }
  }

  private carriesUart(pin: number): boolean {
    return this.chip?.bus.gpio[pin].functionSelect === UART_FUNCTION;
  }
}
