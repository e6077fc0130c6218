/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The rule that makes a power cut harmless: the sector after the head holds no live sample. A new
 * head's header carries the tail that keeps this true, with the gap for whatever that drops. So a
 * drop is on record, atomically, one whole sector before its samples are erased.
 */

#include "outbox.h"

#include <errno.h>

#include "units.h"

#define MAGIC      UINT32_C(0x50514D4F) /* "PQMO" */
#define NOTE_BYTES (8U + GAP_BYTES)

/* The most sectors that one call tries for a new head, which bounds its time. */
#define SECTOR_TRIES 3U

_Static_assert(sizeof(struct pqmqtt_gap) == GAP_BYTES, "a gap has no padding");
_Static_assert(NOTE_BYTES + sizeof(struct pqmqtt_owner) <= NOTE_MAX, "an owner fits a note");

uint8_t *pqmqtt_gap_put(uint8_t *out, const struct pqmqtt_gap *gap)
{
	out = put32(put32(out, gap->first.boot), gap->first.count);
	return put32(put32(put32(out, gap->last.boot), gap->last.count), gap->dropped);
}

struct pqmqtt_gap pqmqtt_gap_get(const uint8_t in[GAP_BYTES])
{
	return (struct pqmqtt_gap){
		{get32(in), get32(in + 4)}, {get32(in + 8), get32(in + 12)}, get32(in + 16)};
}

static struct pqmqtt_span write_note(const struct pqmqtt_outbox *outbox, uint8_t note[NOTE_MAX],
				     struct pqmqtt_cursor tail, const struct pqmqtt_gap *gap)
{
	uint8_t *end = pqmqtt_gap_put(
		put32(put32(note, PLACE_SEQUENCE(tail.place)), PLACE_OFFSET(tail.place)), gap);

	if (!PQMQTT_TINY && pqmqtt_owner_is_known(&outbox->owner)) {
		end = put_bytes(end, &outbox->owner, sizeof(outbox->owner));
	}
	return (struct pqmqtt_span){note, (size_t)(end - note)};
}

/* The oldest place that may be live while `head` is the head. */
static pqmqtt_place floor_under(const struct pqmqtt_outbox *outbox, uint32_t head)
{
	const uint32_t count = outbox->ring.flash->sector_count;

	return RING_PLACE(head + 2 > count ? head + 2 - count : 1, 0);
}

static int read_before(const struct pqmqtt_outbox *outbox, pqmqtt_place *place, pqmqtt_place limit,
		       struct pqmqtt_sample_id *id, uint8_t *out, size_t size)
{
	struct pqmqtt_record record;
	int ret;

	while ((ret = pqmqtt_ring_read(&outbox->ring, place, limit, &record, out, size)) > 0) {
		if (record.kind == RECORD_SAMPLE && record.len >= SAMPLE_HEADER) {
			id->boot = get32(record.start + TLV_HEADER);
			id->count = get32(record.start + TLV_HEADER + 4);
			return (int)(TLV_HEADER + record.len);
		}
	}
	return ret;
}

/*
 * Flash may hold a sample more or fewer than were counted, after a failed write or damage. Places
 * decide; an ordinal reaches the end's exactly when its place does.
 */
static void count_step(const struct pqmqtt_outbox *outbox, struct pqmqtt_cursor *cursor, bool found)
{
	if (cursor->place >= outbox->end.place) {
		*cursor = outbox->end;
	} else if (found && pqmqtt_outbox_after(outbox, *cursor) > 1) {
		cursor->ordinal++;
	}
}

int pqmqtt_outbox_read(const struct pqmqtt_outbox *outbox, struct pqmqtt_cursor *cursor,
		       struct pqmqtt_sample_id *id, uint8_t *out, size_t size)
{
	int len = read_before(outbox, &cursor->place, outbox->end.place, id, out, size);

	count_step(outbox, cursor, len > 0);
	return len;
}

