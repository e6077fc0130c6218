/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Tracks, bit by bit, what depends on a secret. A rule may call a public bit secret, and never
 * the reverse. Rules look at the values of public bits only, so a run without a leak stands for
 * every secret that gives the same declassified values.
 */

#include <stddef.h>
#include <string.h>

#include "trace.h"

/* Carries move upwards only: every bit from the lowest secret one is secret. */
static uint32_t upwards(uint32_t mask)
{
	return mask | -mask;
}

static uint32_t logical(struct m0_cpu *cpu, uint32_t mask)
{
	cpu->secret_nz = mask;
	return mask;
}

static uint32_t arithmetic(struct m0_cpu *cpu, uint32_t mask)
{
	cpu->secret_nz = mask;
	cpu->secret_c = cpu->secret_v = mask != 0;
	return upwards(mask);
}

/* A public zero on either side makes a bit of a AND b public. */
static uint32_t conjunction(uint32_t a, uint32_t secret_a, uint32_t b, uint32_t secret_b)
{
	return (secret_a | secret_b) & (a | secret_a) & (b | secret_b);
}

/* Outside RAM there is nothing secret to read, and a store is about to fault. */
static bool in_ram(uint32_t address, uint32_t len)
{
	return len <= M0_RAM_SIZE && address - M0_RAM <= M0_RAM_SIZE - len;
}

static uint32_t load(const struct m0_cpu *cpu, uint32_t address, uint32_t len)
{
	uint32_t mask = 0;

	if (in_ram(address, len)) {
		memcpy(&mask, cpu->secret_ram + (address - M0_RAM), len);
	}
	return mask;
}

static void store(struct m0_cpu *cpu, uint32_t mask, uint32_t address, uint32_t len)
{
	if (in_ram(address, len)) {
		memcpy(cpu->secret_ram + (address - M0_RAM), &mask, len);
	}
}

static unsigned int single(struct m0_cpu *cpu, const struct m0_insn *i)
{
	uint32_t *s = cpu->secret_r;
	uint32_t address = cpu->r[i->n] + cpu->r[i->m] + i->imm;
	uint32_t chosen = s[i->n] | s[i->m] ? UINT32_MAX : 0;

	switch (i->op) {
	case OP_LDR:
		s[i->d] = chosen | load(cpu, address, 4);
		break;
	case OP_LDRH:
		s[i->d] = chosen | load(cpu, address, 2);
		break;
	case OP_LDRB:
		s[i->d] = chosen | load(cpu, address, 1);
		break;
	case OP_LDRSH:
		s[i->d] = chosen | m0_rearrange(OP_SXTH, load(cpu, address, 2));
		break;
	case OP_LDRSB:
		s[i->d] = chosen | m0_rearrange(OP_SXTB, load(cpu, address, 1));
		break;
	case OP_STR:
		store(cpu, s[i->d], address, 4);
		break;
	case OP_STRH:
		store(cpu, s[i->d], address, 2);
		break;
	default:
		store(cpu, s[i->d], address, 1);
	}
	return chosen ? M0_LEAK_ADDRESS : 0;
}

static unsigned int multiple(struct m0_cpu *cpu, const struct m0_insn *i)
{
	uint32_t *s = cpu->secret_r;
	uint32_t address = cpu->r[i->n] - (i->op == OP_PUSH ? 4 * i->m : 0);
	unsigned int leaks = s[i->n] ? M0_LEAK_ADDRESS : 0;

	for (uint32_t list = i->imm; list; list &= list - 1, address += 4) {
		if (i->op == OP_LDM || i->op == OP_POP) {
			s[__builtin_ctz(list)] = load(cpu, address, 4);
		} else {
			store(cpu, s[__builtin_ctz(list)], address, 4);
		}
	}
	return leaks | (i->imm >> PC && s[PC] ? M0_LEAK_BRANCH : 0);
}

static bool secret_condition(const struct m0_cpu *cpu, unsigned int condition)
{
	bool nz = cpu->secret_nz;
	bool c = cpu->secret_c;
	bool v = cpu->secret_v;
	const bool secret[] = {nz, c, nz, v, c || nz, nz || v, nz || v};

	return secret[condition >> 1];
}

