/* SPDX-License-Identifier: Apache-2.0 */

#include "record.h"

#define TAG_PREVIOUS 0x0D
#define TAG_DROPPED  0x0E

static bool same(struct pqmqtt_sample_id a, struct pqmqtt_sample_id b)
{
	return a.boot == b.boot && a.count == b.count;
}

void pqmqtt_losses_follow(struct pqmqtt_losses *losses, const struct pqmqtt_outbox *outbox,
			  pqmqtt_place unsent)
{
	const struct pqmqtt_gap *gap = &outbox->gap;
	const bool grown = same(gap->first, losses->seen.first);

	if (gap->dropped == 0 || (grown && gap->dropped == losses->seen.dropped)) {
		if (outbox->tail.place > losses->since) {
			losses->owed.dropped = 0;
		}
		return;
	}
	if (losses->owed.dropped == 0) {
		losses->owed = *gap;
	} else {
		losses->owed.last = gap->last;
		losses->owed.dropped += gap->dropped - (grown ? losses->seen.dropped : 0);
	}
	losses->seen = *gap;
	losses->since = GREATER(unsent, outbox->tail.place);
}

/*
 * Finds the newest sample of an earlier boot. Delivered ones count, since they stay in the ring
 * until their sector is used again. `last` is all zeroes if the ring has never held one.
 */
static bool find_previous(const struct pqmqtt_ring *ring, uint32_t boot, pqmqtt_place before,
			  struct pqmqtt_sample_id *last)
{
	const uint32_t count = ring->flash->sector_count;
	/* The sector after the head may have been erased. */
	const uint32_t oldest = ring->head + 2 > count ? ring->head + 2 - count : 1;

	*last = (struct pqmqtt_sample_id){0};
	for (uint32_t sequence = PLACE_SEQUENCE(before); sequence >= oldest; sequence--) {
		const pqmqtt_place limit = LESSER(before, RING_PLACE(sequence + 1, 0));
		pqmqtt_place place = RING_PLACE(sequence, 0);
		struct pqmqtt_record record;
		int ret;

		while ((ret = pqmqtt_ring_read(ring, &place, limit, &record, NULL, 0)) > 0) {
			const uint8_t *value = record.start + TLV_HEADER;

			if (record.kind == RECORD_SAMPLE && record.len >= SAMPLE_HEADER &&
			    get32(value) < boot) {
				*last = (struct pqmqtt_sample_id){get32(value), get32(value + 4)};
			}
		}
		if (ret != 0 || last->boot != 0) {
			return ret == 0;
		}
	}
	return oldest == 1;
}

uint8_t *pqmqtt_put_statements(uint8_t *out, const uint8_t *limit,
			       const struct pqmqtt_losses *losses,
			       const struct pqmqtt_outbox *outbox, struct pqmqtt_sample_id first,
			       pqmqtt_place unsent)
{
	struct pqmqtt_sample_id last;

	if (first.count == 0 && (size_t)(limit - out) >= TLV_HEADER + PREVIOUS_BYTES &&
	    find_previous(&outbox->ring, first.boot, unsent, &last)) {
		out = put32(put_header(out, TAG_PREVIOUS, PREVIOUS_BYTES), first.boot);
		out = put32(put32(out, last.boot), last.count);
	}
	if (losses->owed.dropped > 0 && (size_t)(limit - out) >= TLV_HEADER + GAP_BYTES) {
		out = pqmqtt_gap_put(put_header(out, TAG_DROPPED, GAP_BYTES), &losses->owed);
	}
	return out;
}
