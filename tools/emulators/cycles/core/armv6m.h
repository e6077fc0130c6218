/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file An ARMv6-M interpreter that counts Cortex-M0+ cycles, for one function call at a time.
 *
 * It has no exceptions or system registers, and no peripherals but pair.c's. Code runs from flash
 * alone. The stack is the lowest part of RAM, so one comparison catches both a wild address and an
 * access below SP, which an interrupt would spoil on a real core.
 */

#ifndef CYCLES_ARMV6M_H_
#define CYCLES_ARMV6M_H_

#include <stdbool.h>
#include <stdint.h>

#define M0_FLASH      0x10000000U
#define M0_FLASH_SIZE 0x80000U
#define M0_RAM        0x20000000U
#define M0_RAM_SIZE   0x100000U
/** The return address that ends a run. */
#define M0_EXIT       0x1FFFFFFFU

enum {
	SP = 13,
	LR = 14,
	PC = 15
};

/* clang-format off */
enum m0_op {
	OP_UNDEFINED, OP_NOP,
	OP_LSL_IMM, OP_LSR_IMM, OP_ASR_IMM, OP_LSL, OP_LSR, OP_ASR, OP_ROR,
	OP_ADD, OP_SUB, OP_ADD_IMM, OP_SUB_IMM, OP_ADC, OP_SBC, OP_NEG, OP_MUL,
	OP_CMP, OP_CMP_IMM, OP_CMN, OP_TST,
	OP_AND, OP_EOR, OP_ORR, OP_BIC, OP_MVN, OP_MOVS, OP_MOVS_IMM,
	/* These leave the flags alone. OP_CONST stands for ADR and for MOV Rd, PC. */
	OP_MOV, OP_CONST, OP_ADD_HIGH, OP_OFFSET, OP_SET_SP, OP_ADD_SP, OP_ADJUST_SP,
	OP_SXTH, OP_SXTB, OP_UXTH, OP_UXTB, OP_REV, OP_REV16, OP_REVSH,
	/* The address is Rn + Rm + imm; forms without Rn or Rm name M0_ZERO. */
	OP_LDR, OP_LDRH, OP_LDRB, OP_LDRSH, OP_LDRSB, OP_STR, OP_STRH, OP_STRB,
	/* imm is the register list, and m its length. */
	OP_LDM, OP_STM, OP_PUSH, OP_POP,
	OP_B, OP_BEQ, OP_BNE, OP_BCOND, OP_BL, OP_BX, OP_BLX, OP_JUMP,
	/* DSB, DMB or ISB, and MRS from APSR. */
	OP_BARRIER, OP_READ_FLAGS,
	/* The two marks of modules/pqcrypto/src/declassify.h. */
	OP_DECLASSIFY, OP_DECLASSIFY_VALUE,
	OP_COUNT,
};
/* clang-format on */

/** A register after the real ones that always holds zero. */
#define M0_ZERO 16

/** A decoded instruction. Addresses relative to PC are already absolute. */
struct m0_insn {
	uint8_t op;
	uint8_t d;
	uint8_t n;
	uint8_t m;
	uint32_t imm;
};

enum m0_stop {
	M0_RETURNED,
	M0_UNDEFINED,
	M0_BAD_ADDRESS,
	M0_BAD_JUMP,
	M0_BAD_SP,
	M0_TIMEOUT,
	M0_PAUSED,
};

enum m0_leak {
	M0_LEAK_BRANCH = 1,
	M0_LEAK_ADDRESS = 2,
};

/** What the profile keeps for each halfword of flash. */
struct m0_site {
	uint64_t runs;
	uint64_t cycles;
	/* For a function's first instruction: its calls, and their cycles with all callees. */
	uint64_t calls;
	uint64_t inclusive;
	uint64_t leaks;
};

