/* SPDX-License-Identifier: Apache-2.0 */

/* Sections are those of the RP2040's datasheet. */

#include "core1.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Section 2.3.1.4. Each core writes to the other's FIFO, and reads its own. */
#define FIFO_ST  REGISTER(0xd0000050)
#define FIFO_WR  REGISTER(0xd0000054)
#define FIFO_RD  REGISTER(0xd0000058)
#define HAS_WORD 1U
#define HAS_ROOM 2U

/* Section 2.13.5, and the aliases of section 2.1.2. */
#define FRCE_OFF       REGISTER(0x40010004)
#define FRCE_OFF_SET   REGISTER(0x40012004)
#define FRCE_OFF_CLEAR REGISTER(0x40013004)
#define PROC1          (1U << 16)

/* Section 2.4.8. Region 0 is the flash and its controller: 2^28 bytes, with no access. */
#define MPU_CTRL        REGISTER(0xe000ed94)
#define MPU_RBAR        REGISTER(0xe000ed9c)
#define MPU_RASR        REGISTER(0xe000eda0)
#define REGION_0_FLASH  0x10000010U
#define FORBIDDEN       (1U << 28 | 27U << 1 | 1U)
#define ON_WITH_DEFAULT 5U

/* The boot ROM answers in microseconds. This many polls take milliseconds. */
#define POLLS 50000U

/* The boot ROM writes only 0 unasked. */
#define DONE 1U

static __attribute__((noreturn)) void park(void)
{
	for (;;) {
		__asm__ volatile("wfe");
	}
}

/* No interrupt is enabled, so the table ends with the NMI and the HardFault. */
static void (*vectors[4])(void) __attribute__((aligned(256))) = {[2] = park, [3] = park};

static void send(uint32_t word)
{
	__asm__ volatile("dmb" : : : "memory");
	FIFO_WR = word;
	__asm__ volatile("sev");
}

static __attribute__((noreturn)) void help(void)
{
	MPU_RBAR = REGION_0_FLASH;
	MPU_RASR = FORBIDDEN;
	MPU_CTRL = ON_WITH_DEFAULT;
	__asm__ volatile("dsb\n\tisb" : : : "memory");
	while ((FIFO_ST & HAS_WORD) == 0) {
		__asm__ volatile("wfe");
	}
	pqc_mldsa_help((struct pqc_mldsa_race *)FIFO_RD);
	send(DONE);
	park();
}

static bool await(uint32_t status, uint32_t *polls)
{
	while ((FIFO_ST & status) == 0 && *polls > 0) {
		--*polls;
	}
	return *polls > 0 && --*polls > 0;
}

/* Section 2.8.2: the boot ROM echoes each word, and any other answer means starting again. */
bool pqmqtt_core1_start(struct pqc_mldsa_race *race, void *stack_top)
{
	const uint32_t words[] = {0, 0, 1, (uint32_t)vectors, (uint32_t)stack_top, (uint32_t)help};
	uint32_t polls = POLLS;

	for (size_t sent = 0; sent < sizeof(words) / sizeof(words[0]);) {
		if (words[sent] == 0) {
			(void)pqmqtt_core1_has_answered();
		}
		if (!await(HAS_ROOM, &polls)) {
			return false;
		}
		send(words[sent]);
		if (!await(HAS_WORD, &polls)) {
			return false;
		}
		sent = FIFO_RD == words[sent] ? sent + 1 : 0;
	}
	send((uint32_t)race);
	return true;
}

bool pqmqtt_core1_has_answered(void)
{
	bool done = false;

	while ((FIFO_ST & HAS_WORD) != 0) {
		done |= FIFO_RD == DONE;
	}
	__asm__ volatile("dmb" : : : "memory");
	return done;
}

void pqmqtt_core1_reset(void)
{
	FRCE_OFF_SET = PROC1;
	/* The read waits until the write has taken effect. */
	(void)FRCE_OFF;
	FRCE_OFF_CLEAR = PROC1;
}
