/* SPDX-License-Identifier: Apache-2.0 */

/* Signing on two cores with the firmware's own driver, where a timer stands in for the kernel. */

#include "../../../modules/pqmqtt/port/rp2040/core1.h"
#include "secret.h"

/* Core 1's stack lies below core 0's. */
#define STACK       ((uint8_t *)0x20000000)
#define STACK_BYTES 0x4000

/* Core 0 wakes for the answer, for the launch's last event, or when the other core is still. */
#define WAKINGS 4

static bool start(void *context, struct pqc_mldsa_race *race)
{
	(void)context;
	return pqmqtt_core1_start(race, STACK + STACK_BYTES);
}

static bool finish(void *context)
{
	bool answered = pqmqtt_core1_has_answered();

	(void)context;
	for (int i = 0; i < WAKINGS && !answered; i++) {
		__asm__ volatile("wfe");
		answered = pqmqtt_core1_has_answered();
	}
	pqmqtt_core1_reset();
	if (!answered) {
		/* The interpreter allows no store below SP, so SP goes down there. */
		pqc_wipe_stack(((uintptr_t)&answered - (uintptr_t)STACK - 128) & ~7U);
	}
	return answered;
}

int pqc_mldsa_sign_on_rp2040(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			     uint8_t *spare, const struct pqc_mldsa_message *message,
			     const uint8_t *rnd, unsigned int *attempts)
{
	static const struct pqc_mldsa_helper helper = {start, finish, NULL};

	return pqc_mldsa_sign_dual(set, sig, cache, &helper, spare, message, rnd, attempts);
}
