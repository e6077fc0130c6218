/** A full-speed USB host with one device, whose CDC ACM ports it serves (USB 2.0, 5.8 and 9.1). */

import { Refusal, UsbController } from '../chip/usb.js';
import { Clock, MILLISECOND, Timers } from '../clock.js';
import { Emit } from '../events.js';
import { Port } from './port.js';

const FRAME = MILLISECOND;
const PACKET_SIZE = 64;
/** The most bulk packets that fit in a frame. */
const SLOTS = 19;
const SLOT = Math.floor(FRAME / (SLOTS + 1));
/** In frames. */
const [DEBOUNCE, RESET, RECOVERY, REQUEST_TIMEOUT] = [100, 10, 10, 5000];
/** A host gives up after this many transactions in a row that get no answer. */
const STRIKES = 3;

/** bmRequestType, then bRequest. */
const enum Request {
  GetDescriptor = 0x8006,
  SetAddress = 0x0005,
  SetConfiguration = 0x0009,
  SetLineCoding = 0x2120,
  SetControlLineState = 0x2122,
}
const [DEVICE, CONFIGURATION, INTERFACE, ENDPOINT] = [1, 2, 4, 5];
const [COMMUNICATIONS, ABSTRACT_CONTROL, BULK] = [2, 2, 2];
const DTR_AND_RTS = 3;
/** 115,200 baud, 8N1. */
const LINE_CODING = Uint8Array.of(0x00, 0xc2, 0x01, 0x00, 0, 0, 8);
const NOTHING = new Uint8Array();

/** Yields the nanoseconds for which it waits. */
type Steps<Result = void> = Generator<number, Result, void>;

class Failure extends Error {}

interface Pipe {
  endpoint: number;
  data1: boolean;
}

interface Acm {
  interface: number;
  input: Pipe;
  output: Pipe;
  dtr: boolean;
  /** What this frame has brought. The program gets it when the frame ends. */
  arrived: number[];
}

function findPorts(configuration: Uint8Array): Acm[] {
  const ports: Acm[] = [];
  let port: Acm | undefined;
  for (let at = 0; configuration[at] > 0; at += configuration[at]) {
    const [, type, number, attributes, , kind, subclass] = configuration.subarray(at);
    if (type === INTERFACE && kind === COMMUNICATIONS && subclass === ABSTRACT_CONTROL) {
      const pipe = (): Pipe => ({ endpoint: 0, data1: false });
      port = { interface: number, input: pipe(), output: pipe(), dtr: false, arrived: [] };
      ports.push(port);
    } else if (port && type === ENDPOINT && (attributes & 3) === BULK) {
      (number & 0x80 ? port.input : port.output).endpoint ||= number & 15;
    }
  }
  return ports;
}

export class UsbHost {
  private readonly timers: Timers;
  private served: [Acm, Port][] = [];
  private address = 0;

  /** `portsFor` says what the computer has on each of that many ports, if anything. */
  constructor(
    clock: Clock,
    private readonly emit: Emit,
    private readonly portsFor: (count: number) => (Port | undefined)[],
  ) {
    this.timers = new Timers(clock);
  }

  attach(device: UsbController): void {
    const steps = this.serve(device);
    const alarm = this.timers.createAlarm(() => {
      try {
        alarm.schedule(steps.next().value as number);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.detach();
        this.emit('usb-error', { text: error.message });
      }
    });
    alarm.schedule(DEBOUNCE * FRAME);
  }

  detach(): void {
    this.timers.cancelAll();
    for (const [, port] of this.served.splice(0)) port.vanish();
  }

  private *serve(device: UsbController): Steps {
    const found = yield* this.enumerate(device);
    this.portsFor(found.length).forEach((port, index) => {
      if (port) this.served.push([found[index], port]);
      port?.appear();
    });
    for (;;) {
      for (const [acm, port] of this.served) {
        if (acm.arrived.length) port.receive(acm.arrived.splice(0));
        if (acm.dtr === port.open) continue;
        acm.dtr = port.open;
        const state = acm.dtr ? DTR_AND_RTS : 0;
        yield* this.request(device, Request.SetControlLineState, state, acm.interface);
        if (acm.dtr) {
          yield* this.request(device, Request.SetLineCoding, 0, acm.interface, LINE_CODING);
        }
      }
      // A frame whose first round moves nothing is left idle, which is slower than a real host.
      let moved = 0;
      for (let slot = 0; slot < SLOTS;) {
        const packets = this.round(device, SLOTS - slot);
        if (!(moved += packets)) break;
        slot += packets || 1;
        yield (packets || 1) * SLOT;
      }
      yield* this.frames(device, 1);
    }
  }

