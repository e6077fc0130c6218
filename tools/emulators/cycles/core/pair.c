/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The RP2040's two cores, an instruction at a time: whichever is behind goes next. Sections are
 * those of its datasheet. docs/results/cycles.md says what is modelled and what is assumed.
 */

#include <stddef.h>

#include "trace.h"

#define FIFO_ST        0xd0000050U
#define FIFO_WR        0xd0000054U
#define FIFO_RD        0xd0000058U
#define FRCE_OFF       0x40010004U
#define FRCE_OFF_SET   0x40012004U
#define FRCE_OFF_CLEAR 0x40013004U
#define MPU_CTRL       0xe000ed94U
#define MPU_RASR       0xe000eda0U
#define PERIPHERALS    0x40000000U
#define PROC1          (1U << 16)

#define WFE 0xbf20
#define SEV 0xbf40

#define FIFO_DEPTH       8
/* Assumed: what the boot ROM takes to start, and to answer a word. */
#define ROM_START_CYCLES 200
#define ROM_WORD_CYCLES  30
/* Section 2.1.4.1: a read through the APB bridge takes three cycles, and a write four. */
#define APB_CYCLES       4
/* More than any instruction's cycles, waits included. */
#define HORIZON          64

enum state {
	RUNNING,
	HELD,
	STARTING,
	IN_ROM,
	SILENT,
};

struct core {
	struct m0_cpu *cpu;
	struct m0_flags flags;
	uint64_t time;
	bool asleep;
	bool event;
	/* The words that it has yet to read. */
	uint32_t fifo[FIFO_DEPTH];
	unsigned int words;
	/* The word of code that it fetched last. */
	uint32_t fetched;
	/* For each cycle near the present, that cycle times 4 plus the bank that the core uses. */
	uint64_t booked[HORIZON];
};

struct chip {
	struct m0_pair *pair;
	struct core cores[2];
	enum state state;
	/* The launch's words after the zeroes: 1, the vector table, the stack and the entry. */
	uint32_t launch[4];
	int launched;
};

static void push(struct core *to, uint32_t word)
{
	if (to->words < FIFO_DEPTH) {
		to->fifo[to->words++] = word;
	}
}

static uint32_t pop(struct core *from)
{
	const uint32_t word = from->words > 0 ? from->fifo[0] : 0;

	for (unsigned int i = 1; i < from->words; i++) {
		from->fifo[i - 1] = from->fifo[i];
	}
	from->words -= from->words > 0;
	return word;
}

static void wake(struct core *core, uint64_t now)
{
	core->event = !core->asleep;
	core->asleep = false;
	core->time = core->time < now ? now : core->time;
}

static void wait_for_event(struct core *core)
{
	core->asleep = !core->event;
	core->event = false;
}

/* Section 2.8.2. A zero starts the sequence again, and is the only way to start it. */
static void run_rom(struct chip *chip)
{
	struct core *one = &chip->cores[1];
	uint32_t word = 0;

	if (chip->state == IN_ROM && one->words == 0) {
		wait_for_event(one);
		return;
	}
	if (chip->state == STARTING) {
		one->words = 0;
		chip->state = IN_ROM;
	} else {
		word = pop(one);
	}
	if (word == 0) {
		chip->launched = 0;
	} else if (chip->launched > 0 || (chip->launched == 0 && word == 1)) {
		chip->launch[chip->launched++] = word;
	} else {
		chip->launched = -1;
		word = 0;
	}
	one->time += ROM_WORD_CYCLES;
	push(&chip->cores[0], word);
	wake(&chip->cores[0], one->time);
	if (chip->launched == 4) {
		one->cpu->lowest_sp = one->cpu->r[SP] = chip->launch[2];
		one->cpu->r[PC] = chip->launch[3];
		chip->state = RUNNING;
	}
}

static bool use_register(struct chip *chip, int number, uint32_t address, bool store,
			 uint32_t *value)
{
	struct core *core = &chip->cores[number];
	struct core *other = &chip->cores[1 - number];

	core->time += address >> 28 == PERIPHERALS >> 28 ? APB_CYCLES : 0;
	if (!store && address == FIFO_ST) {
		*value = (core->words > 0) | (other->words < FIFO_DEPTH) << 1;
	} else if (!store && address == FIFO_RD) {
		*value = pop(core);
	} else if (store && address == FIFO_WR) {
		push(other, *value);
	} else if (!store && address == FRCE_OFF) {
		*value = chip->state == HELD ? PROC1 : 0;
	} else if (store && address == FRCE_OFF_SET && *value == PROC1 && number == 0) {
		chip->state = HELD;
	} else if (store && address == FRCE_OFF_CLEAR && *value == PROC1 && chip->state == HELD) {
		chip->state = STARTING;
		wake(other, core->time + ROM_START_CYCLES);
	} else {
		/* Code and constants have the flash's addresses here, so the MPU must do nothing.
		 */
		return store && address >= MPU_CTRL && address <= MPU_RASR;
	}
	return true;
}

