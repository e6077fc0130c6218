/* SPDX-License-Identifier: Apache-2.0 */

/* An append-only ring of checked records on NOR flash (docs/reference/storage.md). */

#ifndef PQMQTT_SRC_RING_H_
#define PQMQTT_SRC_RING_H_

#include <pqmqtt/platform.h>

#include "tlv.h"
#include "units.h"

/* A record of this kind is, byte for byte, a sample TLV. */
#define RECORD_SAMPLE TAG_SAMPLE
/* A note is the owner's small state. The newest one counts, and every sector starts with one. */
#define RECORD_NOTE   0x02
#define RECORD_HEADER 0x03

#define NOTE_MAX 40U

/*
 * A place in the ring: a sector's sequence number, then an offset. Sequence numbers start at 1 and
 * only rise, so later places compare greater.
 */
#define RING_PLACE(sequence, offset) ((pqmqtt_place)(sequence) << PLACE_SHIFT | (offset))
#define PLACE_SEQUENCE(place)        ((uint32_t)((place) >> PLACE_SHIFT))
#define PLACE_OFFSET(place)          ((pqmqtt_offset)((place) & (RING_PLACE(1, 0) - 1)))

struct pqmqtt_ring {
	const struct pqmqtt_flash *flash;
	uint32_t magic;
	/* The newest sector, or 0 in a blank ring. */
	uint32_t head;
	/* Where its next record goes; the sector's size once it takes no more. */
	pqmqtt_offset offset;
	/* A sector that has been erased ahead of need, or 0. */
	uint32_t erased;
	uint32_t errors;
	/* A write may have begun at `offset` and left no trace. */
	bool doubtful;
};

struct pqmqtt_record {
	uint8_t kind;
	uint16_t len;
	/* Its first bytes, from the kind on. */
	uint8_t start[64];
};

/*
 * Finds the head and the newest note of at least `note_len` bytes, and pads that with zeroes;
 * `note` is left alone in a blank ring. It writes at most the head's header again, with the same
 * bytes.
 * -EINVAL: the geometry is not allowed. -ENOTSUP: a newer version, or another geometry. -EIO.
 */
int pqmqtt_ring_mount(struct pqmqtt_ring *ring, const struct pqmqtt_flash *flash, uint32_t magic,
		      uint8_t note[NOTE_MAX], size_t note_len);

/* Whether a payload of this length fits a new sector. */
bool pqmqtt_ring_can_hold(const struct pqmqtt_ring *ring, size_t len);

/*
 * Appends to the head a record whose payload is the two parts, and reads it back.
 * -ENOSPC: it does not fit. -EIO: it failed, and yet may be read one day.
 */
int pqmqtt_ring_append(struct pqmqtt_ring *ring, uint8_t kind, struct pqmqtt_span first,
		       struct pqmqtt_span second);

/* Erases the sector that `sequence` will use, if that is not done yet. Its records must be dead. */
int pqmqtt_ring_erase(struct pqmqtt_ring *ring, uint32_t sequence);

/* Erases each header that might one day outrank the head. All other sectors must be dead. */
void pqmqtt_ring_sweep(struct pqmqtt_ring *ring);

/* Erases each sector but the head, unless it is blank. Their records must be dead. */
void pqmqtt_ring_purge(struct pqmqtt_ring *ring);

/* Erases a sector as pqmqtt_ring_erase() does, and makes it the head. On -EIO the head stays. */
int pqmqtt_ring_advance(struct pqmqtt_ring *ring, uint32_t sequence, struct pqmqtt_span note);

/*
 * Reads the first intact record that starts from `*place` and before `limit`, and moves `*place`
 * past it. It is also copied to `out`, as a TLV, if it fits; `out` may be overwritten either way.
 * Returns 1, 0 if there is none, or -EIO.
 */
int pqmqtt_ring_read(const struct pqmqtt_ring *ring, pqmqtt_place *place, pqmqtt_place limit,
		     struct pqmqtt_record *record, uint8_t *out, size_t size);

#endif /* PQMQTT_SRC_RING_H_ */