  /** Tries each bulk endpoint once, and gives the number of packets that moved. */
  private round(device: UsbController, most: number): number {
    let packets = 0;
    for (const [{ input, output, dtr, arrived }, port] of this.served) {
      if (dtr && port.hasRoom && packets < most) {
        const packet = device.take(this.address, input.endpoint);
        if (typeof packet !== 'string') {
          packets++;
          // A packet with the wrong toggle passes for a repeat.
          if (packet.data1 === input.data1) arrived.push(...packet.data);
          input.data1 = !packet.data1;
        }
      }
      if (dtr && port.outgoing.length && packets < most) {
        const data = Uint8Array.from(port.outgoing.slice(0, PACKET_SIZE));
        if (device.give(this.address, output.endpoint, { data, data1: output.data1 })) continue;
        packets++;
        port.outgoing.splice(0, data.length);
        output.data1 = !output.data1;
      }
    }
    return packets;
  }

  private *enumerate(device: UsbController): Steps<Acm[]> {
    this.address = 0;
    device.resetBus();
    yield RESET * FRAME;
    yield* this.frames(device, RECOVERY);
    yield* this.describe(device, DEVICE, PACKET_SIZE);
    yield* this.request(device, Request.SetAddress, 1, 0);
    this.address = 1;
    yield* this.frames(device, RECOVERY);
    const head = yield* this.describe(device, CONFIGURATION, 9);
    const configuration = yield* this.describe(device, CONFIGURATION, head[2] | (head[3] << 8));
    yield* this.request(device, Request.SetConfiguration, head[5], 0);
    return findPorts(configuration);
  }

  private *describe(device: UsbController, type: number, length: number): Steps<Uint8Array> {
    yield* this.setup(device, Request.GetDescriptor, type << 8, 0, length);
    const bytes: number[] = [];
    for (let size = PACKET_SIZE; size === PACKET_SIZE && bytes.length < length;) {
      const { data } = yield* this.insist(device, () => device.take(this.address, 0));
      bytes.push(...data);
      size = data.length;
    }
    yield* this.insist(device, () => device.give(this.address, 0, { data: NOTHING, data1: true }));
    return Uint8Array.from(bytes);
  }

  private *request(
    device: UsbController,
    request: Request,
    value: number,
    index: number,
    data = NOTHING,
  ): Steps {
    yield* this.setup(device, request, value, index, data.length);
    if (data.length) {
      yield* this.insist(device, () => device.give(this.address, 0, { data, data1: true }));
    }
    yield* this.insist(device, () => device.take(this.address, 0));
  }

  private *setup(device: UsbController, request: Request, ...fields: number[]): Steps {
    const packet = Buffer.alloc(8);
    packet.writeUInt16BE(request);
    fields.forEach((field, index) => packet.writeUInt16LE(field, 2 + 2 * index));
    yield* this.insist(device, () => device.setup(this.address, packet));
  }

  /** Tries one transaction of a control transfer in each frame, until the device takes it. */
  private *insist<Result>(
    device: UsbController,
    transaction: () => Result,
  ): Steps<Exclude<Result, Refusal>> {
    for (let frame = 0, silences = 0; frame < REQUEST_TIMEOUT && silences < STRIKES; frame++) {
      yield* this.frames(device, 1);
      const answer = transaction();
      if (answer === 'stall') throw new Failure('the device refused a request');
      if (typeof answer !== 'string') return answer as Exclude<Result, Refusal>;
      silences = answer === 'silence' ? silences + 1 : 0;
    }
    throw new Failure('the device did not answer a request');
  }

  private *frames(device: UsbController, count: number): Steps {
    for (let frame = 0; frame < count; frame++) {
      yield FRAME - (this.timers.nanos % FRAME);
      device.startFrame();
    }
  }
}
