/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A write that the power cut short can leave weak bits, which read one way today and the other
 * tomorrow. So it can pass for a whole record or for blank flash, and nothing may rest on either:
 *
 * - Nothing is written after a write that is seen to be torn.
 * - Where the end looks clean, zeroes first go over all that such a write can have touched.
 * - A header that no record follows is written again.
 * - No record is needed to find the next one.
 */

#include "ring.h"

#include <errno.h>

#include <pqcrypto/common.h>

#include "crc32.h"
#include "units.h"

#define VERSION     1
#define BLANK       0xFF
#define CRC_BYTES   4U
#define CHUNK       64
/* The longest write. A record up to this long costs one. */
#define WRITE_CHUNK 128

/* The upper half of the numbers is beyond any flash's life, so none can wrap. */
#define SEQUENCE_MAX PLACE_SEQUENCE((pqmqtt_place)-1 >> 1)
#define REGION_MAX   ((pqmqtt_offset)-1 >> 1)

/* magic(4) | version(1) | sequence(4) | sector_size(4) | sector_count(4) | write_size(1) */
#define HEADER_BYTES    18U
#define HEADER_SEQUENCE 5U
#define HEADER_GEOMETRY 9U

_Static_assert(TLV_HEADER + HEADER_BYTES + NOTE_MAX <= sizeof(((struct pqmqtt_record *)0)->start),
	       "a header and its note fit the start of a record");
_Static_assert(WRITE_CHUNK % PQMQTT_FLASH_WRITE_SIZE_MAX == 0, "chunks keep writes aligned");

static pqmqtt_offset address(const struct pqmqtt_ring *ring, uint32_t sequence,
			     pqmqtt_offset offset)
{
	return (pqmqtt_offset)(sequence % ring->flash->sector_count) * ring->flash->sector_size +
	       offset;
}

static pqmqtt_offset footprint(const struct pqmqtt_ring *ring, pqmqtt_offset len)
{
	const pqmqtt_offset mask = ring->flash->write_size - 1U;

	return (TLV_HEADER + len + CRC_BYTES + mask) & ~mask;
}

/* The length may be any number, and its footprint wrap where an offset has 16 bits. */
static bool fits(const struct pqmqtt_ring *ring, uint16_t len, pqmqtt_offset room)
{
	return !(PQMQTT_TINY && len > room) && footprint(ring, len) <= room;
}

/*
 * A CRC covers its record's place, so that neither an earlier lap nor a sample's own bytes can pass
 * for a record. A header is read before its sequence number is known, and uses 0.
 */
static uint32_t crc_of_place(uint32_t sequence, pqmqtt_offset offset)
{
	uint8_t place[8];

	put32(put32(place, offset == 0 ? 0 : sequence), offset);
	return pqmqtt_crc32(0, place, sizeof(place));
}

static int fetch(const struct pqmqtt_ring *ring, pqmqtt_offset at, void *out, size_t len)
{
	return ring->flash->read(ring->flash->context, at, out, len) == 0 ? 0 : -EIO;
}

/* Whether flash can be read, and equals `expected`, or is blank if that is NULL. */
static bool holds(const struct pqmqtt_ring *ring, pqmqtt_offset at, const uint8_t *expected,
		  pqmqtt_offset len)
{
	uint8_t chunk[CHUNK];
	uint8_t difference = 0;
	int ret = 0;

	for (pqmqtt_offset done = 0; done < len && ret == 0; done += CHUNK) {
		const size_t part = LESSER(len - done, CHUNK);

		ret = fetch(ring, at + done, chunk, part);
		for (size_t i = 0; i < part && ret == 0; i++) {
			difference |= chunk[i] ^ (expected != NULL ? expected[done + i] : BLANK);
		}
	}
	pqc_wipe(chunk, sizeof(chunk));
	return ret == 0 && difference == 0;
}

static bool is_kind(uint8_t byte)
{
	return byte >= RECORD_SAMPLE && byte <= RECORD_HEADER;
}

/* Returns 1 if an intact record starts exactly here, 0 if none does, or -EIO. */
static int load(const struct pqmqtt_ring *ring, uint32_t sequence, pqmqtt_offset offset,
		struct pqmqtt_record *record, uint8_t *out, size_t size)
{
	const pqmqtt_offset at = address(ring, sequence, offset);
	const pqmqtt_offset room = ring->flash->sector_size - offset;
	uint8_t chunk[CHUNK];

