/** The control channel's commands, `run` aside. docs/guide/emulators.md lists them. */

import { Board } from './board.js';
import { Bridge } from './bridge.js';
import { RAM_BASE } from './chip/memory.js';
import { MICROSECOND, Timers } from './clock.js';
import { UsageError } from './errors.js';
import { Fields } from './events.js';
import { FLASH_SIZE, FLASH_TIMES } from './flash.js';
import { DEFAULT_DELAYS, Delays } from './modem/context.js';
import { Hang, Modem } from './modem/modem.js';

/** A prime, so that the samples do not keep step with the firmware's timers. */
const PROFILE_PERIOD = 97 * MICROSECOND;
const HANGS: Hang[] = ['silent', 'deaf'];

/** A command's arguments, checked as they are taken. */
export class Arguments {
  constructor(private readonly given: Record<string, unknown>) {}

  has(name: string): boolean {
    return this.given[name] !== undefined && this.given[name] !== null;
  }

  number(name: string, fallback?: number, lowest = 0): number {
    const valid = (value: unknown): boolean => typeof value === 'number' && value >= lowest;
    return this.take(name, fallback, valid, `a number from ${lowest} up`);
  }

  count(name: string): number {
    const valid = (value: unknown): boolean => Number.isInteger(value) && (value as number) >= 0;
    return this.take<number>(name, undefined, valid, 'a whole number from 0 up');
  }

  flag(name: string, fallback?: boolean): boolean {
    return this.take(name, fallback, (value) => typeof value === 'boolean', 'true or false');
  }

  text(name: string): string {
    return this.take<string>(name, undefined, (value) => typeof value === 'string', 'a string');
  }

  object(name: string): Record<string, unknown> {
    return this.take(name, {}, (value) => typeof value === 'object', 'an object');
  }

  choice<T>(name: string, choices: readonly T[], fallback?: T): T {
    const valid = (value: unknown): boolean => choices.includes(value as T);
    return this.take(name, fallback, valid, `one of ${choices.join(', ')}`);
  }

  private take<T>(
    name: string,
    fallback: T | undefined,
    valid: (value: unknown) => boolean,
    kind: string,
  ): T {
    const value = this.given[name] ?? fallback;
    if (!valid(value)) throw new UsageError(`"${name}" must be ${kind}`);
    return value as T;
  }
}

export type Commands = Record<string, (given: Arguments) => unknown>;

/** These serve any board that has the modem. */
export function modemCommands(modem: Modem, bridge: Bridge): Commands {
  return {
    'modem-reset': () => modem.restart('crash'),
    hang: (given) => modem.hang(given.choice('how', HANGS, 'silent')),
    'send-fail': (given) => {
      const how = given.choice('how', HANGS, 'silent');
      modem.faults.failThen = () => modem.hang(how);
    },
    'lose-bytes': (given) => (modem.faults.loseBytes = given.count('count')),
    lossy: (given) => {
      modem.faults.lossy = { above: given.number('above'), count: given.count('count') };
    },
    interleave: (given) => (modem.faults.interleave = given.flag('on', true)),
    swallow: () => bridge.pipes.forEach((pipe) => (pipe.swallowing = true)),
    'peer-close': () => bridge.pipes.forEach((pipe) => pipe.end()),
    'access-point': (given) => {
      const point = modem.accessPoint;
      if (given.has('ssid')) point.ssid = given.text('ssid');
      if (given.has('password')) point.password = given.text('password');
      point.rssi = given.number('rssi', point.rssi, -127);
      point.up = given.flag('up', point.up);
      modem.wifi.followAccessPoint();
    },
    delay: (given) => {
      const name = given.choice('name', Object.keys(DEFAULT_DELAYS) as (keyof Delays)[]);
      modem.delays[name] = given.number('ms');
    },
  };
}

function faults(board: Board): Commands {
  const { flash, analog } = board;
  return {
    reset: () => board.requestReset('pin'),
    'power-cut': () => board.cyclePower(),
    freeze: () => board.chip?.cpu.stall(Infinity),
    'halt-core1': (given) => {
      board.halted = given.flag('on', true);
      board.chip?.core1.signal();
    },
    unplug: () => board.computer.plug(false),
    plug: () => board.computer.plug(true),
    'forget-writes': (given) => {
      const [from, to] = [given.number('start', 0), given.number('end', FLASH_SIZE)];
      flash.forget = { count: given.number('count', 1), from, to };
    },
    oscillator: (given) => {
      analog.stuckAt = given.has('stuck') ? given.choice('stuck', [0, 1]) : undefined;
    },
  };
}

function settings(board: Board): Commands {
  const { flash, analog } = board;
  return {
    'flash-times': (given) => {
      flash.times = FLASH_TIMES[given.choice('times', ['typical', 'worst'] as const)];
    },
    temperature: (given) => (analog.celsius = given.number('celsius', undefined, -273)),
    type: (given) => board.computer.type(given.text('text')),
  };
}

/** These answer with an event of their own name. */
function probes(board: Board): Commands {
  const { modem } = board;
  const { cache } = board.memory;
  const sampler = new Timers(board.clock);
  let samples: Record<string, number> = {};
  const sample = (): void => {
    const { chip } = board;
    const place =
      !chip || chip.cpu.asleep ? 'asleep' : board.flash.busyFor ? 'flash' : chip.bus.core.PC & ~1;
    samples[place] = (samples[place] ?? 0) + 1;
    sampler.after(PROFILE_PERIOD, sample);
  };
  const status = (): Fields => ({
    pc: board.chip?.bus.core.PC ?? 0,
    cycles: board.chip?.cpu.cycles ?? 0,
    core1: board.chip?.core1.state ?? 'held',
    core1_asleep: board.chip?.core1.asleep ?? false,
    core1_cycles: board.chip?.core1.cycles ?? 0,
    core1_flash_reads: board.chip?.core1.flashReads ?? 0,
    clock_hz: board.chip?.bus.clkSys ?? 0,
    cache_misses: cache.misses,
    miss_cycles: cache.modelled ? cache.missCycles : 0,
    lost_bytes: board.lostBytes,
    ...modem.status(),
  });
  return {
    status: () => board.emit('status', status()),
    memory: (given) => {
      const start = given.number('address', undefined, RAM_BASE) - RAM_BASE;
      const bytes = board.memory.ram.subarray(start, start + given.number('bytes'));
      board.emit('memory', { hex: Buffer.from(bytes).toString('hex') });
    },
    profile: (given) => {
      const [on, misses] = [given.flag('on', true), cache.places ?? {}];
      board.emit('profile', { period_us: PROFILE_PERIOD / MICROSECOND, samples, misses });
      cache.places = on ? {} : undefined;
      samples = {};
      sampler.cancelAll();
      if (on) sampler.after(PROFILE_PERIOD, sample);
    },
  };
}

export function commandsFor(board: Board): Commands {
  return {
    ...modemCommands(board.modem, board.bridge),
    ...faults(board),
    ...settings(board),
    ...probes(board),
  };
}
