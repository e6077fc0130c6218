/** An 8N1 serial line between two ends that may disagree about its rate. */

import { SECOND } from './clock.js';

export const BITS_PER_BYTE = 10;
/** Set beside a received byte whose stop bit was low. It is also that flag's place in UARTDR. */
export const FRAMING_ERROR = 0x100;

/** Takes a byte at the end of its stop bit, with the rate at which it was sent. */
export type SerialSink = (byte: number, baud: number) => void;

export function byteTime(baud: number): number {
  return (BITS_PER_BYTE * SECOND) / baud;
}

export function ratesAgree(sentBaud: number, heardBaud: number): boolean {
  return Math.abs(sentBaud / heardBaud - 1) < 0.03;
}

/**
 * What a receiver makes of one byte, by sampling the middle of each of its own bits.
 * A slower sender yields several characters; a much faster one's start bit passes for a glitch.
 */
export function resample(byte: number, sentBaud: number, heardBaud: number): number[] {
  if (ratesAgree(sentBaud, heardBaud)) return [byte];
  const step = sentBaud / heardBaud;
  const frame = byte << 1;
  const level = (at: number): number => (at >= 9 ? 1 : (frame >> Math.floor(at)) & 1);
  const heard: number[] = [];
  for (let edge = 0, listening = 0; edge < 9; edge++) {
    const falls = level(edge) === 0 && (edge === 0 || level(edge - 1) === 1);
    if (!falls || edge < listening || level(edge + step / 2) === 1) continue;
    let value = 0;
    for (let bit = 0; bit < 8; bit++) value |= level(edge + (bit + 1.5) * step) << bit;
    listening = edge + 9.5 * step;
    heard.push(level(listening) ? value : value | FRAMING_ERROR);
  }
  return heard;
}
