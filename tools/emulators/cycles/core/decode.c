/* SPDX-License-Identifier: Apache-2.0 */

/* The Thumb encodings of the ARMv6-M Architecture Reference Manual, chapter A5. */

#include "armv6m.h"

static struct m0_insn make(enum m0_op op, uint32_t d, uint32_t n, uint32_t m, uint32_t imm)
{
	return (struct m0_insn){op, d, n, m, imm};
}

static struct m0_insn undefined(void)
{
	return make(OP_UNDEFINED, 0, 0, 0, 0);
}

static uint32_t sign_extend(uint32_t x, uint32_t bits)
{
	return m0_asr(x << (32 - bits), 32 - bits);
}

static struct m0_insn multiple(enum m0_op op, uint32_t base, uint32_t list)
{
	return list ? make(op, 0, base, __builtin_popcount(list), list) : undefined();
}

/* ADD, CMP, MOV, BX and BLX with any register. */
static struct m0_insn high_registers(uint32_t h, uint32_t pc)
{
	uint32_t d = (h & 7) | (h >> 4 & 8);
	uint32_t m = h >> 3 & 15;

	switch (h >> 8 & 3) {
	case 0:
		if (d == PC) {
			return m == PC ? undefined() : make(OP_JUMP, 0, 0, m, pc);
		}
		if (m == PC) {
			return d == SP ? undefined() : make(OP_OFFSET, d, d, 0, pc);
		}
		return make(d == SP ? OP_ADD_SP : OP_ADD_HIGH, d, d, m, 0);
	case 1:
		return d == PC || m == PC ? undefined() : make(OP_CMP, 0, d, m, 0);
	case 2:
		if (m == PC) {
			return d == PC || d == SP ? undefined() : make(OP_CONST, d, 0, 0, pc);
		}
		return make(d == PC ? OP_JUMP : d == SP ? OP_SET_SP : OP_MOV, d, 0, m, 0);
	default:
		return m == PC || (h & 7) ? undefined()
					  : make(h & 0x80 ? OP_BLX : OP_BX, 0, 0, m, 0);
	}
}

static struct m0_insn miscellaneous(uint32_t h)
{
	static const uint8_t extend[] = {OP_SXTH, OP_SXTB, OP_UXTH, OP_UXTB};
	static const uint8_t reverse[] = {OP_REV, OP_REV16, OP_UNDEFINED, OP_REVSH};

	switch (h >> 8 & 15) {
	case 0:
		return make(OP_ADJUST_SP, SP, SP, 0, h & 0x80 ? -4 * (h & 0x7F) : 4 * (h & 0x7F));
	case 2:
		return make(extend[h >> 6 & 3], h & 7, 0, h >> 3 & 7, 0);
	case 4:
	case 5:
		return multiple(OP_PUSH, SP, (h & 0xFF) | (h >> 8 & 1) << LR);
	case 10:
		return make(reverse[h >> 6 & 3], h & 7, 0, h >> 3 & 7, 0);
	case 12:
	case 13:
		return multiple(OP_POP, SP, (h & 0xFF) | (h >> 8 & 1) << PC);
	default:
		return h == 0xBF00 ? make(OP_NOP, 0, 0, 0, 0) : undefined();
	}
}

static struct m0_insn conditional(uint32_t h, uint32_t next, uint32_t pc)
{
	uint32_t condition = h >> 8 & 15;

	if (condition < 14) {
		enum m0_op op = condition == 0 ? OP_BEQ : condition == 1 ? OP_BNE : OP_BCOND;

		return make(op, condition, 0, 0, pc + sign_extend(h << 1, 9));
	}
	if ((h == 0xDF01 || h == 0xDF02) && next >> 8 == 0x46) {
		return make(h == 0xDF01 ? OP_DECLASSIFY : OP_DECLASSIFY_VALUE,
			    (next & 7) | (next >> 4 & 8), 0, next >> 3 & 15, 0);
	}
	return undefined();
}

static struct m0_insn branch_with_link(uint32_t h, uint32_t next, uint32_t pc)
{
	uint32_t s = h >> 10 & 1;
	uint32_t i1 = ~(next >> 13 ^ s) & 1;
	uint32_t i2 = ~(next >> 11 ^ s) & 1;
	uint32_t offset = s << 24 | i1 << 23 | i2 << 22 | (h & 0x3FF) << 12 | (next & 0x7FF) << 1;

