/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Timings are those of the Cortex-M0+ Technical Reference Manual (DDI 0484C, table 3-1), with no
 * wait states and the one-cycle multiplier. An instruction takes one cycle, except:
 *
 *   load, store                       2        taken branch, BX, BLX, MOV or ADD to PC   2
 *   LDM, STM, PUSH, POP           1 + N        BL, MRS, barriers                         3
 *   POP with PC                   3 + N        (N counts every register, LR and PC too)
 */

#include <stddef.h>
#include <string.h>

#include "armv6m.h"
#include "trace.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "memory is copied as it is");

#define INLINE static inline __attribute__((always_inline))

INLINE uint32_t add(struct m0_flags *f, uint32_t a, uint32_t b, uint32_t carry)
{
	uint64_t sum = (uint64_t)a + b + carry;

	f->nz = (uint32_t)sum;
	f->c = (uint32_t)(sum >> 32);
	f->v = (a ^ f->nz) & (b ^ f->nz);
	return f->nz;
}

INLINE bool holds(const struct m0_flags *f, unsigned int condition)
{
	bool less = (f->nz ^ f->v) >> 31;
	const bool even[] = {f->nz == 0,    f->c,  f->nz >> 31,   f->v >> 31,
			     f->c && f->nz, !less, !less && f->nz};

	return even[condition >> 1] != (condition & 1);
}

INLINE bool in_ram(const struct m0_cpu *cpu, uint32_t address, uint32_t len)
{
	return address >= cpu->r[SP] && address <= M0_RAM + M0_RAM_SIZE - len;
}

/* Loads and stores return false for an address that is unaligned or not theirs to use. */
INLINE bool load(struct m0_cpu *cpu, uint32_t *value, uint32_t address, uint32_t len)
{
	uint32_t loaded = 0;

	if (address % len == 0 && in_ram(cpu, address, len)) {
		memcpy(&loaded, cpu->ram + (address - M0_RAM), len);
	} else if (address % len == 0 && address - M0_FLASH < M0_FLASH_SIZE) {
		memcpy(&loaded, cpu->flash + (address - M0_FLASH), len);
	} else {
		cpu->bad_address = address;
		return false;
	}
	*value = loaded;
	return true;
}

INLINE bool store(struct m0_cpu *cpu, uint32_t value, uint32_t address, uint32_t len)
{
	if (address % len != 0 || !in_ram(cpu, address, len)) {
		cpu->bad_address = address;
		return false;
	}
	memcpy(cpu->ram + (address - M0_RAM), &value, len);
	memset(cpu->written + (address - M0_RAM), 1, len);
	return true;
}

INLINE bool load_list(struct m0_cpu *cpu, uint32_t list, uint32_t address)
{
	for (; list; list &= list - 1, address += 4) {
		if (!load(cpu, &cpu->r[__builtin_ctz(list)], address, 4)) {
			return false;
		}
	}
	return true;
}

INLINE bool store_list(struct m0_cpu *cpu, uint32_t list, uint32_t address)
{
	for (; list; list &= list - 1, address += 4) {
		if (!store(cpu, cpu->r[__builtin_ctz(list)], address, 4)) {
			return false;
		}
	}
	return true;
}

INLINE bool set_sp(struct m0_cpu *cpu, uint32_t sp)
{
	if (sp % 4 != 0 || sp - M0_RAM > M0_RAM_SIZE) {
		cpu->bad_address = sp;
		return false;
	}
	cpu->r[SP] = sp;
	if (sp < cpu->lowest_sp) {
		cpu->lowest_sp = sp;
	}
	return true;
}

#define REQUIRE(condition, why)                                                                    \
	if (__builtin_expect(!(condition), 0)) {                                                   \
		stop = (why);                                                                      \
		goto out;                                                                          \
	}

#define D       r[i->d]
#define N       r[i->n]
#define M       r[i->m]
#define ADDRESS (N + M + i->imm)