	memset(record, BLANK, sizeof(*record));
	if (fetch(ring, at, record->start, LESSER(room, sizeof(record->start))) != 0) {
		return -EIO;
	}
	record->kind = record->start[0];
	record->len = get16(record->start + 1);
	if (!is_kind(record->kind) || !fits(ring, record->len, room)) {
		return 0;
	}

	const pqmqtt_offset total = TLV_HEADER + (pqmqtt_offset)record->len;
	const bool copy = out != NULL && total <= size;
	pqmqtt_offset done = LESSER(total, sizeof(record->start));
	uint32_t crc = pqmqtt_crc32(crc_of_place(sequence, offset), record->start, done);

	if (copy) {
		memcpy(out, record->start, done);
	}
	while (done < total) {
		const size_t part = LESSER(total - done, CHUNK);
		uint8_t *to = copy ? out + done : chunk;

		if (fetch(ring, at + done, to, part) != 0) {
			return -EIO;
		}
		crc = pqmqtt_crc32(crc, to, part);
		done += part;
	}
	return fetch(ring, at + total, chunk, CRC_BYTES) != 0 ? -EIO : get32(chunk) == crc;
}

/* How far the next record is at least, when none is here. No length can be trusted for that. */
static pqmqtt_offset stride(const struct pqmqtt_ring *ring, const struct pqmqtt_record *record)
{
	pqmqtt_offset skip = ring->flash->write_size;

	while (skip < sizeof(record->start) && !is_kind(record->start[skip])) {
		skip += ring->flash->write_size;
	}
	return skip;
}

int pqmqtt_ring_read(const struct pqmqtt_ring *ring, pqmqtt_place *place, pqmqtt_place limit,
		     struct pqmqtt_record *record, uint8_t *out, size_t size)
{
	while (*place < limit) {
		const uint32_t sequence = PLACE_SEQUENCE(*place);
		const pqmqtt_offset offset = PLACE_OFFSET(*place);

		if (offset >= ring->flash->sector_size) {
			*place = RING_PLACE(sequence + 1, 0);
			continue;
		}

		const int ret = load(ring, sequence, offset, record, out, size);

		if (ret != 0) {
			*place += ret > 0 ? footprint(ring, record->len) : 0;
			return ret;
		}
		*place += stride(ring, record);
	}
	return 0;
}

static int program(struct pqmqtt_ring *ring, pqmqtt_offset at, const uint8_t *data, size_t len)
{
	const struct pqmqtt_flash *flash = ring->flash;

	if (flash->write(flash->context, at, data, len) != 0 || !holds(ring, at, data, len)) {
		ring->errors++;
		return -EIO;
	}
	return 0;
}

static int store(struct pqmqtt_ring *ring, uint32_t sequence, pqmqtt_offset offset, uint8_t kind,
		 struct pqmqtt_span first, struct pqmqtt_span second)
{
	uint8_t header[TLV_HEADER];
	uint8_t check[CRC_BYTES];
	const struct pqmqtt_span parts[] = {
		{header, TLV_HEADER}, first, second, {check, CRC_BYTES}};
	const pqmqtt_offset total = footprint(ring, first.len + second.len);
	uint32_t crc = crc_of_place(sequence, offset);
	uint8_t chunk[WRITE_CHUNK];
	size_t part = 0;
	size_t taken = 0;
	int ret = 0;

	put_header(header, kind, first.len + second.len);
	for (int i = 0; i < 3; i++) {
		crc = pqmqtt_crc32(crc, parts[i].data, parts[i].len);
	}
	put32(check, crc);

	for (pqmqtt_offset done = 0; done < total && ret == 0; done += WRITE_CHUNK) {
		const size_t len = LESSER(total - done, WRITE_CHUNK);

		/* The second bound only keeps GCC 12 at -O3 from a false warning of overflow. */
		for (size_t i = 0; i < len && i < sizeof(chunk); i++) {
			for (; part < 4 && taken == parts[part].len; taken = 0) {
				part++;
			}
			chunk[i] = part < 4 ? parts[part].data[taken++] : BLANK;
		}
		ret = program(ring, address(ring, sequence, offset + done), chunk, len);
	}
	pqc_wipe(chunk, sizeof(chunk));
	return ret;
}

