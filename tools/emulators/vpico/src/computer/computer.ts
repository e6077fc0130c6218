/** The computer at the other end of the board's cables: its terminal and its serial device. */

import { Chip } from '../chip/chip.js';
import { TimedUart } from '../chip/uart.js';
import { UsbController } from '../chip/usb.js';
import { Clock, Timers } from '../clock.js';
import { Emit } from '../events.js';
import { byteTime } from '../serial.js';
import { Console } from './console.js';
import { Port } from './port.js';
import { Pty } from './pty.js';
import { UsbHost } from './usbhost.js';

const CONSOLE_BAUD = 115200;

export interface SerialOptions {
  path: string;
  /** Whether the device is an adapter on UART1, rather than the board's own USB port. */
  uart: boolean;
  python: string;
}

export class Computer {
  readonly serial?: Pty;
  /** The serial device, if it is an adapter on UART1. */
  readonly adapter?: Pty;
  /** UART1, if its pin listens to the adapter. */
  listener: () => TimedUart | undefined = () => undefined;
  private readonly timers: Timers;
  private readonly uartConsole: Console;
  private readonly usbConsole: Console;
  private readonly host: UsbHost;
  private chip?: Chip;
  private device?: UsbController;
  private plugged = true;
  private started = false;
  private sending = false;
  private typingEnds = 0;

  constructor(clock: Clock, emit: Emit, patience: number, serial?: SerialOptions) {
    this.timers = new Timers(clock);
    this.uartConsole = new Console(emit);
    this.usbConsole = new Console(emit);
    this.host = new UsbHost(clock, emit, (count) => this.portsFor(count));
    this.serial = serial && new Pty(serial.path, serial.python, patience, emit);
    if (serial?.uart) this.adapter = this.serial;
  }

  /** Follows the board through a reset, which takes its USB device off the bus. */
  wire(chip: Chip): void {
    this.chip = chip;
    this.uartConsole.vanish();
    chip.uarts[0].onByte = (byte) => this.uartConsole.receive([byte]);
    chip.usb.onPullUp = (on) => {
      this.device = on ? chip.usb : undefined;
      this.followUsb();
    };
    chip.usb.onPullUp(false);
    if (!this.started && this.plugged) this.adapter?.appear();
    this.started = true;
  }

  /** Makes or breaks the cable's data connection. */
  plug(plugged: boolean): void {
    if (plugged === this.plugged) return;
    this.plugged = plugged;
    this.followUsb();
    if (!plugged) this.adapter?.vanish();
    else if (this.started) this.adapter?.appear();
  }

  /** Types on the USB console if there is one, and else on UART0 at its rate. */
  type(text: string): void {
    const { clock } = this.timers;
    for (const byte of Buffer.from(text)) {
      if (this.usbConsole.open) {
        this.usbConsole.outgoing.push(byte);
        continue;
      }
      this.typingEnds = Math.max(this.typingEnds, clock.nanos);
      this.typingEnds += Math.round(byteTime(CONSOLE_BAUD));
      this.timers.after(this.typingEnds - clock.nanos, () =>
        this.chip?.uarts[0].receive(byte, CONSOLE_BAUD),
      );
    }
  }

  /** Trades bytes with the real host. */
  exchange(): void {
    this.serial?.exchange();
    if (!this.sending) this.sendOnUart();
  }

  /** The adapter always has the UART's own rate. */
  private sendOnUart(): void {
    const byte = this.adapter?.outgoing.shift();
    this.sending = byte !== undefined;
    if (byte === undefined) return;
    const set = this.listener()?.baud ?? Infinity;
    const baud = Number.isFinite(set) ? set : CONSOLE_BAUD;
    this.timers.after(Math.round(byteTime(baud)), () => {
      this.listener()?.receive(byte, baud);
      this.sendOnUart();
    });
  }

  private followUsb(): void {
    this.host.detach();
    if (this.plugged && this.device) this.host.attach(this.device);
  }

  private portsFor(count: number): (Port | undefined)[] {
    const ports = new Array<Port | undefined>(count);
    if (count) ports[0] = this.usbConsole;
    if (count && this.serial && !this.adapter) ports[count - 1] = this.serial;
    return ports;
  }
}