	return (next & 0xD000) == 0xD000 ? make(OP_BL, 0, 0, 0, pc + sign_extend(offset, 25))
					 : undefined();
}

/* pc is what the instruction reads as PC: its address plus 4. */
static struct m0_insn decode(uint32_t h, uint32_t next, uint32_t pc)
{
	static const uint8_t add_sub[] = {OP_ADD, OP_SUB, OP_ADD_IMM, OP_SUB_IMM};
	static const uint8_t immediate[] = {OP_MOVS_IMM, OP_CMP_IMM, OP_ADD_IMM, OP_SUB_IMM};
	static const uint8_t alu[] = {OP_AND, OP_EOR, OP_LSL, OP_LSR, OP_ASR, OP_ADC,
				      OP_SBC, OP_ROR, OP_TST, OP_NEG, OP_CMP, OP_CMN,
				      OP_ORR, OP_MUL, OP_BIC, OP_MVN};
	static const uint8_t indexed[] = {OP_STR, OP_STRH, OP_STRB, OP_LDRSB,
					  OP_LDR, OP_LDRH, OP_LDRB, OP_LDRSH};
	uint32_t r0 = h & 7;
	uint32_t r3 = h >> 3 & 7;
	uint32_t r6 = h >> 6 & 7;
	uint32_t r8 = h >> 8 & 7;
	uint32_t imm5 = h >> 6 & 31;
	uint32_t imm8 = h & 0xFF;
	bool load = h & 0x800;

	switch (h >> 11) {
	case 0:
		return make(imm5 ? OP_LSL_IMM : OP_MOVS, r0, 0, r3, imm5);
	case 1:
	case 2:
		return make(h >> 11 == 1 ? OP_LSR_IMM : OP_ASR_IMM, r0, 0, r3, imm5 ? imm5 : 32);
	case 3:
		return make(add_sub[h >> 9 & 3], r0, r3, r6, r6);
	case 4:
	case 5:
	case 6:
	case 7:
		return make(immediate[h >> 11 & 3], r8, r8, 0, imm8);
	case 8:
		return h & 0x400 ? high_registers(h, pc) : make(alu[h >> 6 & 15], r0, r0, r3, 0);
	case 9:
		return make(OP_LDR, r8, M0_ZERO, M0_ZERO, (pc & ~3U) + 4 * imm8);
	case 10:
	case 11:
		return make(indexed[h >> 9 & 7], r0, r3, r6, 0);
	case 12:
	case 13:
		return make(load ? OP_LDR : OP_STR, r0, r3, M0_ZERO, 4 * imm5);
	case 14:
	case 15:
		return make(load ? OP_LDRB : OP_STRB, r0, r3, M0_ZERO, imm5);
	case 16:
	case 17:
		return make(load ? OP_LDRH : OP_STRH, r0, r3, M0_ZERO, 2 * imm5);
	case 18:
	case 19:
		return make(load ? OP_LDR : OP_STR, r8, SP, M0_ZERO, 4 * imm8);
	case 20:
		return make(OP_CONST, r8, 0, 0, (pc & ~3U) + 4 * imm8);
	case 21:
		return make(OP_OFFSET, r8, SP, 0, 4 * imm8);
	case 22:
	case 23:
		return miscellaneous(h);
	case 24:
	case 25:
		return multiple(load ? OP_LDM : OP_STM, r8, imm8);
	case 26:
	case 27:
		return conditional(h, next, pc);
	case 28:
		return make(OP_B, 0, 0, 0, pc + sign_extend(h << 1, 12));
	case 30:
		if (h == 0xF3BF && next >= 0x8F40 && next < 0x8F70) {
			return make(OP_BARRIER, 0, 0, 0, 0);
		}
		if (h == 0xF3EF && (next & 0xF0FF) == 0x8000 && (next >> 8 & 15) < SP) {
			return make(OP_READ_FLAGS, next >> 8 & 15, 0, 0, 0);
		}
		return branch_with_link(h, next, pc);
	default:
		return undefined();
	}
}

void m0_decode(struct m0_cpu *cpu, uint32_t len)
{
	const uint8_t *flash = cpu->flash;

	for (uint32_t at = 0; at + 2 <= len; at += 2) {
		uint32_t h = flash[at] | flash[at + 1] << 8;
		uint32_t next = at + 4 <= len ? flash[at + 2] | flash[at + 3] << 8 : 0;

		cpu->code[at / 2] = decode(h, next, M0_FLASH + at + 4);
	}
}
