/* SPDX-License-Identifier: Apache-2.0 */

/* Runs one function on simavr's core, with no peripherals, for simulator.py. */

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <sim_avr.h>
#include <sim_core.h>

/* simulator.py has the same layout. */
struct run {
	/* In. Addresses of code count bytes. */
	uint32_t entry;
	uint32_t exit;
	uint64_t max_cycles;
	/* If not NULL, it receives program counter << 16 | address, for up to trace_room steps. */
	uint64_t *trace;
	uint64_t trace_room;
	/* Out. */
	uint64_t cycles;
	uint64_t steps;
	uint32_t lowest_sp;
	uint32_t pc;
};

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments)
{
	(void)avr, (void)level, (void)format, (void)arguments;
}

avr_t *core_open(const char *mcu, uint16_t ram_end, const uint8_t *flash, uint32_t flash_len)
{
	avr_global_logger_set(quiet);

	avr_t *avr = avr_make_mcu_by_name(mcu);

	if (avr == NULL) {
		return NULL;
	}
	avr->ramend = ram_end;
	if (flash_len > avr->flashend || avr_init(avr) != 0) {
		free(avr);
		return NULL;
	}
	memcpy(avr->flash, flash, flash_len);
	return avr;
}

void core_close(avr_t *avr)
{
	avr_terminate(avr);
	free(avr);
}

uint8_t *core_data(avr_t *avr)
{
	return avr->data;
}

static uint16_t pair(const avr_t *avr, unsigned int low)
{
	return (uint16_t)(avr->data[low] | avr->data[low + 1] << 8);
}

/* The pointer through which an instruction reaches RAM or flash, or 0. */
static uint16_t pointer_of(const avr_t *avr, unsigned int opcode)
{
	/* By the low four bits of LD, ST, LPM and ELPM. The others are LDS, STS, PUSH and POP. */
	static const uint8_t registers[16] = {0, R_ZL, R_ZL, 0, R_ZL, R_ZL, R_ZL, R_ZL,
					      0, R_YL, R_YL, 0, R_XL, R_XL, R_XL, 0};

	if ((opcode & 0xd000) == 0x8000) {
		return pair(avr, opcode & 8 ? R_YL : R_ZL);
	}
	if ((opcode & 0xfc00) == 0x9000 && registers[opcode & 15] != 0) {
		return pair(avr, registers[opcode & 15]);
	}
	/* LPM and ELPM without operands. */
	return (opcode & 0xffef) == 0x95c8 ? pair(avr, R_ZL) : 0;
}

/* Returns whether the function returned. The caller has set the registers and the stack. */
bool core_run(avr_t *avr, struct run *run)
{
	/* Between the writes of its two halves, the stack pointer means nothing. */
	bool half_written = false;

	avr->state = cpu_Running;
	avr->cycle = 0;
	avr->pc = run->entry;
	run->steps = 0;
	run->lowest_sp = pair(avr, R_SPL);
	while (avr->pc != run->exit && avr->pc < avr->flashend && avr->state == cpu_Running &&
	       avr->cycle < run->max_cycles) {
		const unsigned int opcode = avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8;

		if (run->steps < run->trace_room) {
			run->trace[run->steps] = (uint64_t)avr->pc << 16 | pointer_of(avr, opcode);
		}
		run->steps++;
		avr->run_cycle_count = 0;
		avr->pc = avr_run_one(avr);
		/* OUT to SPL or SPH. */
		half_written ^= (opcode & 0xfe0f) == 0xbe0d || (opcode & 0xfe0f) == 0xbe0e;
		if (!half_written && pair(avr, R_SPL) < run->lowest_sp) {
			run->lowest_sp = pair(avr, R_SPL);
		}
	}
	run->cycles = avr->cycle;
	run->pc = avr->pc;
	return avr->pc == run->exit;
}