bool pqmqtt_ring_can_hold(const struct pqmqtt_ring *ring, size_t len)
{
	return footprint(ring, HEADER_BYTES + NOTE_MAX) + footprint(ring, len) <=
	       ring->flash->sector_size;
}

static void close_if_torn(struct pqmqtt_ring *ring)
{
	const pqmqtt_offset size = ring->flash->sector_size;

	ring->doubtful = true;
	if (!holds(ring, address(ring, ring->head, ring->offset), NULL, size - ring->offset)) {
		ring->offset = size;
	}
}

static int write_filler(struct pqmqtt_ring *ring)
{
	const uint8_t zeroes[WRITE_CHUNK] = {0};
	const int ret =
		program(ring, address(ring, ring->head, ring->offset), zeroes, sizeof(zeroes));

	ring->offset += ret == 0 ? WRITE_CHUNK : 0;
	ring->doubtful = ret != 0;
	return ret;
}

int pqmqtt_ring_append(struct pqmqtt_ring *ring, uint8_t kind, struct pqmqtt_span first,
		       struct pqmqtt_span second)
{
	const pqmqtt_offset size = footprint(ring, first.len + second.len);

	if ((ring->doubtful ? WRITE_CHUNK : 0) + size > ring->flash->sector_size - ring->offset) {
		return -ENOSPC;
	}
	if ((!ring->doubtful || write_filler(ring) == 0) &&
	    store(ring, ring->head, ring->offset, kind, first, second) == 0) {
		ring->offset += size;
		return 0;
	}
	close_if_torn(ring);
	return -EIO;
}

int pqmqtt_ring_erase(struct pqmqtt_ring *ring, uint32_t sequence)
{
	const struct pqmqtt_flash *flash = ring->flash;
	const pqmqtt_offset at = address(ring, sequence, 0);

	/* A sector that merely reads blank may be half erased, so only our own erase counts. */
	if (ring->erased != sequence &&
	    (flash->erase(flash->context, at) != 0 || !holds(ring, at, NULL, flash->sector_size))) {
		ring->errors++;
		return -EIO;
	}
	ring->erased = sequence;
	return 0;
}

void pqmqtt_ring_sweep(struct pqmqtt_ring *ring)
{
	struct pqmqtt_record record;

	for (pqmqtt_offset step = 1; step < ring->flash->sector_count; step++) {
		const uint32_t sequence = ring->head + step;
		const bool old = load(ring, sequence, 0, &record, NULL, 0) > 0 &&
				 get32(record.start + TLV_HEADER + HEADER_SEQUENCE) < ring->head;

		if (!old && !holds(ring, address(ring, sequence, 0), NULL, CHUNK)) {
			(void)pqmqtt_ring_erase(ring, sequence);
		}
	}
	pqc_wipe(&record, sizeof(record));
}

void pqmqtt_ring_purge(struct pqmqtt_ring *ring)
{
	for (pqmqtt_offset step = 1; step < ring->flash->sector_count; step++) {
		const uint32_t sequence = ring->head + step;

		if (!holds(ring, address(ring, sequence, 0), NULL, ring->flash->sector_size)) {
			(void)pqmqtt_ring_erase(ring, sequence);
		}
	}
}

static void make_header(const struct pqmqtt_ring *ring, uint32_t sequence,
			uint8_t header[HEADER_BYTES])
{
	uint8_t *at = put32(put8(put32(header, ring->magic), VERSION), sequence);

	put8(put32(put32(at, ring->flash->sector_size), ring->flash->sector_count),
	     ring->flash->write_size);
}

static int store_header(struct pqmqtt_ring *ring, uint32_t sequence, struct pqmqtt_span note)
{
	uint8_t header[HEADER_BYTES];

	make_header(ring, sequence, header);
	return store(ring, sequence, 0, RECORD_HEADER, (struct pqmqtt_span){header, HEADER_BYTES},
		     note);
}

