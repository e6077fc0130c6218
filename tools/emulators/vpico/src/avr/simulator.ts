/** Talks to tools/emulators/avr/board, which runs simavr, and waits for each answer. */

import { execFileSync, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { UsageError } from '../errors.js';

export type Line = [what: string, cycle: number, first: number, second: number];

export class Simulator {
  private readonly commands: number;
  private readonly answers: number;
  private readonly buffer = Buffer.alloc(65536);
  private queued = '';

  /** Without a file, the flash lasts for this run. */
  constructor(program: string, flash: string | undefined, options: string[]) {
    // A child's own pipes cannot be read without giving up the thread, but named ones can.
    const folder = mkdtempSync(join(tmpdir(), 'avr-board-'));
    try {
      const [down, up] = [join(folder, 'down'), join(folder, 'up')];
      execFileSync('mkfifo', [down, up]);
      const holder = openSync(down, 'r+');
      const stdio = [openSync(down, 'r'), openSync(up, 'r+')];
      this.commands = openSync(down, 'w');
      this.answers = openSync(up, 'r');
      spawn(program, [flash ?? join(folder, 'flash'), ...options], { stdio: [...stdio, 2] });
      for (const file of [holder, ...stdio]) closeSync(file);
      this.run(0, 0);
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** It goes with the next run. */
  tell(command: string, first = 0, second = 0): void {
    this.queued += `${command} ${first} ${second}\n`;
  }

  /** What happened, with `end` last. */
  run(until: number, lookahead: number): Line[] {
    this.tell('run', until, lookahead);
    try {
      writeSync(this.commands, this.queued);
    } catch {
      // It has ended, and its last words say why.
    }
    this.queued = '';
    let text = '';
    while (!/(^|\n)end .*\n$/.test(text)) {
      const count = readSync(this.answers, this.buffer);
      if (!count) throw new UsageError(/^error (.*)/m.exec(text)?.[1] ?? 'simavr has crashed');
      text += this.buffer.toString('utf8', 0, count);
    }
    return text
      .trimEnd()
      .split('\n')
      .map((line) => line.split(' ').map((word, at) => (at ? Number(word) : word)) as Line);
  }
}
