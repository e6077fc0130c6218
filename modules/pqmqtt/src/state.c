/* SPDX-License-Identifier: Apache-2.0 */

#include "state.h"

#include <errno.h>

#include <pqcrypto/common.h>

#define MAGIC      UINT32_C(0x50514D53) /* "PQMS" */
#define NOTE_BYTES 40U

int pqmqtt_state_load(struct pqmqtt_state *state, const struct pqmqtt_flash *flash)
{
	uint8_t note[NOTE_BYTES] = {0};
	int ret = pqmqtt_ring_mount(&state->ring, flash, MAGIC, note, sizeof(note));

	state->boot = get32(note);
	state->settings_generation = get32(note + 4);
	memcpy(state->random, note + 8, sizeof(state->random));
	pqc_wipe(note, sizeof(note));
	return ret;
}

static int store(struct pqmqtt_state *state, bool in_new_sector)
{
	struct pqmqtt_ring *ring = &state->ring;
	const uint32_t head = ring->head;
	uint8_t bytes[NOTE_BYTES];
	const struct pqmqtt_span note = {bytes, sizeof(bytes)};
	const struct pqmqtt_span nothing = {NULL, 0};

	put_bytes(put32(put32(bytes, state->boot), state->settings_generation), state->random,
		  sizeof(state->random));

	pqmqtt_ring_sweep(ring);

	int ret = in_new_sector ? -ENOSPC : pqmqtt_ring_append(ring, RECORD_NOTE, note, nothing);

	/* Every other sector is tried once. The one that holds the old values is never erased. */
	for (uint32_t step = 1; ret != 0 && step < ring->flash->sector_count; step++) {
		ret = pqmqtt_ring_advance(ring, head + step, note);
	}
	/* So that the header is not alone, and the next mount need not write it again. */
	if (ring->head != head) {
		(void)pqmqtt_ring_append(ring, RECORD_NOTE, note, nothing);
	}
	pqc_wipe(bytes, sizeof(bytes));
	return ret == 0 ? 0 : -EIO;
}

int pqmqtt_state_store(struct pqmqtt_state *state)
{
	return store(state, false);
}

int pqmqtt_state_renew(struct pqmqtt_state *state)
{
	/* With only one good sector, keeping an old seed is better than not starting. */
	if (store(state, true) != 0) {
		return store(state, false);
	}
	pqmqtt_ring_purge(&state->ring);
	return 0;
}
