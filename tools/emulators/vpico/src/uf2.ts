/** Reads UF2 files as the RP2040's boot ROM does (RP2040 datasheet, 2.8.4.2). */

import { UsageError } from './errors.js';
import { FLASH_BASE, FLASH_SIZE, PAGE_SIZE } from './flash.js';

const BLOCK_SIZE = 512;
const MAGIC = [
  [0, 0x0a324655],
  [4, 0x9e5d5157],
  [508, 0x0ab16f30],
];
const NOT_MAIN_FLASH = 0x0001;
const HAS_FAMILY = 0x2000;
const RP2040_FAMILY = 0xe48bff56;

/** The file's pages by flash offset. What the ROM would silently ignore is an error here. */
export function parseUf2(name: string, file: Buffer): Map<number, Uint8Array> {
  const refuse = (why: string): never => {
    throw new UsageError(`${name} ${why}: give a UF2 file made for the RP2040's flash`);
  };
  if (file.length === 0 || file.length % BLOCK_SIZE) refuse('is not made of 512-byte blocks');
  const pages = new Map<number, Uint8Array>();
  let announced = 0;
  for (let start = 0; start < file.length; start += BLOCK_SIZE) {
    const word = (at: number): number => file.readUInt32LE(start + at);
    if (MAGIC.some(([at, value]) => word(at) !== value)) refuse(`has no UF2 block at ${start}`);
    if (word(8) & NOT_MAIN_FLASH) continue;
    if (!(word(8) & HAS_FAMILY) || word(28) !== RP2040_FAMILY) refuse('is for another chip');
    const offset = word(12) - FLASH_BASE;
    if (offset < 0 || offset >= FLASH_SIZE) refuse('writes outside the flash');
    if (offset % PAGE_SIZE || word(16) !== PAGE_SIZE) refuse('has a block that is not one page');
    pages.set(offset, file.subarray(start + 32, start + 32 + PAGE_SIZE));
    announced = word(24);
  }
  if (pages.size < announced) refuse(`has ${pages.size} of its ${announced} blocks`);
  return pages;
}
