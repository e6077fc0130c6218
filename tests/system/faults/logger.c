/* SPDX-License-Identifier: Apache-2.0 */

#include "logger.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <pqmqtt/readings.h>

#include "units.h"

#define TLV_MAX (TLV_HEADER + SAMPLE_HEADER + PQMQTT_READINGS_MAX)

char logger_context[160];

static void require(bool holds, const char *otherwise)
{
	if (!holds) {
		printf("broken: %s (%s)\n", otherwise, logger_context);
		fflush(stdout);
		_Exit(1);
	}
}

static uint64_t rank(struct pqmqtt_sample_id id)
{
	return (uint64_t)id.boot << 32 | id.count;
}

/* A sample's TLV follows from its number. Some look like blank flash, and some like filler. */
static size_t make_sample(const struct logger *logger, struct pqmqtt_sample_id id,
			  uint8_t tlv[TLV_MAX])
{
	const uint32_t most = LESSER(logger->geometry.sector_size / 3, PQMQTT_READINGS_MAX);
	uint64_t seed = rank(id);
	const uint64_t draw = nor_random(&seed);
	const size_t len = (draw >> 8) % (draw % 4 == 0 ? most : most / 4);
	uint8_t *at = put_header(tlv, TAG_SAMPLE, SAMPLE_HEADER + len);

	at = put64(put64(at, rank(id)), draw);
	memset(at, (draw & 0x10) != 0 ? 0xFF : 0x00, len);
	for (size_t i = 0; i < len && (draw & 0x20) != 0; i++) {
		at[i] = (uint8_t)(draw >> i % 57);
	}
	return (size_t)(at - tlv) + len;
}

static void make_random(uint32_t store, uint8_t random[32])
{
	uint64_t seed = store;

	for (int i = 0; i < 32; i += 8) {
		put64(random + i, store == 0 ? 0 : nor_random(&seed));
	}
}

struct logger *logger_create(const struct geometry *geometry, uint64_t seed)
{
	struct logger *logger = calloc(1, sizeof(*logger));

	if (logger == NULL) {
		abort();
	}
	logger->geometry = *geometry;
	logger->chip = nor_create(geometry->sector_size,
				  geometry->state_sectors + geometry->outbox_sectors,
				  geometry->write_size, seed);
	logger->state_flash = nor_region(logger->chip, 0, geometry->state_sectors);
	logger->outbox_flash =
		nor_region(logger->chip, geometry->state_sectors, geometry->outbox_sectors);
	return logger;
}

void logger_destroy(struct logger *logger)
{
	require(logger->chip->violations == 0, "a unit was written twice");
	nor_destroy(logger->chip);
	free(logger);
}

void logger_copy(struct logger *to, const struct logger *from)
{
	nor_copy(to->chip, from->chip);
	memcpy(&to->state, &from->state,
	       offsetof(struct logger, ledger) - offsetof(struct logger, state) +
		       from->entries * sizeof(struct entry));
}

static bool is_in_gap(const struct logger *logger, struct pqmqtt_sample_id id)
{
	const struct pqmqtt_gap *gap = &logger->outbox.gap;

	return gap->dropped > 0 && rank(gap->first) <= rank(id) && rank(id) <= rank(gap->last);
}

/*
 * Reads up to `most` samples, and checks each, and that none that is owed lies before or between
 * them, nor after the last of all. Returns false if the flash could not be read.
 */
static bool walk(struct logger *logger, struct pqmqtt_cursor *cursor, uint32_t most, bool settle)
{
	struct entry *entry = logger->ledger;
	const struct entry *end = entry + logger->entries;
	uint32_t in_gap = 0;
	int32_t len = 1;

	for (uint32_t n = 0; n < most && len > 0; n++) {
		struct pqmqtt_sample_id id;
		uint8_t found[TLV_MAX];
		uint8_t expected[TLV_MAX];

		len = pqmqtt_outbox_read(&logger->outbox, cursor, &id, found, sizeof(found));
		if (len < 0) {
			require(logger->ailing || logger->chip->off, "a read failed");
			return false;
		}
		for (; entry < end && (len == 0 || rank(entry->id) < rank(id)); entry++) {
			require(entry->fate != FATE_OWED || is_in_gap(logger, entry->id),
				"a sample was lost");
			in_gap += entry->fate == FATE_OWED;
		}
		if (len == 0) {
			break;
		}
		require((size_t)len == make_sample(logger, id, expected) &&
				memcmp(found, expected, (size_t)len) == 0,
			"a sample changed");
		if (entry < end && rank(entry->id) == rank(id)) {
			entry->fate = settle ? FATE_SETTLED : entry->fate;
			entry++;
		} else {
			/* A write that failed its read-back is made again, and both may be whole.
			 */
			require(logger->ailing && entry > logger->ledger &&
					rank(entry[-1].id) == rank(id),
				"a sample came twice, out of order or from nowhere");
		}
	}
	require(in_gap <= logger->outbox.gap.dropped, "a gap counts too few");
	require(logger->outbox.gap.dropped == 0 || !logger->geometry.refuse_when_full,
		"an outbox that refuses has dropped");
	return true;
}