/* Section 2.6.2: words go round four banks, and a bank serves one core in a cycle. */
static void use_bank(struct chip *chip, int number, uint32_t address)
{
	struct core *core = &chip->cores[number];
	const uint64_t *taken = chip->cores[1 - number].booked;
	const uint32_t bank = address / 4 % 4;

	for (; taken[core->time % HORIZON] == 4 * core->time + bank; core->time++) {
		chip->pair->waits++;
	}
	core->booked[core->time % HORIZON] = 4 * core->time + bank;
}

/* WFE and SEV, which a lone core does not run. */
static bool run_hint(struct chip *chip, int number)
{
	struct core *core = &chip->cores[number];
	const uint8_t *code = core->cpu->flash + ((core->cpu->r[PC] & ~1U) - M0_FLASH);
	const unsigned int half = code[0] | code[1] << 8;

	if (half == WFE) {
		wait_for_event(core);
	} else if (half == SEV) {
		wake(&chip->cores[1 - number], core->time);
	} else {
		return false;
	}
	core->time += 2;
	core->cpu->r[PC] += 2;
	return true;
}

static enum m0_stop step(struct chip *chip, int number)
{
	struct core *core = &chip->cores[number];
	struct m0_cpu *cpu = core->cpu;
	const uint32_t pc = cpu->r[PC] & ~1U;

	if (pc - M0_FLASH >= M0_FLASH_SIZE) {
		cpu->bad_address = pc;
		return M0_BAD_JUMP;
	}

	const struct m0_insn *i = &cpu->code[(pc - M0_FLASH) / 2];
	const bool single = i->op >= OP_LDR && i->op <= OP_STRB;
	const unsigned int words = i->op >= OP_LDM && i->op <= OP_POP ? i->m : single;
	uint32_t address = single ? cpu->r[i->n] + cpu->r[i->m] + i->imm : cpu->r[i->n];

	if (cpu->sites != NULL) {
		struct m0_site *site = &cpu->sites[i - cpu->code];

		site->runs++;
		site->leaks |= cpu->taint ? m0_taint(cpu, i) : 0;
	}
	if (i->op == OP_UNDEFINED) {
		return run_hint(chip, number) ? M0_PAUSED : M0_UNDEFINED;
	}
	/* A fetch brings a word, which is two instructions. */
	if (core->fetched != pc / 4) {
		core->fetched = pc / 4;
		use_bank(chip, number, pc + 4);
	}
	if ((i->op == OP_LDR || i->op == OP_STR) && address >= PERIPHERALS) {
		core->time += 2;
		cpu->bad_address = address;
		if (!use_register(chip, number, address, i->op == OP_STR, &cpu->r[i->d])) {
			return M0_BAD_ADDRESS;
		}
		cpu->r[PC] = pc + 2;
		return M0_PAUSED;
	}
	address -= i->op == OP_PUSH ? 4 * words : 0;
	for (unsigned int n = 0; n < words; n++) {
		core->time++;
		use_bank(chip, number, address + 4 * n);
	}

	const enum m0_stop stop = m0_step(cpu, &core->flags);

	core->time += cpu->cycles - words + chip->pair->delays[number];
	return stop;
}

enum m0_stop m0_run_pair(struct m0_pair *pair)
{
	struct chip chip = {
		.pair = pair,
		.cores = {{.cpu = pair->cpus[0], .flags = {1, 0, 0}},
			  {.cpu = pair->cpus[1], .flags = {1, 0, 0}}},
		.state = STARTING,
	};
	struct core *zero = &chip.cores[0];
	struct core *one = &chip.cores[1];
	enum m0_stop stop = M0_PAUSED;

	pair->waits = pair->together = 0;
	zero->cpu->lowest_sp = zero->cpu->r[SP];
	while (stop == M0_PAUSED && zero->time < zero->cpu->cycle_limit) {
		if (one->time >= pair->silent_after && chip.state != HELD) {
			chip.state = SILENT;
		}

		const bool still = one->asleep || chip.state == HELD || chip.state == SILENT;
		const uint64_t before = zero->time;

		if (zero->asleep && still) {
			/* As a timer would. */
			wake(zero, one->time);
		}
		pair->last = !still && (zero->asleep || one->time < zero->time);
		if (pair->last == 1 && chip.state != RUNNING) {
			run_rom(&chip);
		} else {
			stop = step(&chip, (int)pair->last);
		}
		pair->together += pair->last == 0 && !still ? zero->time - before : 0;
	}
	zero->cpu->cycles = zero->time;
	pair->left_running = chip.state == RUNNING;
	if (stop == M0_RETURNED && pair->last == 1) {
		one->cpu->bad_address = M0_EXIT;
		return M0_BAD_JUMP;
	}
	return stop == M0_PAUSED ? M0_TIMEOUT : stop;
}