int pqmqtt_outbox_mount(struct pqmqtt_outbox *outbox, const struct pqmqtt_flash *flash,
			bool refuse_when_full)
{
	uint8_t note[NOTE_MAX] = {0};
	struct pqmqtt_sample_id id;

	*outbox = (struct pqmqtt_outbox){.refuse_when_full = refuse_when_full};

	int ret = flash->sector_count < 3
			  ? -EINVAL
			  : pqmqtt_ring_mount(&outbox->ring, flash, MAGIC, note, NOTE_BYTES);

	if (ret != 0) {
		return ret;
	}

	const pqmqtt_place limit = RING_PLACE(outbox->ring.head, outbox->ring.offset);
	const pqmqtt_place noted = RING_PLACE(get32(note), get32(note + 4));
	pqmqtt_place place = GREATER(noted, floor_under(outbox, outbox->ring.head));

	/* We wrote no such tail. All is sent again, and a new sector gets a true note. */
	if (outbox->ring.head != 0 &&
	    (place > limit || PLACE_OFFSET(place) % flash->write_size != 0)) {
		place = floor_under(outbox, outbox->ring.head);
		outbox->ring.offset = flash->sector_size;
	}
	place = LESSER(place, limit);
	outbox->mounted_at = limit;
	outbox->gap = pqmqtt_gap_get(note + 8);
	if (!PQMQTT_TINY) {
		memcpy(&outbox->owner, note + NOTE_BYTES, sizeof(outbox->owner));
	}
	outbox->tail.place = place;
	outbox->end.place = place;
	while ((ret = read_before(outbox, &place, limit, &id, NULL, 0)) > 0) {
		outbox->end.place = place;
		outbox->end.ordinal++;
		outbox->highest_boot = GREATER(outbox->highest_boot, id.boot);
	}
	return ret;
}

static bool precedes(const struct pqmqtt_sample_id *a, const struct pqmqtt_sample_id *b)
{
	return a->boot != b->boot ? a->boot < b->boot : a->count < b->count;
}

/* Moves `tail` up to `floor`, and adds the samples that it passes to `gap`. */
static int drop_under(const struct pqmqtt_outbox *outbox, pqmqtt_place floor,
		      struct pqmqtt_cursor *tail, struct pqmqtt_gap *gap)
{
	struct pqmqtt_sample_id id;
	int len;

	do {
		len = read_before(outbox, &tail->place, LESSER(floor, outbox->end.place), &id, NULL,
				  0);
		count_step(outbox, tail, len > 0);
		if (len > 0) {
			if (gap->dropped == 0 || precedes(&id, &gap->first)) {
				gap->first = id;
			}
			if (gap->dropped == 0 || precedes(&gap->last, &id)) {
				gap->last = id;
			}
			gap->dropped++;
		}
	} while (len > 0);
	return len;
}

/* Makes `sequence` the head, and drops what the sector after it holds. */
static int try_sector(struct pqmqtt_outbox *outbox, uint32_t sequence, bool may_drop)
{
	struct pqmqtt_cursor tail = outbox->tail;
	struct pqmqtt_gap gap = outbox->gap;
	uint8_t note[NOTE_MAX];

	/* A bad sector is passed over, but only into one whose samples are all delivered. */
	if (drop_under(outbox, floor_under(outbox, sequence - 1), &tail, &gap) != 0 ||
	    gap.dropped != outbox->gap.dropped ||
	    drop_under(outbox, floor_under(outbox, sequence), &tail, &gap) != 0) {
		return -EBUSY;
	}
	if (gap.dropped != outbox->gap.dropped && !may_drop) {
		return -ENOSPC;
	}
	if (pqmqtt_ring_advance(&outbox->ring, sequence, write_note(outbox, note, tail, &gap)) !=
	    0) {
		return -EIO;
	}
	/* An idle tail must not be left in a sector that is about to be used again. */
	if (pqmqtt_outbox_after(outbox, tail) == 0) {
		outbox->end.place = RING_PLACE(sequence, outbox->ring.offset);
		tail = outbox->end;
	}
	outbox->overflowed += gap.dropped - outbox->gap.dropped;
	outbox->tail = tail;
	outbox->gap = gap;
	outbox->dirty = false;
	return 0;
}