/** The machine. machine.py has its twin, and owns the memory. */
struct m0_cpu {
	uint32_t r[17];
	/* For each bit of r, flags and ram, whether it depends on a secret. */
	uint32_t secret_r[17];
	uint32_t secret_nz;
	uint32_t secret_c;
	uint32_t secret_v;
	uint32_t lowest_sp;
	uint32_t bad_address;
	uint32_t taint;
	uint64_t cycles;
	uint64_t cycle_limit;
	const uint8_t *flash;
	struct m0_insn *code;
	uint8_t *ram;
	uint8_t *written;
	uint8_t *secret_ram;
	/* NULL for a fast run, with neither profile nor taint. */
	struct m0_site *sites;
};

/** Fills cpu->code, which has M0_FLASH_SIZE / 2 + 2 zeroed entries, from @p len bytes of flash. */
void m0_decode(struct m0_cpu *cpu, uint32_t len);

/** Runs from r[PC] until a return to M0_EXIT. After a fault, r[PC] is the instruction at fault. */
enum m0_stop m0_run(struct m0_cpu *cpu);

/** N and Z are those of the value nz. V is the top bit of v. */
struct m0_flags {
	uint32_t nz;
	uint32_t c;
	uint32_t v;
};

/** Runs one instruction, with no profile or taint. M0_PAUSED: the next may follow. */
enum m0_stop m0_step(struct m0_cpu *cpu, struct m0_flags *flags);

/** Two cores on one memory. pair.py has its twin. */
struct m0_pair {
	struct m0_cpu *cpus[2];
	/* A fault to test with: from this cycle on, core 1 does nothing. */
	uint64_t silent_after;
	/* The cycles that both lost in waiting for a bank, and those in which both were awake. */
	uint64_t waits;
	uint64_t together;
	/* Likewise: cycles to add to each instruction of each core. */
	uint32_t delays[2];
	/* The core that ran last, which after a fault is the one at fault. */
	uint32_t last;
	uint32_t left_running;
};

/** As m0_run() on core 0, with core 1 fresh from a reset. The profile has only `runs`. */
enum m0_stop m0_run_pair(struct m0_pair *pair);

/* The data paths that values and their secrecy masks share. Shift counts are 0 to 255. */

static inline uint32_t m0_lsl(uint32_t x, uint32_t count)
{
	return count < 32 ? x << count : 0;
}

static inline uint32_t m0_lsr(uint32_t x, uint32_t count)
{
	return count < 32 ? x >> count : 0;
}

static inline uint32_t m0_asr(uint32_t x, uint32_t count)
{
	return (uint32_t)((int32_t)x >> (count < 32 ? count : 31));
}

static inline uint32_t m0_ror(uint32_t x, uint32_t count)
{
	return x >> (count & 31) | x << (-count & 31);
}

/** Shifts by a register, and updates @p carry unless the count is zero. */
static inline uint32_t m0_shift(enum m0_op op, uint32_t x, uint32_t count, uint32_t *carry)
{
	if (count == 0) {
		return x;
	}
	switch (op) {
	case OP_LSL:
		*carry = m0_lsl(x, count - 1) >> 31;
		return m0_lsl(x, count);
	case OP_LSR:
		*carry = m0_lsr(x, count - 1) & 1;
		return m0_lsr(x, count);
	case OP_ASR:
		*carry = m0_asr(x, count - 1) & 1;
		return m0_asr(x, count);
	default:
		*carry = m0_ror(x, count) >> 31;
		return m0_ror(x, count);
	}
}

/** The extensions and byte reversals. */
static inline uint32_t m0_rearrange(enum m0_op op, uint32_t x)
{
	switch (op) {
	case OP_SXTH:
		return m0_asr(x << 16, 16);
	case OP_SXTB:
		return m0_asr(x << 24, 24);
	case OP_UXTH:
		return x & 0xFFFF;
	case OP_UXTB:
		return x & 0xFF;
	case OP_REV:
		return __builtin_bswap32(x);
	case OP_REV16:
		return m0_ror(__builtin_bswap32(x), 16);
	default:
		return m0_asr(__builtin_bswap32(x), 16);
	}
}

#endif /* CYCLES_ARMV6M_H_ */
