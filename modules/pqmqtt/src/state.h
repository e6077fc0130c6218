/* SPDX-License-Identifier: Apache-2.0 */

/* The state partition: what must never go back, replaced atomically (docs/reference/storage.md). */

#ifndef PQMQTT_SRC_STATE_H_
#define PQMQTT_SRC_STATE_H_

#include "ring.h"

struct pqmqtt_state {
	struct pqmqtt_ring ring;
	/* 0 until a session has given the device one. */
	uint32_t boot;
	/* The newest slot of the settings that has been committed, or 0. */
	uint32_t settings_generation;
	/* Seeds the next boot's random generator. */
	uint8_t random[32];
};

/* Blank flash gives zeroes. The errors are pqmqtt_ring_mount()'s. */
int pqmqtt_state_load(struct pqmqtt_state *state, const struct pqmqtt_flash *flash);

static inline bool pqmqtt_state_is_blank(const struct pqmqtt_state *state)
{
	return state->ring.head == 0;
}

/* After -EIO or a power cut, flash holds the old values or the new. */
int pqmqtt_state_store(struct pqmqtt_state *state);

/* Likewise, for a new `random`. Once that is safe in a new sector, the old ones are erased. */
int pqmqtt_state_renew(struct pqmqtt_state *state);

#endif /* PQMQTT_SRC_STATE_H_ */