/* The next call goes on where this one gave up, so no run of bad sectors is too long. */
static int open_sector(struct pqmqtt_outbox *outbox, bool may_drop)
{
	const pqmqtt_offset others = outbox->ring.flash->sector_count - 1;

	for (unsigned int tries = 0; tries < LESSER(SECTOR_TRIES, others); tries++) {
		const pqmqtt_offset passed = outbox->passed;
		const int ret = try_sector(outbox, outbox->ring.head + 1 + passed, may_drop);

		outbox->passed = ret == -EIO ? (passed + 1) % others : 0;
		if (ret == 0 || (ret == -ENOSPC && passed == 0 && tries == 0)) {
			return ret;
		}
		if (ret != -EIO) {
			break;
		}
	}
	return -EIO;
}

int pqmqtt_outbox_append(struct pqmqtt_outbox *outbox, struct pqmqtt_sample_id id, uint64_t time,
			 struct pqmqtt_span readings)
{
	struct pqmqtt_ring *ring = &outbox->ring;
	uint8_t bytes[SAMPLE_HEADER];
	const struct pqmqtt_span header = {bytes, sizeof(bytes)};

	if (!pqmqtt_ring_can_hold(ring, SAMPLE_HEADER + readings.len)) {
		return -EMSGSIZE;
	}
	put64(put32(put32(bytes, id.boot), id.count), time);

	int ret = pqmqtt_ring_append(ring, RECORD_SAMPLE, header, readings);
	/* -ENOSPC promises that the sample is not in flash, and that waiting will help. */
	const bool full = ret == -ENOSPC && !outbox->failing;

	if (ret == -EIO) {
		ret = pqmqtt_ring_append(ring, RECORD_SAMPLE, header, readings);
	}
	if (ret != 0) {
		/* Flash that keeps failing must not push the backlog out, sector by sector. */
		ret = open_sector(outbox, !outbox->refuse_when_full && !outbox->failing);
		if (ret != 0) {
			return full ? ret : -EIO;
		}
		ret = pqmqtt_ring_append(ring, RECORD_SAMPLE, header, readings);
	}
	outbox->failing = ret != 0;
	if (ret == 0) {
		outbox->end.place = RING_PLACE(ring->head, ring->offset);
		outbox->end.ordinal++;
	}
	return ret;
}

void pqmqtt_outbox_release(struct pqmqtt_outbox *outbox, struct pqmqtt_cursor cursor)
{
	if (cursor.place > outbox->tail.place) {
		outbox->tail = cursor;
		outbox->dirty = true;
	}
}

void pqmqtt_outbox_close_gap(struct pqmqtt_outbox *outbox, const struct pqmqtt_gap *echoed)
{
	struct pqmqtt_gap *gap = &outbox->gap;

	if (gap->dropped > 0 && memcmp(gap, echoed, sizeof(*gap)) == 0) {
		*gap = (struct pqmqtt_gap){0};
		outbox->dirty = true;
	}
}

static int append_note(struct pqmqtt_outbox *outbox)
{
	uint8_t note[NOTE_MAX];

	return pqmqtt_ring_append(&outbox->ring, RECORD_NOTE,
				  write_note(outbox, note, outbox->tail, &outbox->gap),
				  (struct pqmqtt_span){NULL, 0});
}

void pqmqtt_outbox_checkpoint(struct pqmqtt_outbox *outbox)
{
	if (!outbox->dirty) {
		return;
	}

	const int ret = append_note(outbox);

	outbox->dirty = ret != 0;
	if (ret == -ENOSPC && open_sector(outbox, false) == 0) {
		/* So that the header is not alone, and the next mount need not write it again. */
		(void)append_note(outbox);
	}
}

bool pqmqtt_outbox_wants_erase(const struct pqmqtt_outbox *outbox)
{
	const struct pqmqtt_ring *ring = &outbox->ring;
	const pqmqtt_offset half = ring->flash->sector_size / 2;

	/* Only the boot that passes the middle erases ahead, or each reset would cost an erase. */
	return ring->erased != ring->head + 1 && ring->offset > half &&
	       outbox->mounted_at <= RING_PLACE(ring->head, half);
}

int pqmqtt_outbox_erase_ahead(struct pqmqtt_outbox *outbox)
{
	return pqmqtt_ring_erase(&outbox->ring, outbox->ring.head + 1);
}