#define ACCESS(access, extra_cycles)                                                               \
	REQUIRE(access, M0_BAD_ADDRESS)                                                            \
	cycles += (extra_cycles)

/* Each handler ends in its own indirect jump, which predicts far better than a shared switch. */
#define DISPATCH                                                                                   \
	cycles++;                                                                                  \
	goto *handlers[i->op]
#define NEXT                                                                                       \
	i++;                                                                                       \
	DISPATCH
#define JUMP                                                                                       \
	cycles++;                                                                                  \
	REQUIRE(target % 2 == 1 && target - M0_FLASH < M0_FLASH_SIZE,                              \
		target == M0_EXIT ? M0_RETURNED : M0_BAD_JUMP)                                     \
	REQUIRE(cycles < cpu->cycle_limit, M0_TIMEOUT)                                             \
	i = code + (target - M0_FLASH) / 2;                                                        \
	DISPATCH

/* With no trace, it pauses after one instruction. */
static enum m0_stop run(struct m0_cpu *cpu, struct m0_flags *flags, struct m0_trace *trace)
{
	/* clang-format off */
	static const void *const direct[OP_COUNT] = {
		[OP_UNDEFINED] = &&op_undefined, [OP_NOP] = &&op_nop, [OP_LSL_IMM] = &&op_lsl_imm,
		[OP_LSR_IMM] = &&op_lsr_imm, [OP_ASR_IMM] = &&op_asr_imm, [OP_LSL] = &&op_lsl,
		[OP_LSR] = &&op_lsr, [OP_ASR] = &&op_asr, [OP_ROR] = &&op_ror, [OP_ADD] = &&op_add,
		[OP_SUB] = &&op_sub, [OP_ADD_IMM] = &&op_add_imm, [OP_SUB_IMM] = &&op_sub_imm,
		[OP_ADC] = &&op_adc, [OP_SBC] = &&op_sbc, [OP_NEG] = &&op_neg, [OP_MUL] = &&op_mul,
		[OP_CMP] = &&op_cmp, [OP_CMP_IMM] = &&op_cmp_imm, [OP_CMN] = &&op_cmn,
		[OP_TST] = &&op_tst, [OP_AND] = &&op_and, [OP_EOR] = &&op_eor, [OP_ORR] = &&op_orr,
		[OP_BIC] = &&op_bic, [OP_MVN] = &&op_mvn, [OP_MOVS] = &&op_movs,
		[OP_MOVS_IMM] = &&op_movs_imm, [OP_MOV] = &&op_mov, [OP_CONST] = &&op_const,
		[OP_ADD_HIGH] = &&op_add_high, [OP_OFFSET] = &&op_offset,
		[OP_SET_SP] = &&op_set_sp, [OP_ADD_SP] = &&op_add_sp,
		[OP_ADJUST_SP] = &&op_adjust_sp, [OP_SXTH] = &&op_sxth, [OP_SXTB] = &&op_sxtb,
		[OP_UXTH] = &&op_uxth, [OP_UXTB] = &&op_uxtb, [OP_REV] = &&op_rev,
		[OP_REV16] = &&op_rev16, [OP_REVSH] = &&op_revsh, [OP_LDR] = &&op_ldr,
		[OP_LDRH] = &&op_ldrh, [OP_LDRB] = &&op_ldrb, [OP_LDRSH] = &&op_ldrsh,
		[OP_LDRSB] = &&op_ldrsb, [OP_STR] = &&op_str, [OP_STRH] = &&op_strh,
		[OP_STRB] = &&op_strb, [OP_LDM] = &&op_ldm, [OP_STM] = &&op_stm,
		[OP_PUSH] = &&op_push, [OP_POP] = &&op_pop, [OP_BEQ] = &&op_beq,
		[OP_BNE] = &&op_bne, [OP_BCOND] = &&op_bcond, [OP_B] = &&op_b, [OP_BL] = &&op_bl,
		[OP_BLX] = &&op_blx, [OP_BX] = &&op_bx, [OP_JUMP] = &&op_jump,
		[OP_BARRIER] = &&op_barrier, [OP_READ_FLAGS] = &&op_read_flags,
		[OP_DECLASSIFY] = &&op_declassify, [OP_DECLASSIFY_VALUE] = &&op_declassify_value,
	};
	/* clang-format on */
	static const void *const traced[OP_COUNT] = {[0 ... OP_COUNT - 1] = &&trace};
	static const void *const stepped[OP_COUNT] = {[0 ... OP_COUNT - 1] = &&pause};
	const void *const *handlers = !trace ? stepped : cpu->sites ? traced : direct;
	uint32_t *r = cpu->r;
	const struct m0_insn *const code = cpu->code;
	const struct m0_insn *i = code;
	struct m0_flags f = *flags;
	uint64_t cycles = 0;
	uint32_t target = r[PC] | 1;
	enum m0_stop stop;

