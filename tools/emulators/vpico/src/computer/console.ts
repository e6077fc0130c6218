/** A terminal that is always open, and reports each line as an event. */

import { Emit } from '../events.js';
import { Port } from './port.js';

// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;

export class Console implements Port {
  readonly hasRoom = true;
  open = false;
  outgoing: number[] = [];
  private line: number[] = [];

  constructor(private readonly emit: Emit) {}

  receive(bytes: Iterable<number>): void {
    for (const byte of bytes) {
      if (byte !== 0x0a) {
        this.line.push(byte);
        continue;
      }
      const text = Buffer.from(this.line).toString().replace(TERMINAL_CODES, '');
      this.line = [];
      this.emit('console', { text });
    }
  }

  appear(): void {
    this.open = true;
  }

  vanish(): void {
    this.open = false;
    this.line = [];
    this.outgoing = [];
  }
}
