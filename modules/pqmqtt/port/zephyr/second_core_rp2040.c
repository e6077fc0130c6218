/* SPDX-License-Identifier: Apache-2.0 */

/** @file Lends the RP2040's core 1 to the crypto thread, which sleeps while it waits for it. */

#include "../rp2040/core1.h"
#include "port.h"

#include <cmsis_core.h>
#include <hardware/regs/intctrl.h>
#include <zephyr/init.h>
#include <zephyr/irq.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

/* Core 1 is never interrupted, so it is at most an attempt behind: 20 ms for ML-DSA-87. */
#define ANSWER_TIMEOUT K_MSEC(250)
#define RETRY_AFTER    K_SECONDS(60)

/* As docs/design/cryptography.md has it, with room for a fault's frame. */
static uint8_t stack[PQC_MLDSA_BY_SET(LARGEST_MLDSA, 8, 10, 12) * 1024 + 256] __aligned(8);

static K_SEM_DEFINE(spoken, 0, 1);
static k_timepoint_t retry_at;
static uint32_t failures;

static bool fail(void)
{
	pqmqtt_core1_reset();
	pqc_wipe(stack, sizeof(stack));
	retry_at = sys_timepoint_calc(RETRY_AFTER);
	if (failures++ == 0) {
		LOG_WRN("core 1 does not answer, so core 0 signs alone: detach any debugger");
	}
	return false;
}

static bool start(void *context, struct pqc_mldsa_race *race)
{
	return sys_timepoint_expired(retry_at) &&
	       (pqmqtt_core1_start(race, &stack[sizeof(stack)]) || fail());
}

static bool finish(void *context)
{
	const k_timepoint_t deadline = sys_timepoint_calc(ANSWER_TIMEOUT);

	while (!pqmqtt_core1_has_answered()) {
		if (sys_timepoint_expired(deadline)) {
			return fail();
		}
		irq_enable(SIO_IRQ_PROC0);
		(void)k_sem_take(&spoken, sys_timepoint_timeout(deadline));
	}
	pqmqtt_core1_reset();
	return true;
}

const struct pqc_mldsa_helper pqmqtt_second_core = {start, finish, NULL};

uint32_t pqmqtt_second_core_failures(void)
{
	return failures;
}

/* The interrupt lasts until the thread has read the word. */
static void on_word(const void *unused)
{
	irq_disable(SIO_IRQ_PROC0);
	k_sem_give(&spoken);
}

static int connect(void)
{
	IRQ_CONNECT(SIO_IRQ_PROC0, 1, on_word, NULL, 0);
	pqmqtt_core1_reset();
	return 0;
}

SYS_INIT(connect, PRE_KERNEL_2, 0);

/* Zephyr's own would leave core 1 running, in SRAM that the next image is about to fill. */
void sys_arch_reboot(int type)
{
	pqmqtt_core1_reset();
	NVIC_SystemReset();
}
