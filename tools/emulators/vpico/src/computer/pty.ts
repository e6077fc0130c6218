/** A serial device of the real host: a link to a pseudo-terminal, new each time that it appears. */

import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

import { UsageError } from '../errors.js';
import { Emit } from '../events.js';
import { Port } from './port.js';

const UNLOCK = fileURLToPath(new URL('../../../unlock_pty.py', import.meta.url));
const { O_RDWR, O_NOCTTY, O_NONBLOCK, W_OK } = fs.constants;
/** The most bytes that wait here in each direction. Beyond it the sender is held back. */
const BACKLOG = 4096;

/** Gives the count of bytes moved, or undefined if no program has the other end open. */
function attempt(transfer: () => number): number | undefined {
  try {
    return transfer();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EAGAIN') return 0;
    if (code !== 'EIO') throw error;
  }
}

export class Pty implements Port {
  open = false;
  outgoing: number[] = [];
  /** Called when a reply becomes pending. */
  onDebt: () => void = () => {};
  private incoming: number[] = [];
  private master?: number;
  private lastActive = -Infinity;
  private readonly buffer = Buffer.alloc(BACKLOG);

  constructor(
    private readonly path: string,
    private readonly python: string,
    private readonly patience: number,
    private readonly emit: Emit,
  ) {
    fs.accessSync(dirname(path), W_OK);
    const found = fs.lstatSync(path, { throwIfNoEntry: false });
    if (!found) return;
    // An emulator that was killed leaves its link behind.
    if (!found.isSymbolicLink() || !/^\/dev\/pts\/\d+$/.test(fs.readlinkSync(path))) {
      throw new UsageError(`${path} exists: give --serial a new name`);
    }
    fs.unlinkSync(path);
  }

  get hasRoom(): boolean {
    return this.incoming.length < BACKLOG;
  }

  /** The bytes are opaque here, so any of them may get a reply. So may the port's coming. */
  replyPending(): boolean {
    return performance.now() < this.lastActive + this.patience;
  }

  receive(bytes: Iterable<number>): void {
    if (!this.open || !this.hasRoom) return;
    this.incoming.push(...bytes);
    this.expectReply();
  }

  appear(): void {
    this.master = fs.openSync('/dev/ptmx', O_RDWR | O_NOCTTY | O_NONBLOCK);
    // As a child's standard input, the master would be made blocking.
    const name = execFileSync(this.python, ['-I', '-S', UNLOCK], {
      stdio: ['ignore', 'pipe', 'inherit', this.master],
    });
    fs.symlinkSync(name.toString().trim(), this.path);
    this.expectReply();
    this.emit('serial', { state: 'present' });
  }

  /** A program that has the port open gets an error, as it does from a real one. */
  vanish(): void {
    if (this.master === undefined) return;
    fs.rmSync(this.path, { force: true });
    fs.closeSync(this.master);
    this.master = undefined;
    this.open = false;
    this.incoming = [];
    this.outgoing = [];
    this.emit('serial', { state: 'absent' });
  }

  /** Trades bytes with the program at the other end. */
  exchange(): void {
    const { master, buffer, incoming } = this;
    if (master === undefined) return;
    if (incoming.length) {
      incoming.splice(0, attempt(() => fs.writeSync(master, Buffer.from(incoming))) ?? BACKLOG);
    }
    if (this.outgoing.length >= BACKLOG) return;
    const count = attempt(() => fs.readSync(master, buffer));
    const open = count !== undefined;
    if (count) this.outgoing.push(...buffer.subarray(0, count));
    if (count || open !== this.open) this.expectReply();
    if (open === this.open) return;
    this.open = open;
    this.incoming = [];
    this.emit('serial', { state: open ? 'open' : 'closed' });
  }

  private expectReply(): void {
    if (!this.replyPending()) this.onDebt();
    this.lastActive = performance.now();
  }
}
