/**
 * An ESP8266 running ESP-AT, as docs/guide/emulators.md describes it. It knows nothing of the
 * RP2040: it needs a clock, a network, and someone at the other end of its serial line.
 */

import { Alarm, Clock, MILLISECOND, Timers } from '../clock.js';
import { Emit, Fields } from '../events.js';
import { byteTime, resample, SerialSink } from '../serial.js';
import { Context, Delays, Network, Stored } from './context.js';
import { Dialect, ERROR, Handlers, OK, parse, within } from './syntax.js';
import { SendFaults, Tcp } from './tcp.js';
import { AccessPoint, Wifi } from './wifi.js';

/** A new module is an access point, and no station. */
const FACTORY: Stored = { baud: 115200, mode: 2, autoConnect: true };
/** The ESP8266's ROM talks at this rate, which the host hears as noise. */
const ROM_BAUD = 74880;
/** Our own words, in the shape and at the length of what the ROM and the boot loader print. */
const ROM_BANNER = [
  '',
  ' model of an ESP8266, reset cause:2, boot mode:(3,6)',
  '',
  ...['0x40100000, 2592', '0x3ffe8000, 764', '0x3ffe82fc, 676'].flatMap((part) => [
    `copy ${part} bytes`,
    'spare 8',
    'sum 0x5a',
  ]),
  '',
  'second stage of the boot',
  '  flash clock : 40 MHz',
  '  flash mode  : dual output',
  '  flash size  : 8 Mbit, in two halves',
  'starting the first image at 0x1000',
  '',
  'radio calibration read',
  '',
].join('\r\n');
/** With its line end. */
const LONGEST_LINE = 256;
const CTS_ENABLED = 2;

/** `silent` answers nothing but obeys AT+RST; `deaf` needs its reset pin or its power cut. */
export type Hang = 'silent' | 'deaf';

export class Modem implements Context {
  onByte: SerialSink = () => {};
  /** The modem's CTS input, which it heeds only under flow control. */
  clearToSend: () => boolean = () => true;
  readonly timers: Timers;
  readonly faults: SendFaults = { loseBytes: 0, interleave: false };
  stored = { ...FACTORY };
  baud = FACTORY.baud;
  wifi!: Wifi;
  tcp!: Tcp;
  private handlers: Handlers = {};
  private state: 'off' | 'ready' | Hang = 'off';
  private heldInReset = false;
  private heedsCts = false;
  private echo = true;
  private busy = false;
  /** It has said `busy` to the line that is coming in. */
  private rebuffed = false;
  private line = '';
  private lineLength = 0;
  private output = '';
  private sent = 0;
  private heldBack = false;
  private whenDrained?: () => void;
  private readonly shifted: Alarm;

  constructor(
    clock: Clock,
    private readonly network: Network,
    readonly emit: Emit,
    readonly dialect: Dialect,
    readonly delays: Delays,
    readonly accessPoint: AccessPoint,
  ) {
    this.timers = new Timers(clock);
    this.shifted = this.timers.createAlarm(() => this.shiftOut());
    this.forgetSettings();
  }

  after(delay: keyof Delays, callback: () => void): void {
    this.timers.after(Math.round(this.delays[delay] * MILLISECOND), callback);
  }

  say(text: string): void {
    if (this.state === 'ready') this.queue(text);
  }

  receive(byte: number, baud: number): void {
    if (this.state === 'off' || this.state === 'deaf') return;
    for (const character of resample(byte, baud, this.baud)) {
      if (!this.tcp.takeData(character & 0xff)) this.hear(String.fromCharCode(character & 0xff));
    }
  }

  /** The modem stays off while its reset pin is low, and starts when it is let go. */
  setResetPin(low: boolean): void {
    if (low === this.heldInReset) return;
    this.heldInReset = low;
    if (low) this.switchOff();
    else this.restart('pin');
  }

  switchOff(): void {
    this.state = 'off';
    this.tcp.closeAll();
    this.timers.cancelAll();
    this.forgetSettings();
  }

  restart(cause: string): void {
    this.switchOff();
    if (this.heldInReset) return;
    this.emit('modem-reset', { cause });
    this.baud = ROM_BAUD;
    this.queue(ROM_BANNER);
    this.after('boot', () => {
      this.baud = this.stored.baud;
      this.state = 'ready';
      this.say('\r\nready\r\n');
      this.wifi.joinStored();
    });
  }

  hang(how: Hang): void {
    if (this.state !== 'off') this.state = how;
  }

