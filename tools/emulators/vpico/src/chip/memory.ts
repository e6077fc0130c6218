/** Flash and SRAM in one buffer, so that one index serves both. It outlives resets. */

import { FLASH_SIZE } from '../flash.js';
import { FlashCache } from './cache.js';

export const RAM_BASE = 0x20000000;
export const RAM_SIZE = 264 * 1024;

export class Memory {
  readonly buffer = new ArrayBuffer(FLASH_SIZE + RAM_SIZE);
  readonly bytes = new Uint8Array(this.buffer);
  readonly halves = new Uint16Array(this.buffer);
  readonly words = new Int32Array(this.buffer);
  readonly flash = this.bytes.subarray(0, FLASH_SIZE);
  readonly ram = this.bytes.subarray(FLASH_SIZE);
  readonly cache = new FlashCache();
  /** Whether the flash can be read through the bus. It cannot while it takes commands. */
  executeInPlace = false;
}
