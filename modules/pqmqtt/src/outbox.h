/* SPDX-License-Identifier: Apache-2.0 */

/* The samples that await a receipt, oldest first, in a ring (docs/reference/storage.md). */

#ifndef PQMQTT_SRC_OUTBOX_H_
#define PQMQTT_SRC_OUTBOX_H_

#include "owner.h"
#include "ring.h"

#define GAP_BYTES 20U

struct pqmqtt_sample_id {
	uint32_t boot;
	uint32_t count;
};

/* Samples that were dropped, and that the subscriber has yet to hear of. None if `dropped` is 0. */
struct pqmqtt_gap {
	struct pqmqtt_sample_id first;
	struct pqmqtt_sample_id last;
	uint32_t dropped;
};

/* A point between samples. `ordinal` counts those before it, from the mount, and may wrap. */
struct pqmqtt_cursor {
	pqmqtt_place place;
	pqmqtt_offset ordinal;
};

struct pqmqtt_outbox {
	struct pqmqtt_ring ring;
	struct pqmqtt_cursor tail;
	struct pqmqtt_cursor end;
	struct pqmqtt_gap gap;
	/* An 8-bit node neither reads nor records it. */
	struct pqmqtt_owner owner;
	/* The highest boot of any sample that waited at the mount. */
	uint32_t highest_boot;
	/* Samples dropped since the mount. */
	uint32_t overflowed;
	/* The place of the ring's end at the mount. */
	pqmqtt_place mounted_at;
	/* Sectors after the head that have failed to become the next. */
	pqmqtt_offset passed;
	/* The last sample could not be written even to a new sector. */
	bool failing;
	bool refuse_when_full;
	/* The tail, the gap or the owner is newer than the note in flash. */
	bool dirty;
};

uint8_t *pqmqtt_gap_put(uint8_t *out, const struct pqmqtt_gap *gap);
struct pqmqtt_gap pqmqtt_gap_get(const uint8_t in[GAP_BYTES]);

/* The errors are pqmqtt_ring_mount()'s. */
int pqmqtt_outbox_mount(struct pqmqtt_outbox *outbox, const struct pqmqtt_flash *flash,
			bool refuse_when_full);

/*
 * Makes it this owner's, which the next checkpoint records. -EPERM: it holds a stranger's samples
 * or gap, and must not be used. It is in owner.c.
 */
int pqmqtt_outbox_claim(struct pqmqtt_outbox *outbox, const struct pqmqtt_owner *owner);

/* May move the tail, to make room. -EMSGSIZE, -ENOSPC, or -EIO, after which it may be stored. */
int pqmqtt_outbox_append(struct pqmqtt_outbox *outbox, struct pqmqtt_sample_id id, uint64_t time,
			 struct pqmqtt_span readings);

/*
 * Reads the sample after a cursor, and moves the cursor past it. Its TLV is copied to `out` if it
 * fits. Returns the TLV's length, 0 at the end, or -EIO.
 */
int pqmqtt_outbox_read(const struct pqmqtt_outbox *outbox, struct pqmqtt_cursor *cursor,
		       struct pqmqtt_sample_id *id, uint8_t *out, size_t size);

/* The number of samples after a cursor. */
static inline pqmqtt_offset pqmqtt_outbox_after(const struct pqmqtt_outbox *outbox,
						struct pqmqtt_cursor cursor)
{
	return outbox->end.ordinal - cursor.ordinal;
}

/* Frees the samples before a cursor. */
void pqmqtt_outbox_release(struct pqmqtt_outbox *outbox, struct pqmqtt_cursor cursor);

/* Forgets the gap, unless it has grown beyond what the subscriber echoed. */
void pqmqtt_outbox_close_gap(struct pqmqtt_outbox *outbox, const struct pqmqtt_gap *echoed);

/* Writes the tail and the gap to flash, if that drops nothing. Failing costs only duplicates. */
void pqmqtt_outbox_checkpoint(struct pqmqtt_outbox *outbox);

/* Whether the head is filling, and the next sector is still to be erased. */
bool pqmqtt_outbox_wants_erase(const struct pqmqtt_outbox *outbox);
int pqmqtt_outbox_erase_ahead(struct pqmqtt_outbox *outbox);

#endif /* PQMQTT_SRC_OUTBOX_H_ */