unsigned int m0_taint(struct m0_cpu *cpu, const struct m0_insn *i)
{
	uint32_t *s = cpu->secret_r;
	uint32_t n = cpu->r[i->n];
	uint32_t m = cpu->r[i->m];
	uint32_t sn = s[i->n];
	uint32_t sm = s[i->m];
	/* x - x and x ^ x do not depend on x. */
	uint32_t difference = i->n == i->m ? 0 : sn | sm;

	switch ((enum m0_op)i->op) {
	case OP_LSL_IMM:
	case OP_LSR_IMM:
	case OP_ASR_IMM:
		s[i->d] = logical(
			cpu, m0_shift(i->op - OP_LSL_IMM + OP_LSL, sm, i->imm, &cpu->secret_c));
		break;
	case OP_LSL:
	case OP_LSR:
	case OP_ASR:
	case OP_ROR:
		if (sm & 0xFF) {
			cpu->secret_c = 1;
			s[i->d] = logical(cpu, UINT32_MAX);
		} else {
			s[i->d] = logical(cpu, m0_shift(i->op, sn, m & 0xFF, &cpu->secret_c));
		}
		break;
	case OP_ADD:
		s[i->d] = arithmetic(cpu, sn | sm);
		break;
	case OP_SUB:
		s[i->d] = arithmetic(cpu, difference);
		break;
	case OP_ADD_IMM:
	case OP_SUB_IMM:
		s[i->d] = arithmetic(cpu, sn);
		break;
	case OP_ADC:
		s[i->d] = arithmetic(cpu, sn | sm | cpu->secret_c);
		break;
	case OP_SBC:
		s[i->d] = arithmetic(cpu, difference | cpu->secret_c);
		break;
	case OP_NEG:
		s[i->d] = arithmetic(cpu, sm);
		break;
	case OP_MUL:
		s[i->d] = logical(cpu, upwards(sn | sm));
		break;
	case OP_CMP:
	case OP_CMN:
		arithmetic(cpu, sn | sm);
		break;
	case OP_CMP_IMM:
		arithmetic(cpu, sn);
		break;
	case OP_TST:
		logical(cpu, conjunction(n, sn, m, sm));
		break;
	case OP_AND:
		s[i->d] = logical(cpu, conjunction(n, sn, m, sm));
		break;
	case OP_BIC:
		s[i->d] = logical(cpu, conjunction(n, sn, ~m, sm));
		break;
	case OP_ORR:
		s[i->d] = logical(cpu, conjunction(~n, sn, ~m, sm));
		break;
	case OP_EOR:
		s[i->d] = logical(cpu, difference);
		break;
	case OP_MVN:
	case OP_MOVS:
		s[i->d] = logical(cpu, sm);
		break;
	case OP_MOVS_IMM:
		s[i->d] = logical(cpu, 0);
		break;
	case OP_MOV:
	case OP_SET_SP:
		s[i->d] = sm;
		break;
	case OP_CONST:
	case OP_DECLASSIFY_VALUE:
		s[i->d] = 0;
		break;
	case OP_ADD_HIGH:
	case OP_ADD_SP:
		s[i->d] = upwards(sn | sm);
		break;
	case OP_OFFSET:
	case OP_ADJUST_SP:
		s[i->d] = upwards(sn);
		break;
	case OP_SXTH:
	case OP_SXTB:
	case OP_UXTH:
	case OP_UXTB:
	case OP_REV:
	case OP_REV16:
	case OP_REVSH:
		s[i->d] = m0_rearrange(i->op, sm);
		break;
	case OP_LDR:
	case OP_LDRH:
	case OP_LDRB:
	case OP_LDRSH:
	case OP_LDRSB:
	case OP_STR:
	case OP_STRH:
	case OP_STRB:
		return single(cpu, i);
	case OP_LDM:
	case OP_STM:
	case OP_PUSH:
	case OP_POP:
		return multiple(cpu, i);
	case OP_BEQ:
	case OP_BNE:
	case OP_BCOND:
		return secret_condition(cpu, i->d) ? M0_LEAK_BRANCH : 0;
	case OP_BL:
		s[LR] = 0;
		break;
	case OP_BLX:
		s[LR] = 0;
		__attribute__((fallthrough));
	case OP_BX:
	case OP_JUMP:
		return sm ? M0_LEAK_BRANCH : 0;
	case OP_DECLASSIFY:
		if (in_ram(cpu->r[i->d], m)) {
			memset(cpu->secret_ram + (cpu->r[i->d] - M0_RAM), 0, m);
		}
		return s[i->d] | sm ? M0_LEAK_ADDRESS : 0;
	case OP_READ_FLAGS:
		s[i->d] = cpu->secret_nz | cpu->secret_c | cpu->secret_v ? 0xF0000000 : 0;
		break;
	case OP_BARRIER:
	case OP_COUNT:
	case OP_UNDEFINED:
	case OP_NOP:
	case OP_B:
		break;
	}
	return 0;
}
