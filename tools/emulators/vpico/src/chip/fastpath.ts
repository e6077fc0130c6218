/**
 * Runs the plain instructions of ARMv6-M several times faster than rp2040js, on its registers and
 * with its cycle counts. It stops before anything else (a peripheral, an unaligned access, a
 * system instruction, an exception return), which rp2040js then executes. A test compares the two
 * on every 16-bit encoding. Encodings: ARMv6-M Architecture Reference Manual, A5.2.
 *
 * It is one long function because V8 keeps only locals in machine registers.
 */

import { RP2040 } from 'rp2040js';

import { Memory } from './memory.js';

/** Literal copies of the memory map: V8 folds these, but not imported constants. */
const RAM = 0x20000000;
const RAM_SIZE = 0x42000;
const FLASH = 0x10000000;
const FLASH_SIZE = 0x200000;
const SET_MASK = 1023;

const enum Register {
  SP = 13,
  LR = 14,
  PC = 15,
}

/** Bits 11 to 9 of the register-offset loads and stores. The other forms are mapped to these. */
const enum Access {
  StoreWord,
  StoreHalf,
  StoreByte,
  LoadSignedByte,
  LoadWord,
  LoadHalf,
  LoadByte,
  LoadSignedHalf,
}
/** Two bits for each Access: the address bits that must be clear. */
const ALIGNMENTS = 0b01_00_01_11_00_00_01_11;

const BIT_COUNTS = Uint8Array.from({ length: 512 }, (_, n) => n.toString(2).split('1').length - 1);

export class FastPath {
  /** Set by every store. The caller clears it. */
  stored = false;
  private readonly registers: Int32Array;

  constructor(
    private readonly core: RP2040['core'],
    private readonly memory: Memory,
    /** Unset, every read of the flash is left to rp2040js. */
    private readonly readsFlash = true,
  ) {
    this.registers = new Int32Array(core.registers.buffer);
  }

