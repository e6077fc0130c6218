/** One RP2040 from a reset to the next: rp2040js, with the parts that it lacks or gets wrong. */

import { Clock, Timers } from '../clock.js';
import { Emit } from '../events.js';
import { Flash } from '../flash.js';
import { Analog } from './analog.js';
import { BootRom } from './bootrom.js';
import { Bus, Fault } from './bus.js';
import { Core1 } from './core1.js';
import { Cpu } from './cpu.js';
import { addDebugPause } from './debugger.js';
import { Memory } from './memory.js';
import { Registers } from './registers.js';
import { Ssi } from './ssi.js';
import { SYST_CSR, SYST_CVR, SysTick } from './systick.js';
import { TimedUart } from './uart.js';
import { UsbController } from './usb.js';

export type ResetCause = 'power' | 'pin' | 'watchdog' | 'software';

/** What outlives a reset. */
export interface Surroundings {
  clock: Clock;
  memory: Memory;
  flash: Flash;
  analog: Analog;
  emit: Emit;
  shortcuts: boolean;
  /** Whether a debugger holds core 1 halted. */
  debugged: boolean;
  /** Whether core 1 stands still, for that reason or as a fault. */
  halted: boolean;
  requestReset: (cause: ResetCause) => void;
}

/** rp2040js finds peripherals by the top 20 bits of their addresses. */
const enum Block {
  XipControl = 0x14000,
  Ssi = 0x18000,
  QspiPins = 0x40018,
  Uart0 = 0x40034,
  Uart1 = 0x40038,
  Watchdog = 0x40058,
  RingOscillator = 0x40060,
  ChipReset = 0x40064,
  Usb = 0x50110,
}

const [AIRCR, SYSRESETREQ] = [0xd0c, 0x05fa0004];
/** AIRCR, SCR, CCR, SHCSR, MPU_RNR and MPU_RASR: rp2040js lacks them, and nothing here depends on them. */
const INERT = [AIRCR, 0xd10, 0xd14, 0xd24, 0xd98, 0xda0];
/** MCUboot turns the MPU off. To turn it on is not modelled. */
const [MPU_TYPE, EIGHT_REGIONS, MPU_CTRL] = [0xd90, 8 << 8, 0xd94];
const [XIP_CTRL, XIP_FLUSH] = [0x00, 0x04];
const [WATCHDOG_CTRL, TIMER_RAN_OUT] = [0x00, 1];
const [WATCHDOG_REASON, WATCHDOG_SCRATCH0, WATCHDOG_SCRATCH7] = [0x08, 0x0c, 0x28];
const [ROSC_STATUS, ROSC_RANDOMBIT, ROSC_STABLE_AND_ENABLED] = [0x18, 0x1c, 0x80001000];
const [CHIP_RESET, HAD_POR, HAD_RUN] = [0x08, 1 << 8, 1 << 16];
const [VREG, VSEL, VSEL_1_15_V] = [0x00, 0xf0, 0xc0];
/** The RP2040's ratings at 1.10 and 1.15 V, and the W25Q16JV's. */
const [MOST_HZ, MOST_HZ_AT_1_15_V, MOST_FLASH_HZ] = [133e6, 200e6, 133e6];
const [ADC_CS, ADC_START_ONCE] = [0, 1 << 2];
const TEMPERATURE_CHANNEL = 4;

export class Chip {
  readonly timers: Timers;
  readonly bus: Bus;
  readonly cpu: Cpu;
  readonly core1: Core1;
  readonly uarts: TimedUart[];
  readonly usb: UsbController;
  readonly rom: BootRom;

  constructor(around: Surroundings, cause: ResetCause, previous?: Chip) {
    const { clock, memory, flash, analog, emit } = around;
    memory.executeInPlace = false;
    memory.cache.flush();
    this.timers = new Timers(clock);
    const bus = (this.bus = new Bus(this.timers, memory));
    this.cpu = new Cpu(bus, memory, clock, emit, around.shortcuts);
    this.rom = new BootRom(bus, memory, flash, this.cpu);
    this.reportGaps(emit);
    this.core1 = new Core1(bus, this.cpu, this.timers, around);
    this.mendSystemRegisters(around);

    this.uarts = [Block.Uart0, Block.Uart1].map((block, index) => {
      const uart = new TimedUart(bus, this.timers, index);
      uart.onPoll = () => (this.cpu.polled = true);
      return (bus.peripherals[block] = uart);
    });

    bus.peripherals[Block.Usb] = this.usb = new UsbController(bus, this.timers);

    const ssi = new Ssi(bus, memory, flash, this.cpu);
    bus.peripherals[Block.Ssi] = ssi;
    bus.peripherals[Block.QspiPins] = ssi.pins;
    this.addRegisters(Block.XipControl, 'XIP_CTRL').onWrite = (offset, value) => {
      if (offset === XIP_FLUSH && value & 1) memory.cache.flush();
      if (offset === XIP_CTRL && !(value & 1)) bus.logger.warn('XIP_CTRL', 'a disabled cache');
    };

    this.addRegisters(Block.RingOscillator, 'ROSC')
      .readers.set(ROSC_STATUS, () => ROSC_STABLE_AND_ENABLED)
      .set(ROSC_RANDOMBIT, () => analog.randomBit());

    this.mendAdc(around);

    const watchdog = bus.peripherals[Block.Watchdog];
    Object.assign(watchdog, {
      onWatchdogTrigger: () => {
        // Left enabled at zero, rp2040js's watchdog would fire for ever.
        watchdog.writeUint32(WATCHDOG_CTRL, 0);
        around.requestReset('watchdog');
      },
    });
    this.recordReset(cause, previous);
    this.watchSpeed(memory);
    addDebugPause(bus, this.timers, around.debugged);
  }

