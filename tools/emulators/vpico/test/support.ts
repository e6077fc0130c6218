import { Board, BoardOptions } from '../src/board.js';
import { boot2Checksum } from '../src/chip/bootrom.js';
import { Chip } from '../src/chip/chip.js';
import { Fields } from '../src/events.js';
import { DIALECTS } from '../src/modem/syntax.js';

export const OPTIONS: BoardOptions = {
  seed: 1,
  dialect: DIALECTS['2'],
  resetPin: true,
  shortcuts: true,
  cache: true,
  debugged: false,
  patience: 60_000,
};

/** Where the ROM starts the program. */
export const START = 0x20041f00;
export const SPIN = 0xe7fe;
export const WFI = 0xbf30;

/** A first page of flash that the ROM accepts, holding these Thumb instructions. */
export function bootPage(program: number[]): Map<number, Uint8Array> {
  const page = Buffer.alloc(256);
  program.forEach((half, index) => page.writeUInt16LE(half, 2 * index));
  page.writeUInt32LE(boot2Checksum(page.subarray(0, 252)), 252);
  return new Map([[0, page]]);
}

/** A board that has just come out of reset, and has run nothing. */
export class Rig {
  readonly events: (Fields & { event: string; nanos: number })[] = [];
  readonly board: Board;

  constructor(program = [WFI, 0xe7fd], options: Partial<BoardOptions> = {}) {
    this.board = new Board({ ...OPTIONS, ...options }, (event, fields) => {
      this.events.push({ event, nanos: this.board.clock.nanos, ...fields });
      if (event === 'boot') this.board.stop();
    });
    this.board.flash.install(bootPage(program));
    this.run(1);
  }

  get chip(): Chip {
    return this.board.chip as Chip;
  }

  /** Stops early at a reset. */
  run(nanos: number): void {
    this.board.run(this.board.clock.nanos + nanos);
  }

  read(address: number): number {
    return this.chip.bus.readUint32(address) >>> 0;
  }

  write(address: number, ...values: number[]): void {
    for (const value of values) this.chip.bus.writeUint32(address, value);
  }

  seen(event: string): Rig['events'] {
    return this.events.filter((each) => each.event === event);
  }

  /** Sets the SSI up for reads as a boot loader does: by default quad, and with no command. */
  enterXip(divider: number, lanes = 4, format = 0xa0002022): void {
    this.write(0x18000008, 0);
    this.write(0x18000014, divider);
    this.write(0x18000000, (Math.log2(lanes) << 21) | 0x1f0300);
    this.write(0x180000f4, format);
    this.write(0x18000008, 1);
  }

  /** Enables a UART with its FIFOs, and routes UART1 to the modem. */
  openUart(base: number, baud: number): void {
    const divisor = Math.round((4 * 125e6) / baud);
    this.write(base + 0x24, divisor >> 6);
    this.write(base + 0x28, divisor & 63);
    this.write(base + 0x2c, 0x70);
    this.write(base + 0x30, 0x301);
    for (const pin of [4, 5]) this.write(0x40014004 + 8 * pin, 2);
  }
}