  /** Starts instructions until `budget` cycles are used, or one is not its own. Returns cycles. */
  run(budget: number): number {
    const { core, registers: r } = this;
    const { bytes, halves, words, cache } = this.memory;
    const { recent } = cache;
    const readable = this.readsFlash && this.memory.executeInPlace ? FLASH_SIZE : 0;
    let pc = r[Register.PC] & ~1;
    // N is the sign of `n`, Z is `z === 0`, C is `c` (0 or 1) and V is the sign of `v`.
    let n = core.N ? -1 : 0;
    let z = core.Z ? 0 : 1;
    let c = core.C ? 1 : 0;
    let v = core.V ? -1 : 0;
    let cycles = 0;
    let stored = 0;
    // What the present instruction has waited for the flash.
    let waited = 0;

    running: while (cycles < budget) {
      let fetch = (pc - FLASH) | 0;
      if (fetch >>> 0 >= readable) {
        if ((pc - RAM) >>> 0 >= RAM_SIZE) break;
        fetch = (pc - RAM + FLASH_SIZE) | 0;
      } else if (recent[(pc >> 3) & SET_MASK] !== pc >> 3) {
        waited = cache.read(pc) | 0;
      }
      const op = halves[fetch >> 1];
      let next = (pc + 2) | 0;
      let cost = 1;
      // The register that is written, and the operands that the shared tails below take.
      let d = op & 7;
      let a: number;
      let b: number;
      let carry = 0;
      let access: Access;

      done: {
        transfer: {
          sum: {
            switch (op >> 11) {
              case 0: // LSLS immediate
                a = r[(op >> 3) & 7];
                b = (op >> 6) & 31;
                if (b) c = (a >>> (32 - b)) & 1;
                r[d] = n = z = a << b;
                break done;
              case 1: // LSRS immediate; 0 means 32
                a = r[(op >> 3) & 7] >>> (((op >> 6) - 1) & 31);
                c = a & 1;
                r[d] = n = z = (a >>> 1) | 0;
                break done;
              case 2: // ASRS immediate; 0 means 32
                a = r[(op >> 3) & 7] >> (((op >> 6) - 1) & 31);
                c = a & 1;
                r[d] = n = z = a >> 1;
                break done;
              case 3: // ADDS, SUBS with three operands
                a = r[(op >> 3) & 7];
                b = op & 0x400 ? (op >> 6) & 7 : r[(op >> 6) & 7];
                carry = (op >> 9) & 1;
                b ^= -carry | 0;
                break sum;
              case 4: // MOVS immediate
                r[(op >> 8) & 7] = n = z = op & 0xff;
                break done;
              case 5: // CMP immediate
                a = r[(op >> 8) & 7];
                b = ~(op & 0xff);
                carry = 1;
                d = Register.PC;
                break sum;
              case 6: // ADDS immediate
                a = r[(d = (op >> 8) & 7)];
                b = op & 0xff;
                break sum;
              case 7: // SUBS immediate
                a = r[(d = (op >> 8) & 7)];
                b = ~(op & 0xff);
                carry = 1;
                break sum;
              case 8:
                if (op & 0x400) {
                  // ADD, CMP, MOV, BX and BLX on any register
                  const m = (op >> 3) & 15;
                  d |= (op >> 4) & 8;
                  if (m === Register.PC) break running;
                  b = r[m];
                  if ((op & 0x300) === 0x300) {
                    if (op & 7 || b < 0) break running;
                    if (op & 0x80) r[Register.LR] = next | 1;
                    next = b & ~1;
                    cost = 2;
                    break done;
                  }
                  if (d === Register.PC) break running;
                  if (op & 0x100) {
                    a = r[d];
                    b = ~b;
                    carry = 1;
                    d = Register.PC;
                    break sum;
                  }
                  if (!(op & 0x200)) b = (b + r[d]) | 0;
                  r[d] = d === Register.SP ? b & ~3 : b;
                  break done;
                }
                a = r[d];
                b = r[(op >> 3) & 7];
                switch ((op >> 6) & 15) {
                  case 0: // ANDS
                    a &= b;
                    break;
                  case 1: // EORS
                    a ^= b;
                    break;
                  case 2: // LSLS
                    if (!(b &= 0xff)) break;
                    a = b > 32 ? 0 : a << (b - 1);
                    c = (a >> 31) & 1;
                    a <<= 1;
                    break;
                  case 3: // LSRS
                    if (!(b &= 0xff)) break;
                    a = b > 32 ? 0 : (a >>> (b - 1)) | 0;
                    c = a & 1;
                    a = (a >>> 1) | 0;
                    break;
                  case 4: // ASRS
                    if (!(b &= 0xff)) break;
                    a >>= b > 32 ? 31 : b - 1;
                    c = a & 1;
                    a >>= 1;
                    break;
                  case 5: // ADCS
                    carry = c;
                    break sum;
                  case 6: // SBCS
                    b = ~b;
                    carry = c;
                    break sum;
                  case 7: // RORS
                    if (!(b & 0xff)) break;
                    a = (a >>> b) | (a << (32 - (b & 31)));
                    c = (a >> 31) & 1;
                    break;
                  case 8: // TST
                    n = z = a & b;
                    break done;
                  case 9: // RSBS
                    a = 0;
                    b = ~b;
                    carry = 1;
                    break sum;
                  case 10: // CMP
                    b = ~b;
                    carry = 1;
                    d = Register.PC;
                    break sum;
                  case 11: // CMN
                    d = Register.PC;
                    break sum;
                  case 12: // ORRS
                    a |= b;
                    break;
                  case 13: // MULS
                    a = Math.imul(a, b);
                    break;
                  case 14: // BICS
                    a &= ~b;
                    break;
                  default: // MVNS
                    a = ~b;
                }
                r[d] = n = z = a;
                break done;
              case 9: // LDR literal
                a = (((pc + 4) & ~3) + ((op & 0xff) << 2)) | 0;
                d = (op >> 8) & 7;
                access = Access.LoadWord;
                break transfer;
              case 10: // loads and stores with a register offset
              case 11:
                a = (r[(op >> 3) & 7] + r[(op >> 6) & 7]) | 0;
                access = (op >> 9) & 7;
                break transfer;
              case 12: // STR, LDR immediate
              case 13:
                a = (r[(op >> 3) & 7] + ((op >> 4) & 0x7c)) | 0;
                access = Access.StoreWord | ((op >> 9) & 4);
                break transfer;
              case 14: // STRB, LDRB immediate
              case 15:
                a = (r[(op >> 3) & 7] + ((op >> 6) & 31)) | 0;
                access = Access.StoreByte | ((op >> 9) & 4);
                break transfer;
              case 16: // STRH, LDRH immediate
              case 17:
                a = (r[(op >> 3) & 7] + ((op >> 5) & 0x3e)) | 0;
                access = Access.StoreHalf | ((op >> 9) & 4);
                break transfer;
              case 18: // STR, LDR on the stack
              case 19:
                a = (r[Register.SP] + ((op & 0xff) << 2)) | 0;
                d = (op >> 8) & 7;
                access = Access.StoreWord | ((op >> 9) & 4);
                break transfer;
              case 20: // ADR
                r[(op >> 8) & 7] = ((pc + 4) & ~3) + ((op & 0xff) << 2);
                break done;
              case 21: // ADD from SP
                r[(op >> 8) & 7] = r[Register.SP] + ((op & 0xff) << 2);
                break done;
              case 22:
              case 23:
                if ((op & 0x600) === 0x400) {
                  // PUSH, POP
                  const size = BIT_COUNTS[op & 0x1ff] << 2;
                  a = op & 0x800 ? r[Register.SP] : (r[Register.SP] - size) | 0;
                  if ((a - RAM) >>> 0 > RAM_SIZE - size || a & 3) break running;
                  let at = (a - RAM + FLASH_SIZE) >> 2;
                  if (op & 0x800) {
                    if (op & 0x100) {
                      b = words[at + (size >> 2) - 1];
                      if (b < 0) break running;
                      next = b & ~1;
                      cost = 3;
                    }
                    for (b = op & 0xff; b; b &= b - 1) r[31 - Math.clz32(b & -b)] = words[at++];
                    a = (a + size) | 0;
                  } else {
                    for (b = op & 0xff; b; b &= b - 1) words[at++] = r[31 - Math.clz32(b & -b)];
                    if (op & 0x100) words[at] = r[Register.LR];
                    stored = 1;
                  }
                  r[Register.SP] = a;
                  cost += BIT_COUNTS[op & 0xff];
                } else if ((op & 0xf00) === 0) {
                  // ADD, SUB on SP
                  b = (op & 0x7f) << 2;
                  r[Register.SP] = (op & 0x80 ? r[Register.SP] - b : r[Register.SP] + b) & ~3;
                } else if ((op & 0xf00) === 0x200) {
                  // SXTH, SXTB, UXTH, UXTB
                  b = op & 0x40 ? 24 : 16;
                  a = r[(op >> 3) & 7] << b;
                  r[d] = op & 0x80 ? a >>> b : a >> b;
                } else if ((op & 0xfc0) === 0xa00) {
                  // REV
                  a = r[(op >> 3) & 7];
                  r[d] = (a << 24) | ((a & 0xff00) << 8) | ((a >> 8) & 0xff00) | (a >>> 24);
                } else {
                  break running;
                }
                break done;
              case 24: // STM, LDM
              case 25: {
                const size = BIT_COUNTS[op & 0xff] << 2;
                a = r[(d = (op >> 8) & 7)];
                let at = (a - RAM + FLASH_SIZE) >> 2;
                if (a & 3) break running;
                if ((a - RAM) >>> 0 > RAM_SIZE - size) {
                  if (!(op & 0x800) || (a - FLASH) >>> 0 > readable - size) break running;
                  at = (a - FLASH) >> 2;
                  for (b = 0; b < size; b += 4) waited = (waited + cache.read(a + b)) | 0;
                }
                if (op & 0x800) {
                  for (b = op & 0xff; b; b &= b - 1) r[31 - Math.clz32(b & -b)] = words[at++];
                } else {
                  for (b = op & 0xff; b; b &= b - 1) words[at++] = r[31 - Math.clz32(b & -b)];
                  stored = 1;
                }
                if (!(op & (1 << d))) r[d] = a + size;
                cost += size >> 2;
                break done;
              }
              case 26: // B with a condition
              case 27: {
                let holds: boolean;
                switch ((op >> 9) & 7) {
                  case 0:
                    holds = z === 0;
                    break;
                  case 1:
                    holds = c !== 0;
                    break;
                  case 2:
                    holds = n < 0;
                    break;
                  case 3:
                    holds = v < 0;
                    break;
                  case 4:
                    holds = c !== 0 && z !== 0;
                    break;
                  case 5:
                    holds = (n ^ v) >= 0;
                    break;
                  case 6:
                    holds = (n ^ v) >= 0 && z !== 0;
                    break;
                  default: // UDF, SVC
                    break running;
                }
                if (holds === !(op & 0x100)) {
                  next = (pc + 4 + ((op << 24) >> 23)) | 0;
                  cost = 2;
                }
                break done;
              }
              case 28: // B
                next = (pc + 4 + ((op << 21) >> 20)) | 0;
                cost = 2;
                break done;
              case 30: // BL; with J1 and J2 set it reaches 4 MB, which is more than the flash
                b = halves[(fetch >> 1) + 1];
                if (b >> 11 !== 31) break running;
                if (fetch < FLASH_SIZE) waited = (waited + cache.read(next)) | 0;
                r[Register.LR] = (pc + 4) | 1;
                next = (pc + 4 + ((op << 21) >> 9) + ((b & 0x7ff) << 1)) | 0;
                cost = 3;
                break done;
              default:
                break running;
            }
          }
          // Subtraction comes here as a + ~b + 1. Comparisons write to PC's slot, which is idle.
          r[d] = n = z = (a + b + carry) | 0;
          c = (((a & b) | ((a | b) & ~n)) >> 31) & 1;
          v = (a ^ n) & (b ^ n);
          break done;
        }

        if (a & (ALIGNMENTS >> (access << 1)) & 3) break running;
        let at = (a - RAM + FLASH_SIZE) | 0;
        if ((a - RAM) >>> 0 >= RAM_SIZE) {
          at = (a - FLASH) | 0;
          if (access <= Access.StoreByte || at >>> 0 >= readable) break running;
          if (recent[(a >> 3) & SET_MASK] !== a >> 3) waited = (waited + cache.read(a)) | 0;
        }
        cost = 2;
        switch (access) {
          case Access.StoreWord:
            words[at >> 2] = r[d];
            break;
          case Access.StoreHalf:
            halves[at >> 1] = r[d];
            break;
          case Access.StoreByte:
            bytes[at] = r[d];
            break;
          case Access.LoadSignedByte:
            r[d] = (bytes[at] << 24) >> 24;
            break done;
          case Access.LoadWord:
            r[d] = words[at >> 2];
            break done;
          case Access.LoadHalf:
            r[d] = halves[at >> 1];
            break done;
          case Access.LoadByte:
            r[d] = bytes[at];
            break done;
          default:
            r[d] = (halves[at >> 1] << 16) >> 16;
            break done;
        }
        stored = 1;
      }
      pc = next;
      cycles = (cycles + cost + waited) | 0;
      waited = 0;
    }

    // An instruction that is left to rp2040js has already been fetched.
    cache.owed = waited;
    r[Register.PC] = pc;
    core.N = n < 0;
    core.Z = z === 0;
    core.C = c !== 0;
    core.V = v < 0;
    if (stored) this.stored = true;
    return cycles;
  }
}
