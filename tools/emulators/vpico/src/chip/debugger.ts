/** The timer's DBGPAUSE, and what a debugger that holds core 1 halted stops (datasheet, 4.6, 4.7). */

import { Peripheral, RP2040 } from 'rp2040js';

import { Timers } from '../clock.js';

const [RESETS, TIMER, WATCHDOG] = [0x4000c, 0x40054, 0x40058];
const RESET_TIMER = 1 << 21;
const [ALARM0, ALARM3, DBGPAUSE] = [0x10, 0x1c, 0x2c];
const [PAUSE_FOR_CORE_1, PAUSE_FOR_ALL] = [4, 7];
const WATCHDOG_PAUSE_FOR_CORE_1 = 1 << 26;

function afterWrite(part: Peripheral, then: (offset: number, value: number) => void): void {
  const write = part.writeUint32.bind(part);
  part.writeUint32 = (offset, value) => {
    write(offset, value);
    then(offset, value);
  };
}

export function addDebugPause(bus: RP2040, timers: Timers, halted: boolean): void {
  const { [RESETS]: resets, [TIMER]: timer, [WATCHDOG]: watchdog } = bus.peripherals;
  let setting = PAUSE_FOR_ALL;
  let [counted, since] = [0, 0];
  const paused = (): boolean => halted && (setting & PAUSE_FOR_CORE_1) !== 0;
  const clock = {
    get nanos(): number {
      return paused() ? counted : counted + timers.nanos - since;
    },
  };
  const set = (value: number): void => {
    [counted, since] = [clock.nanos, timers.nanos];
    setting = value & PAUSE_FOR_ALL;
  };
  Object.assign(timer, { clock });

  const [read, write] = [timer.readUint32.bind(timer), timer.writeUint32.bind(timer)];
  timer.readUint32 = (offset) => (offset === DBGPAUSE ? setting : read(offset));
  timer.writeUint32 = (offset, value) => {
    if (offset === DBGPAUSE) return set(value);
    if (offset >= ALARM0 && offset <= ALARM3 && paused()) bus.logger.warn('TIMER', 'paused alarm');
    write(offset, value);
  };
  afterWrite(resets, (offset, value) => {
    if (offset === 0 && value & RESET_TIMER) set(PAUSE_FOR_ALL);
  });
  afterWrite(watchdog, () => {
    if (!halted || !(watchdog.readUint32(0) & WATCHDOG_PAUSE_FOR_CORE_1)) return;
    (watchdog as unknown as { alarm: { enable: boolean } }).alarm.enable = false;
  });
}
