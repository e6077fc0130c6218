/** An ATmega under simavr, wired to its modem. docs/guide/avr.md describes it. */

import { Bridge } from '../bridge.js';
import { Clock, MILLISECOND, SECOND } from '../clock.js';
import { Commands, modemCommands } from '../commands.js';
import { Emit } from '../events.js';
import { DEFAULT_DELAYS } from '../modem/context.js';
import { Modem } from '../modem/modem.js';
import { DIALECTS } from '../modem/syntax.js';
import { Machine } from '../runner.js';
import { resample } from '../serial.js';
import { Line, Simulator } from './simulator.js';

const CLOCK_HZ = 7_372_800;
/**
 * The chip and the modem take turns, the chip first. The modem's bytes reach it this much later, so
 * it can run this far ahead without missing one.
 */
const LAG = 2 * MILLISECOND;
const CAUSES: Record<string, string> = { power: 'power', reset: 'pin', watchdog: 'watchdog' };

const cycles = (nanos: number): number => Math.ceil((nanos / SECOND) * CLOCK_HZ);

export class AvrBoard implements Machine {
  readonly clock = new Clock();
  readonly bridge: Bridge;
  readonly modem: Modem;
  private baud = 115200;
  private consoleLine = '';
  private stopping = false;
  private status = { cycles: 0, stack_bytes: 0, lost_bytes: 0 };

  constructor(
    private readonly simulator: Simulator,
    patience: number,
    private readonly emit: Emit,
  ) {
    const delays = { ...DEFAULT_DELAYS };
    this.bridge = new Bridge(this.clock, emit, delays, patience);
    this.bridge.onDebt = () => this.stop();
    const accessPoint = { rssi: -58, up: true };
    this.modem = new Modem(this.clock, this.bridge, emit, DIALECTS['2'], delays, accessPoint);
    this.modem.onByte = (byte, baud) => {
      for (const heard of resample(byte, baud, this.baud)) {
        simulator.tell('receive', cycles(this.clock.nanos + LAG), heard & 0xff);
      }
    };
    simulator.tell('reset', 1);
  }

  run(until: number): void {
    const { clock } = this;
    this.stopping = false;
    while (!this.stopping && clock.nanos < until) {
      const end = Math.min(until, clock.nextDue + LAG);
      for (const line of this.simulator.run(cycles(end) + 1, cycles(LAG))) {
        clock.advance(Math.max(0, (line[1] / CLOCK_HZ) * SECOND - clock.nanos));
        this.take(line);
      }
    }
  }

  stop(): void {
    this.stopping = true;
  }

  commands(): Commands {
    const { simulator } = this;
    return {
      ...modemCommands(this.modem, this.bridge),
      reset: () => simulator.tell('reset', 0),
      'power-cut': () => simulator.tell('reset', 1),
      noise: (given) => simulator.tell('noise', Number(given.flag('on'))),
      jam: () => simulator.tell('jam'),
      status: () => this.emit('status', { ...this.status, ...this.modem.status() }),
    };
  }

  private take([what, , first, second]: Line): void {
    if (what === 'send') {
      this.baud = second;
      this.modem.receive(first, second);
    } else if (what === 'print') {
      this.print(String.fromCharCode(first));
    } else if (what === 'pin') {
      this.modem.setResetPin(first === 1);
    } else if (what in CAUSES) {
      this.consoleLine = '';
      if (what === 'power') this.modem.restart('power');
      this.emit('boot', { cause: CAUSES[what] });
    } else if (what === 'overflow') {
      this.status.lost_bytes++;
      this.emit(what, { pc: first, stalled: second === 1 });
    } else if (what === 'fault') {
      this.emit(what, { cause: second ? 'the stack has outgrown the RAM' : 'crash', pc: first });
    } else if (what === 'end') {
      this.status = { ...this.status, cycles: first, stack_bytes: second };
    } else {
      this.emit(what, { offset: first, bytes: second });
    }
  }

  private print(character: string): void {
    if (character >= ' ' && character <= '~') this.consoleLine += character;
    if (character !== '\n') return;
    this.emit('console', { text: this.consoleLine });
    this.consoleLine = '';
  }
}