	REQUIRE(target - M0_FLASH < M0_FLASH_SIZE, M0_BAD_JUMP)
	i = code + (target - M0_FLASH) / 2;
	cycles++;
	goto *(trace ? handlers : direct)[i->op];
pause:
	cycles--;
	stop = M0_PAUSED;
	goto out;
trace:
	m0_trace(trace, cpu, i, cycles - 1);
	goto *direct[i->op];
op_undefined:
	stop = M0_UNDEFINED;
	goto out;
op_nop:
	NEXT;
op_lsl_imm:
	f.c = M >> (32 - i->imm) & 1;
	f.nz = D = M << i->imm;
	NEXT;
op_lsr_imm:
	f.c = M >> (i->imm - 1) & 1;
	f.nz = D = M >> (i->imm - 1) >> 1;
	NEXT;
op_asr_imm:
	f.c = M >> (i->imm - 1) & 1;
	f.nz = D = m0_asr(M, i->imm);
	NEXT;
op_lsl:
op_lsr:
op_asr:
	f.nz = D = m0_shift(i->op, N, M & 0xFF, &f.c);
	NEXT;
op_ror:
	f.nz = D = m0_shift(OP_ROR, N, M & 0xFF, &f.c);
	NEXT;
op_add:
	D = add(&f, N, M, 0);
	NEXT;
op_sub:
	D = add(&f, N, ~M, 1);
	NEXT;
op_add_imm:
	D = add(&f, N, i->imm, 0);
	NEXT;
op_sub_imm:
	D = add(&f, N, ~i->imm, 1);
	NEXT;
op_adc:
	D = add(&f, N, M, f.c);
	NEXT;
op_sbc:
	D = add(&f, N, ~M, f.c);
	NEXT;
op_neg:
	D = add(&f, 0, ~M, 1);
	NEXT;
op_mul:
	f.nz = D = N * M;
	NEXT;
op_cmp:
	add(&f, N, ~M, 1);
	NEXT;
op_cmp_imm:
	add(&f, N, ~i->imm, 1);
	NEXT;
op_cmn:
	add(&f, N, M, 0);
	NEXT;
op_tst:
	f.nz = N & M;
	NEXT;
op_and:
	f.nz = D = N & M;
	NEXT;
op_eor:
	f.nz = D = N ^ M;
	NEXT;
op_orr:
	f.nz = D = N | M;
	NEXT;
op_bic:
	f.nz = D = N & ~M;
	NEXT;
op_mvn:
	f.nz = D = ~M;
	NEXT;
op_movs:
	f.nz = D = M;
	NEXT;
op_movs_imm:
	f.nz = D = i->imm;
	NEXT;
op_mov:
	D = M;
	NEXT;
op_const:
	D = i->imm;
	NEXT;
op_add_high:
	D = N + M;
	NEXT;
op_offset:
	D = N + i->imm;
	NEXT;
op_set_sp:
	REQUIRE(set_sp(cpu, M), M0_BAD_SP)
	NEXT;
op_add_sp:
	REQUIRE(set_sp(cpu, N + M), M0_BAD_SP)
	NEXT;
op_adjust_sp:
	REQUIRE(set_sp(cpu, N + i->imm), M0_BAD_SP)
	NEXT;
op_sxth:
op_sxtb:
op_uxth:
op_uxtb:
op_rev:
op_rev16:
op_revsh:
	D = m0_rearrange(i->op, M);
	NEXT;
op_ldr:
	ACCESS(load(cpu, &D, ADDRESS, 4), 1);
	NEXT;
op_ldrh:
	ACCESS(load(cpu, &D, ADDRESS, 2), 1);
	NEXT;
op_ldrb:
	ACCESS(load(cpu, &D, ADDRESS, 1), 1);
	NEXT;
op_ldrsh:
	ACCESS(load(cpu, &D, ADDRESS, 2), 1);
	D = m0_rearrange(OP_SXTH, D);
	NEXT;
op_ldrsb:
	ACCESS(load(cpu, &D, ADDRESS, 1), 1);
	D = m0_rearrange(OP_SXTB, D);
	NEXT;
op_str:
	ACCESS(store(cpu, D, ADDRESS, 4), 1);
	NEXT;
op_strh:
	ACCESS(store(cpu, D, ADDRESS, 2), 1);
	NEXT;
op_strb:
	ACCESS(store(cpu, D, ADDRESS, 1), 1);
	NEXT;
op_ldm:
	ACCESS(load_list(cpu, i->imm, N), i->m);
	N += i->imm >> i->n & 1 ? 0 : 4 * i->m;
	NEXT;
op_stm:
	ACCESS(store_list(cpu, i->imm, N), i->m);
	N += 4 * i->m;
	NEXT;
op_push:
	REQUIRE(set_sp(cpu, N - 4 * i->m), M0_BAD_SP)
	ACCESS(store_list(cpu, i->imm, N), i->m);
	NEXT;
op_pop:
	ACCESS(load_list(cpu, i->imm, N), i->m);
	REQUIRE(set_sp(cpu, N + 4 * i->m), M0_BAD_SP)
	if (i->imm >> PC) {
		cycles++;
		target = r[PC];
		JUMP;
	}
	NEXT;
op_beq:
op_bne:
	if ((f.nz == 0) == i->d) {
		NEXT;
	}
	target = i->imm | 1;
	JUMP;
op_bcond:
	if (!holds(&f, i->d)) {
		NEXT;
	}
op_b:
	target = i->imm | 1;
	JUMP;
op_bl:
	cycles++;
	target = i->imm | 1;
	r[LR] = M0_FLASH + 2 * (i - code) + 5;
	JUMP;
op_blx:
	target = M;
	r[LR] = M0_FLASH + 2 * (i - code) + 3;
	JUMP;
op_bx:
	target = M;
	JUMP;
op_jump:
	target = (M + i->imm) | 1;
	JUMP;
op_read_flags:
	D = (f.nz & 1U << 31) | (uint32_t)(f.nz == 0) << 30 | f.c << 29 | f.v >> 31 << 28;
op_barrier:
	cycles += 2;
	i++;
	NEXT;
op_declassify:
op_declassify_value:
	/* The shipped code has no instruction here. */
	cycles--;
	i++;
	NEXT;
out:
	if (stop == M0_BAD_JUMP) {
		cpu->bad_address = target;
	} else if (stop == M0_RETURNED && trace && cpu->sites) {
		m0_trace_end(trace, cycles);
	}
	r[PC] = M0_FLASH + 2 * (i - code);
	cpu->cycles = cycles;
	*flags = f;
	return stop;
}

enum m0_stop m0_run(struct m0_cpu *cpu)
{
	cpu->lowest_sp = cpu->r[SP];
	return run(cpu, &(struct m0_flags){1, 0, 0}, &(struct m0_trace){0});
}

enum m0_stop m0_step(struct m0_cpu *cpu, struct m0_flags *flags)
{
	return run(cpu, flags, NULL);
}
