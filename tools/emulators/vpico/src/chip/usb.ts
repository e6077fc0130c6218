/**
 * The USB controller as a device (RP2040 datasheet, 4.1), one transaction at a time. rp2040js's own
 * completes a buffer as soon as it is armed, and has no NAK, address, data toggle or suspension.
 */

import { RP2040 } from 'rp2040js';

import { Alarm, MILLISECOND, Timers } from '../clock.js';
import { Registers } from './registers.js';

const [ADDR_ENDP, MAIN_CTRL, SIE_CTRL, SIE_STATUS, BUFF_STATUS] = [0x00, 0x40, 0x4c, 0x50, 0x58];
const [EP_ABORT, EP_ABORT_DONE, EP_STALL_ARM] = [0x60, 0x64, 0x68];
const [INTR, INTE, INTF, INTS] = [0x8c, 0x90, 0x94, 0x98];
const [CONTROLLER_EN, PULLUP_EN, EP0_INT_1BUF] = [1, 1 << 16, 1 << 29];
const [VBUS_DETECTED, SUSPENDED, CONNECTED] = [1, 1 << 4, 1 << 16];
const [SETUP_REC, BUS_RESET, DATA_SEQ_ERROR] = [1 << 17, 1 << 19, 1 << 31];
/** Each flag of SIE_STATUS, and its place in INTR. */
const INTERRUPTS = [
  [DATA_SEQ_ERROR, 1 << 5],
  [BUS_RESET, 1 << 12],
  [CONNECTED, 1 << 13],
  [SUSPENDED, 1 << 14],
  [SETUP_REC, 1 << 16],
];
const BUFFER_INTERRUPT = 1 << 4;
const IRQ = 5;

const [BUFFER_CONTROLS, EP0_BUFFER] = [0x80, 0x100];
const [ENABLE, DOUBLE_BUFFERED, INTERRUPT_PER_BUFFER] = [1 << 31, 1 << 30, 1 << 29];
const [LENGTH, AVAILABLE, STALL, DATA1, FULL] = [0x3ff, 1 << 10, 1 << 11, 1 << 13, 1 << 15];
const SUSPEND_AFTER = 3 * MILLISECOND;

/** `silence` is no answer at all, as from another address. */
export type Refusal = 'nak' | 'stall' | 'silence';
export interface Packet {
  data: Uint8Array;
  data1: boolean;
}

export class UsbController extends Registers {
  /** Called when the pull-up that tells a host of the device goes on or off. */
  onPullUp: (on: boolean) => void = () => {};
  private pulledUp = false;
  private connected = false;
  private flags = 0;
  private buffersDone = 0;
  private readonly idle: Alarm;

  constructor(chip: RP2040, timers: Timers) {
    super(chip, 'USB');
    chip.usbCtrl.DPRAMUpdated = () => {};
    this.idle = timers.createAlarm(() => this.raise(SUSPENDED));
    this.readers
      .set(SIE_STATUS, () => {
        return (this.flags & ~CONNECTED) | (this.connected ? CONNECTED : 0) | VBUS_DETECTED;
      })
      .set(BUFF_STATUS, () => this.buffersDone)
      .set(EP_ABORT_DONE, () => this.readUint32(EP_ABORT))
      .set(INTR, () =>
        INTERRUPTS.reduce(
          (all, [flag, interrupt]) => (this.flags & flag ? all | interrupt : all),
          this.buffersDone ? BUFFER_INTERRUPT : 0,
        ),
      )
      .set(INTS, () => (this.readUint32(INTR) & this.readUint32(INTE)) | this.readUint32(INTF));
    this.onWrite = (offset) => {
      if (offset === SIE_STATUS) this.flags &= ~this.rawWriteValue;
      if (offset === BUFF_STATUS) this.buffersDone &= ~this.rawWriteValue;
      this.followPullUp();
      this.raise(0);
    };
  }

  /** The host starts a frame, which keeps the device awake. */
  startFrame(): void {
    this.idle.schedule(SUSPEND_AFTER);
  }

  resetBus(): void {
    this.idle.cancel();
    this.raise(this.connected ? BUS_RESET : BUS_RESET | CONNECTED);
    this.connected = true;
  }

  setup(address: number, request: Uint8Array): 'silence' | undefined {
    if (!this.answersTo(address)) return 'silence';
    this.rp2040.usbDPRAM.set(request);
    this.writeUint32(EP_STALL_ARM, 0);
    this.raise(SETUP_REC);
  }

  /** An IN transaction. */
  take(address: number, endpoint: number): Packet | Refusal {
    const buffer = this.armed(address, 2 * endpoint);
    if (typeof buffer === 'string') return buffer;
    const { control, start } = buffer;
    const data = this.rp2040.usbDPRAM.slice(start, start + (control & LENGTH));
    buffer.finish(control & ~FULL);
    return { data, data1: (control & DATA1) !== 0 };
  }

  /** An OUT transaction. A packet with the wrong toggle passes for a repeat, and is dropped. */
  give(address: number, endpoint: number, { data, data1 }: Packet): Refusal | undefined {
    const buffer = this.armed(address, 2 * endpoint + 1);
    if (typeof buffer === 'string') return buffer;
    if (data1 !== ((buffer.control & DATA1) !== 0)) return void this.raise(DATA_SEQ_ERROR);
    this.rp2040.usbDPRAM.set(data, buffer.start);
    buffer.finish((buffer.control & ~LENGTH) | FULL | data.length);
  }

  /** `index` counts the endpoints as the registers do: 0 in, 0 out, 1 in and so on. */
  private armed(
    address: number,
    index: number,
  ): { control: number; start: number; finish(control: number): void } | Refusal {
    const memory = this.rp2040.usbDPRAMView;
    const first = this.readUint32(SIE_CTRL) & EP0_INT_1BUF ? INTERRUPT_PER_BUFFER : 0;
    const endpoint = index < 2 ? ENABLE | first | EP0_BUFFER : memory.getInt32(4 * index, true);
    if (!this.answersTo(address) || !(endpoint & ENABLE)) return 'silence';
    if (endpoint & DOUBLE_BUFFERED) this.warn('double buffering');
    const place = BUFFER_CONTROLS + 4 * index;
    const control = memory.getInt32(place, true);
    if (control & STALL && (index >= 2 || this.readUint32(EP_STALL_ARM) & (1 << index))) {
      return 'stall';
    }
    if (!(control & AVAILABLE) || this.readUint32(EP_ABORT) & (1 << index)) return 'nak';
    const finish = (after: number): void => {
      memory.setInt32(place, after & ~AVAILABLE, true);
      if (endpoint & INTERRUPT_PER_BUFFER) this.buffersDone |= 1 << index;
      this.raise(0);
    };
    return { control, start: endpoint & 0xffc0, finish };
  }

  private answersTo(address: number): boolean {
    return address === (this.readUint32(ADDR_ENDP) & 0x7f);
  }

  private followPullUp(): void {
    const enabled = (this.readUint32(MAIN_CTRL) & CONTROLLER_EN) !== 0;
    const on = enabled && (this.readUint32(SIE_CTRL) & PULLUP_EN) !== 0;
    if (on === this.pulledUp) return;
    this.pulledUp = on;
    this.connected = false;
    if (on) this.idle.schedule(SUSPEND_AFTER);
    else this.idle.cancel();
    this.onPullUp(on);
  }

  private raise(flags: number): void {
    this.flags |= flags;
    this.rp2040.setInterrupt(IRQ, this.readUint32(INTS) !== 0);
  }
}
