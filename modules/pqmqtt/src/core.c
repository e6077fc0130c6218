/* SPDX-License-Identifier: Apache-2.0 */

/* What all parts of the publisher use: its events, its generator and its time. */

#include "core.h"

#include <errno.h>

#include "noise.h"
#include "units.h"

_Static_assert(PQMQTT_TINY_BUFFER_BYTES >= NOISE_BYTES, "noise fits the scratch");

void pqmqtt_emit(const struct pqmqtt_publisher *publisher, struct pqmqtt_event event)
{
	if (publisher->platform->event != NULL) {
		publisher->platform->event(publisher->platform->context, &event);
	}
}

void pqmqtt_tell(const struct pqmqtt_publisher *publisher, enum pqmqtt_event_type type)
{
	pqmqtt_emit(publisher, (struct pqmqtt_event){.type = type});
}

void pqmqtt_gather_noise(struct pqmqtt_publisher *publisher, uint8_t *scratch)
{
	const struct pqmqtt_platform *platform = publisher->platform;

	memset(scratch, 0, NOISE_BYTES);
	publisher->noise_failed = platform->noise(platform->context, scratch, NOISE_BYTES) != 0 ||
				  !pqmqtt_noise_is_healthy(scratch);
	/* Poor noise is not relied on, but it can only help. */
	pqmqtt_drbg_mix(&publisher->drbg, scratch, NOISE_BYTES);
	pqc_wipe(scratch, NOISE_BYTES);
	if (publisher->noise_failed) {
		publisher->status.noise_failures++;
		pqmqtt_tell(publisher, PQMQTT_EVENT_NOISE_FAILED);
	}
}

void pqmqtt_mix_time(struct pqmqtt_publisher *publisher, uint64_t uptime_us)
{
	uint8_t bytes[8];

	put64(bytes, uptime_us);
	pqmqtt_drbg_mix(&publisher->drbg, bytes, sizeof(bytes));
}

int pqmqtt_begin_boot(struct pqmqtt_publisher *publisher, const uint8_t *seed, uint8_t *scratch)
{
	const struct pqmqtt_platform *platform = publisher->platform;
	struct pqmqtt_state *state = &publisher->state;
	struct pqmqtt_drbg *drbg = &publisher->drbg;
	uint8_t boot[4];

	if (state->boot != 0) {
		state->boot = GREATER(state->boot, publisher->outbox.highest_boot) + 1;
		if (state->boot == 0) {
			return -EOVERFLOW;
		}
	}
	put32(boot, state->boot);
	pqmqtt_drbg_mix(drbg, seed, PQMQTT_SEED_BYTES);
	pqmqtt_drbg_mix(drbg, platform->unique_id, platform->unique_id_len);
	pqmqtt_drbg_mix(drbg, boot, sizeof(boot));
	pqmqtt_drbg_mix(drbg, state->random, sizeof(state->random));
	pqmqtt_gather_noise(publisher, scratch);
	if (publisher->noise_failed && pqmqtt_state_is_blank(state)) {
		return -ENODATA;
	}
	pqmqtt_drbg_generate(drbg, state->random, sizeof(state->random));
	publisher->status.boot = state->boot;
	return pqmqtt_state_renew(state);
}

uint32_t pqmqtt_signing_time(const struct pqmqtt_publisher *publisher)
{
	const uint64_t time = pqmqtt_clock_time(&publisher->clock, pqmqtt_now(publisher));

	return publisher->clock.set ? (uint32_t)(time / US_PER_S) : 0;
}