  status(): Fields {
    return {
      links: this.tcp.openLinks,
      joined: this.wifi.joined,
      modem_baud: this.baud,
      nagle: this.tcp.nagle,
      sleep: this.wifi.sleeps,
      stored_password: this.stored.network !== undefined,
      delays_ms: this.delays,
    };
  }

  private forgetSettings(): void {
    this.heedsCts = false;
    this.echo = true;
    this.busy = this.rebuffed = false;
    this.line = this.output = '';
    this.sent = this.lineLength = 0;
    this.whenDrained = undefined;
    this.wifi = new Wifi(this, this.accessPoint);
    this.tcp = new Tcp(this, this.wifi, this.network, this.faults);
    this.handlers = { ...this.basicHandlers(), ...this.wifi.handlers(), ...this.tcp.handlers() };
  }

  private basicHandlers(): Handlers {
    const setEcho = (echo: boolean): string => ((this.echo = echo), OK);
    const reset = (): void => {
      this.queue(OK);
      this.whenDrained = () => this.restart('command');
    };
    const setRate =
      (lasting: boolean): Handlers[string] =>
      ([baud, bits, stop, parity, flow], finish) => {
        // Other framings are not modelled, so they are refused.
        const plain = bits === 8 && stop === 1 && parity === 0;
        if (!within(baud, 80, 5_000_000) || !within(flow, 0, 3) || !plain) return finish(ERROR);
        if (lasting) this.stored.baud = baud;
        finish(OK);
        this.whenDrained = () => {
          this.baud = baud;
          this.heedsCts = (flow & CTS_ENABLED) !== 0;
          this.emit('modem-baud', { baud });
        };
      };
    return {
      '': (_, finish) => finish(OK),
      E0: (_, finish) => finish(setEcho(false)),
      E1: (_, finish) => finish(setEcho(true)),
      '+GMR': (_, finish) => finish(this.dialect.version),
      '+RST': reset,
      '+RESTORE': () => {
        this.stored = { ...FACTORY };
        reset();
      },
      '+UART_CUR=': setRate(false),
      '+UART_DEF=': setRate(true),
      '+UART=': setRate(true),
    };
  }

  private hear(character: string): void {
    if (this.echo) this.say(character);
    if (this.busy && this.state === 'ready') return this.rebuff(character);
    this.line = (this.line + character).slice(-LONGEST_LINE);
    this.lineLength++;
    if (!this.line.endsWith('\r\n')) return;
    const length = this.lineLength;
    const line = length > LONGEST_LINE ? '' : this.line.slice(0, -2);
    this.line = '';
    this.lineLength = 0;
    // What is no command may be the end of one that held a password.
    const shown = line.startsWith('AT') ? line : `(${length} bytes, and no command)`;
    this.emit('at', { text: shown.replace(/(CWJAP\w*=).*/s, '$1...') });
    if (this.state === 'silent') {
      if (line === 'AT+RST') this.restart('command');
    } else {
      this.busy = true;
      this.rebuffed = false;
      this.after('command', () => this.execute(line));
    }
  }

  /** Input is dropped while a command runs, so a line that outlasts it loses its start. */
  private rebuff(character: string): void {
    const doing = this.dialect.nonos && this.tcp.sending ? 's' : 'p';
    if (!this.rebuffed) this.say(`\r\nbusy ${doing}...\r\n`);
    this.rebuffed = character !== '\n';
  }

  private execute(line: string): void {
    const command = parse(line);
    const finish = (text: string): void => {
      this.busy = false;
      this.say(text);
    };
    if (!command || this.dialect.lacks.test(command.key)) return finish(ERROR);
    const handler = this.handlers[command.key];
    if (handler) return handler(command.parameters, finish);
    this.emit('unmodelled', { text: `modem: AT${command.key}` });
    finish(ERROR);
  }

  private queue(text: string): void {
    if (!this.output && text) this.startByte();
    this.output += text;
  }

  /** While CTS is off, it looks again after each byte's time. */
  private startByte(): void {
    this.heldBack = this.heedsCts && !this.clearToSend();
    this.shifted.schedule(Math.round(byteTime(this.baud)));
  }

  private shiftOut(): void {
    if (!this.heldBack) this.onByte(this.output.charCodeAt(this.sent++), this.baud);
    if (this.sent < this.output.length) return this.startByte();
    const then = this.whenDrained;
    this.output = '';
    this.sent = 0;
    this.whenDrained = undefined;
    then?.();
  }
}