bool logger_store_state(struct logger *logger)
{
	logger->state.settings_generation = ++logger->stores_begun;
	make_random(logger->stores_begun, logger->state.random);

	const int ret = logger->stores_begun % 3 == 0 ? pqmqtt_state_renew(&logger->state)
						      : pqmqtt_state_store(&logger->state);

	if (ret == 0 && !logger->chip->off) {
		logger->store_promised = logger->stores_begun;
		return true;
	}
	require(logger->ailing || logger->chip->off, "the state cannot be stored");
	return false;
}

bool logger_boot(struct logger *logger)
{
	struct pqmqtt_state *state = &logger->state;
	uint8_t random[32];

	require(logger->chip->violations == 0, "a unit was written twice");
	if (pqmqtt_state_load(state, &logger->state_flash) != 0 ||
	    pqmqtt_outbox_mount(&logger->outbox, &logger->outbox_flash,
				logger->geometry.refuse_when_full) != 0 ||
	    logger->chip->off) {
		require(logger->ailing || logger->chip->off, "the mount failed");
		return false;
	}
	require(state->settings_generation >= logger->store_promised &&
			state->boot >= logger->next.boot,
		"the state went back");
	make_random(state->settings_generation, random);
	require(memcmp(random, state->random, sizeof(random)) == 0, "the state is a mixture");

	struct pqmqtt_cursor cursor = logger->outbox.tail;

	state->boot++;
	if (!walk(logger, &cursor, UINT32_MAX, false) || !logger_store_state(logger)) {
		return false;
	}
	logger->next = (struct pqmqtt_sample_id){state->boot, 0};
	return true;
}

bool logger_append(struct logger *logger)
{
	const struct pqmqtt_sample_id id = logger->next;
	const uint32_t waiting = pqmqtt_outbox_after(&logger->outbox, logger->outbox.tail);
	uint8_t tlv[TLV_MAX];
	const size_t head = TLV_HEADER + SAMPLE_HEADER;
	const size_t len = make_sample(logger, id, tlv);
	const int ret = pqmqtt_outbox_append(&logger->outbox, id, get64(tlv + head - 8),
					     (struct pqmqtt_span){tlv + head, len - head});
	const bool stored = ret == 0 && !logger->chip->off;

	if (ret == -ENOSPC) {
		require(logger->geometry.refuse_when_full && waiting > 0, "it is not full");
		return false;
	}
	require(stored || logger->ailing || logger->chip->off, "a sample cannot be stored");
	require(logger->entries < LEDGER_MAX, "the ledger is too small");
	logger->ledger[logger->entries++] = (struct entry){id, stored ? FATE_OWED : FATE_UNSURE};
	logger->next.count++;
	return stored;
}

void logger_deliver(struct logger *logger, uint32_t samples)
{
	struct pqmqtt_cursor cursor = logger->outbox.tail;

	if (walk(logger, &cursor, samples, true)) {
		pqmqtt_outbox_release(&logger->outbox, cursor);
		require(samples < UINT32_MAX || pqmqtt_outbox_after(&logger->outbox, cursor) == 0,
			"the backlog does not drain");
	}
}

void logger_report_gap(struct logger *logger)
{
	const struct pqmqtt_gap echoed = logger->outbox.gap;
	struct pqmqtt_cursor cursor = logger->outbox.tail;
	struct pqmqtt_sample_id oldest = {UINT32_MAX, UINT32_MAX};

	if (pqmqtt_outbox_read(&logger->outbox, &cursor, &oldest, NULL, 0) < 0) {
		return;
	}
	/* What is still in the outbox stays owed, even if the gap's range takes it in. */
	for (uint32_t i = 0; i < logger->entries; i++) {
		struct entry *entry = &logger->ledger[i];

		if (is_in_gap(logger, entry->id) && rank(entry->id) < rank(oldest)) {
			entry->fate = FATE_SETTLED;
		}
	}
	pqmqtt_outbox_close_gap(&logger->outbox, &echoed);
}

void logger_idle(struct logger *logger)
{
	pqmqtt_outbox_checkpoint(&logger->outbox);
	if (pqmqtt_outbox_wants_erase(&logger->outbox)) {
		(void)pqmqtt_outbox_erase_ahead(&logger->outbox);
	}
}
