/** A PL011 UART (RP2040 datasheet, 4.2) whose bytes take their time and whose FIFO overflows. */

import { BasePeripheral, RP2040 } from 'rp2040js';

import { Alarm, SECOND, Timers } from '../clock.js';
import { byteTime, ratesAgree, resample, SerialSink } from '../serial.js';

export const enum Uart {
  DR = 0x00,
  RSR = 0x04,
  FR = 0x18,
  IBRD = 0x24,
  FBRD = 0x28,
  LCR_H = 0x2c,
  CR = 0x30,
  IFLS = 0x34,
  IMSC = 0x38,
  RIS = 0x3c,
  MIS = 0x40,
  ICR = 0x44,
  DMACR = 0x48,
}

const [BUSY, RXFE, TXFF, RXFF, TXFE] = [0x08, 0x10, 0x20, 0x40, 0x80];
const [RX_INTERRUPT, TX_INTERRUPT, TIMEOUT_INTERRUPT, OVERRUN_INTERRUPT] = [16, 32, 64, 1024];
const [UARTEN, TXE, RXE, RTS, RTSEN] = [0x001, 0x100, 0x200, 0x800, 0x4000];
const FEN = 0x10;
const RSR_OVERRUN = 8;
const FIFO_DEPTH = 32;
const FIFO_LEVELS = [4, 8, 16, 24, 28];
const TIMEOUT_BITS = 32;
const FIRST_IRQ = 20;

type Dreq = Parameters<RP2040['dma']['setDREQ']>[0];
/** UART0's transmit request. Its receive request follows, then UART1's pair. */
const FIRST_DREQ = 20;

export class TimedUart extends BasePeripheral {
  onByte: SerialSink = () => {};
  /** Called for each lost byte; `first` marks the start of a run of them. */
  onOverflow: (first: boolean) => void = () => {};
  onPoll: () => void = () => {};
  private readonly plain = new Uint16Array(Uart.DMACR + 1);
  private readonly rx: number[] = [];
  private readonly tx: number[] = [];
  private shifting = -1;
  /** In 64ths; a write to LCR_H latches it. */
  private divisor = 0;
  private raised = 0;
  private errors = 0;
  private overflowing = false;
  private lastHeard = 0;
  private readonly shifted: Alarm;
  private readonly quiet: Alarm;

  constructor(
    chip: RP2040,
    private readonly timers: Timers,
    private readonly index: number,
  ) {
    super(chip, `UART${index}`);
    this.plain[Uart.CR] = TXE | RXE;
    this.plain[Uart.IFLS] = 0x12;
    this.shifted = timers.createAlarm(() => {
      const byte = this.shifting;
      this.shifting = -1;
      this.transmit();
      this.onByte(byte, this.baud);
    });
    this.quiet = timers.createAlarm(() => this.checkQuiet());
  }

  get baud(): number {
    return (4 * this.rp2040.clkPeri) / this.divisor;
  }

  /** The RTS line. Under flow control it drops when the FIFO reaches its interrupt level. */
  get requestsToSend(): boolean {
    const control = this.plain[Uart.CR];
    return control & RTSEN ? this.rx.length < this.rxLevel : (control & RTS) !== 0;
  }

  receive(byte: number, baud: number): void {
    if (!this.enabled(RXE)) return;
    for (const character of resample(byte, baud, this.baud)) {
      if (this.rx.length >= this.depth) {
        this.errors |= RSR_OVERRUN;
        this.raised |= OVERRUN_INTERRUPT;
        // What comes at the wrong rate is noise, and no loss.
        if (!ratesAgree(baud, this.baud)) continue;
        this.onOverflow(!this.overflowing);
        this.overflowing = true;
      } else {
        this.overflowing = false;
        if (this.rx.push(character) >= this.rxLevel) this.raised |= RX_INTERRUPT;
      }
    }
    this.lastHeard = this.timers.nanos;
    if (this.quiet.due === Infinity) this.checkQuiet();
    this.signal();
  }

  override readUint32(offset: number): number {
    switch (offset) {
      case Uart.DR: {
        const character = this.rx.shift() ?? 0;
        this.errors = (this.errors & RSR_OVERRUN) | (character >> 8);
        if (this.rx.length < this.rxLevel) this.raised &= ~RX_INTERRUPT;
        if (this.rx.length === 0) this.raised &= ~TIMEOUT_INTERRUPT;
        this.signal();
        return character;
      }
      case Uart.RSR:
        return this.errors;
      case Uart.FR:
        this.onPoll();
        return (
          (this.shifting >= 0 || this.tx.length ? BUSY : 0) |
          (this.rx.length === 0 ? RXFE : this.rx.length >= this.depth ? RXFF : 0) |
          (this.tx.length === 0 ? TXFE : this.tx.length >= this.depth ? TXFF : 0)
        );
      case Uart.RIS:
        return this.raised;
      case Uart.MIS:
        return this.raised & this.plain[Uart.IMSC];
      default:
        return this.plain[offset] ?? 0;
    }
  }

  override writeUint32(offset: number, value: number): void {
    if (offset === Uart.DR) {
      if (this.tx.length < this.depth) this.tx.push(value & 0xff);
      if (this.tx.length > this.txLevel) this.raised &= ~TX_INTERRUPT;
    } else if (offset === Uart.RSR) {
      this.errors = 0;
    } else if (offset === Uart.ICR) {
      this.raised &= ~this.rawWriteValue;
    } else {
      this.plain[offset] = value;
      if (offset === Uart.LCR_H) this.divisor = this.plain[Uart.IBRD] * 64 + this.plain[Uart.FBRD];
    }
    this.transmit();
  }

  private enabled(direction: number): boolean {
    return this.divisor > 0 && (this.plain[Uart.CR] & (UARTEN | direction)) === UARTEN + direction;
  }

  private get depth(): number {
    return this.plain[Uart.LCR_H] & FEN ? FIFO_DEPTH : 1;
  }

  private get rxLevel(): number {
    return this.depth === 1 ? 1 : FIFO_LEVELS[(this.plain[Uart.IFLS] >> 3) & 7];
  }

  private get txLevel(): number {
    return this.depth === 1 ? 0 : FIFO_LEVELS[this.plain[Uart.IFLS] & 7];
  }

  private transmit(): void {
    if (this.shifting < 0 && this.tx.length && this.enabled(TXE)) {
      this.shifting = this.tx.shift() as number;
      // The interrupt marks passing through the level, not being below it.
      if (this.tx.length === this.txLevel) this.raised |= TX_INTERRUPT;
      this.shifted.schedule(Math.round(byteTime(this.baud)));
    }
    this.signal();
  }

  private checkQuiet(): void {
    if (this.rx.length === 0) return;
    const left =
      this.lastHeard + Math.round((TIMEOUT_BITS * SECOND) / this.baud) - this.timers.nanos;
    if (left >= 1) return this.quiet.schedule(left);
    this.raised |= TIMEOUT_INTERRUPT;
    this.signal();
  }

  private signal(): void {
    this.rp2040.setInterrupt(FIRST_IRQ + this.index, (this.raised & this.plain[Uart.IMSC]) !== 0);
    const dma = this.plain[Uart.DMACR];
    if (dma & 1) this.request(1, this.rx.length > 0);
    if (dma & 2) this.request(0, this.tx.length < this.depth);
  }

  private request(direction: number, wanted: boolean): void {
    const line = (FIRST_DREQ + 2 * this.index + direction) as Dreq;
    if (wanted) this.rp2040.dma.setDREQ(line);
    else this.rp2040.dma.clearDREQ(line);
  }
}