  /** The boot ROM leaves a UF2 file by letting the watchdog run out, with scratch 4 at zero. */
  recordUf2(): void {
    Object.assign(this.bus.peripherals[Block.Watchdog], { reason: TIMER_RAN_OUT });
  }

  /** A real chip may work for a while beyond its ratings, and this one does not. */
  private watchSpeed({ cache }: Memory): void {
    const { bus } = this;
    const check = (): void => {
      const raised = (bus.peripherals[Block.ChipReset].readUint32(VREG) & VSEL) >= VSEL_1_15_V;
      const flashHz = bus.clkSys / cache.divider;
      if (bus.clkSys > (raised ? MOST_HZ_AT_1_15_V : MOST_HZ) || flashHz > MOST_FLASH_HZ) {
        bus.logger.warn('CLOCKS', 'a clock beyond the rating of the core or the flash');
        this.cpu.stall(Infinity);
      }
    };
    bus.addClockListener(check);
    cache.onTiming = check;
  }

  private addRegisters(block: Block, name: string): Registers {
    return (this.bus.peripherals[block] = new Registers(this.bus, name));
  }

  /** Passes on, once each, rp2040js's complaints about what it does not model. */
  private reportGaps(emit: Emit): void {
    const seen = new Set<string>();
    const warn = (part: string, message: string): void => {
      const { PC } = this.bus.core;
      if (message.includes('not implemented yet')) throw new Fault('undefined instruction', PC - 2);
      const text = `${part}: ${message.replace(/: 0x\w+$/, '')}`;
      if (!seen.has(text)) emit('unmodelled', { text, pc: PC });
      seen.add(text);
    };
    // rp2040js does nothing for SEV but log it.
    const info = (_: string, message: string): void => {
      if (message === 'SEV') this.core1.signal();
    };
    this.bus.logger = { debug() {}, info, warn, error: warn };
  }

  private mendAdc({ analog, emit }: Surroundings): void {
    const { adc } = this.bus;
    const [convert, read] = [adc.onADCRead, adc.readUint32.bind(adc)];
    adc.onADCRead = (channel) => {
      adc.channelValues[TEMPERATURE_CHANNEL] = analog.temperatureCount();
      emit('conversion', { channel });
      convert(channel);
    };
    // rp2040js leaves the interrupt raised when the FIFO is emptied, and START_ONCE set.
    adc.readUint32 = (offset) => {
      const value = read(offset);
      adc.checkInterrupts();
      return offset === ADC_CS ? value & ~ADC_START_ONCE : value;
    };
  }

  private mendSystemRegisters({ requestReset }: Surroundings): void {
    const { ppb } = this.bus;
    const sysTick = new SysTick(this.bus, this.timers);
    const [read, write] = [ppb.readUint32.bind(ppb), ppb.writeUint32.bind(ppb)];
    ppb.readUint32 = (offset) => {
      if (offset >= SYST_CSR && offset <= SYST_CVR) return sysTick.read(offset);
      if (offset === MPU_TYPE) return EIGHT_REGIONS;
      return INERT.includes(offset) ? 0 : read(offset);
    };
    ppb.writeUint32 = (offset, value) => {
      if (offset >= SYST_CSR && offset <= SYST_CVR) sysTick.write(offset, value);
      else if (offset === AIRCR && value === SYSRESETREQ) requestReset('software');
      else if (offset === MPU_CTRL && value === 0) return;
      else if (!INERT.includes(offset)) write(offset, value);
    };
  }

  /** The reset flags and the watchdog's registers change only with power or the RUN pin. */
  private recordReset(cause: ResetCause, previous?: Chip): void {
    const old = cause === 'power' || cause === 'pin' ? undefined : previous?.bus.peripherals;
    const flags = old?.[Block.ChipReset].readUint32(CHIP_RESET);
    this.addRegisters(Block.ChipReset, 'VREG_AND_CHIP_RESET').readers.set(
      CHIP_RESET,
      () => flags ?? (cause === 'pin' ? HAD_RUN : HAD_POR),
    );
    if (!old) return;
    const watchdog = this.bus.peripherals[Block.Watchdog];
    Object.assign(watchdog, { reason: old[Block.Watchdog].readUint32(WATCHDOG_REASON) });
    for (let offset = WATCHDOG_SCRATCH0; offset <= WATCHDOG_SCRATCH7; offset += 4) {
      watchdog.writeUint32(offset, old[Block.Watchdog].readUint32(offset));
    }
  }
}