int pqmqtt_ring_advance(struct pqmqtt_ring *ring, uint32_t sequence, struct pqmqtt_span note)
{
	int ret = pqmqtt_ring_erase(ring, sequence);

	ring->erased = 0;
	if (ret == 0) {
		ret = store_header(ring, sequence, note);
	}
	if (ret == 0) {
		ring->head = sequence;
		ring->offset = footprint(ring, HEADER_BYTES + note.len);
		ring->doubtful = false;
	}
	return ret;
}

static void keep_note(uint8_t note[NOTE_MAX], const uint8_t *found, size_t len)
{
	memset(note, 0, NOTE_MAX);
	memcpy(note, found, LESSER(len, NOTE_MAX));
}

/* Returns the length of the head's header, 0 in a blank ring, or a negative errno. */
static int find_head(struct pqmqtt_ring *ring, struct pqmqtt_record *record, uint8_t *note,
		     size_t note_len)
{
	const uint8_t *found = record->start + TLV_HEADER;
	uint8_t ours[HEADER_BYTES];
	int len = 0;

	make_header(ring, 0, ours);
	for (pqmqtt_offset sector = 0; sector < ring->flash->sector_count; sector++) {
		int ret = load(ring, sector, 0, record, NULL, 0);

		if (ret < 0) {
			return ret;
		}
		if (ret == 0 || record->kind != RECORD_HEADER || record->len < HEADER_SEQUENCE ||
		    get32(found) != ring->magic) {
			continue;
		}
		if (found[HEADER_SEQUENCE - 1] != VERSION ||
		    record->len < HEADER_BYTES + note_len ||
		    memcmp(found + HEADER_GEOMETRY, ours + HEADER_GEOMETRY,
			   HEADER_BYTES - HEADER_GEOMETRY) != 0) {
			return -ENOTSUP;
		}

		const uint32_t sequence = get32(found + HEADER_SEQUENCE);

		if (sequence > ring->head && sequence <= SEQUENCE_MAX &&
		    sequence % ring->flash->sector_count == sector) {
			ring->head = sequence;
			len = record->len;
			keep_note(note, found + HEADER_BYTES, record->len - HEADER_BYTES);
		}
	}
	return len;
}

static int find_end(struct pqmqtt_ring *ring, struct pqmqtt_record *record,
		    pqmqtt_offset header_len, uint8_t *note, size_t note_len)
{
	const pqmqtt_offset size = ring->flash->sector_size;
	pqmqtt_place place = RING_PLACE(ring->head, footprint(ring, header_len));
	bool alone = true;
	int ret;

	ring->offset = PLACE_OFFSET(place);
	while ((ret = pqmqtt_ring_read(ring, &place, RING_PLACE(ring->head, size), record, NULL,
				       0)) > 0) {
		alone = false;
		ring->offset = PLACE_OFFSET(place);
		if (record->kind == RECORD_NOTE && record->len >= note_len) {
			keep_note(note, record->start + TLV_HEADER, record->len);
		}
	}
	if (ret != 0) {
		return ret;
	}
	/* A later release may write longer notes, and error correction may bar a second write. */
	if (alone && (header_len > HEADER_BYTES + NOTE_MAX ||
		      store_header(ring, ring->head,
				   (struct pqmqtt_span){note, header_len - HEADER_BYTES}) != 0)) {
		ring->offset = size;
	}
	close_if_torn(ring);
	return 0;
}

int pqmqtt_ring_mount(struct pqmqtt_ring *ring, const struct pqmqtt_flash *flash, uint32_t magic,
		      uint8_t note[NOTE_MAX], size_t note_len)
{
	const pqmqtt_offset unit = flash->write_size;
	struct pqmqtt_record record;

	if (unit == 0 || unit > PQMQTT_FLASH_WRITE_SIZE_MAX || (unit & (unit - 1)) != 0 ||
	    flash->sector_size < 256 || flash->sector_size % unit != 0 || flash->sector_count < 2 ||
	    flash->sector_count > REGION_MAX / flash->sector_size ||
	    PLACE_OFFSET(flash->sector_size) != flash->sector_size) {
		return -EINVAL;
	}
	*ring = (struct pqmqtt_ring){.flash = flash, .magic = magic, .offset = flash->sector_size};

	int ret = find_head(ring, &record, note, note_len);

	if (ret > 0) {
		ret = find_end(ring, &record, (pqmqtt_offset)ret, note, note_len);
	}
	pqc_wipe(&record, sizeof(record));
	return ret;
}
