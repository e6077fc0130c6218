/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: the outbox partition (flash.h); bit 3 of its first byte makes a full one refuse. Whatever
 * it holds, only intact samples come out, and a new one is kept, with every drop on record.
 */

#include "flash.h"

#include "outbox.h"

static struct flash flash;

static void check_samples(const struct pqmqtt_outbox *outbox, struct pqmqtt_span parts)
{
	struct pqmqtt_cursor cursor = outbox->tail;
	struct pqmqtt_sample_id id;
	/* Some records fit this, and some do not. */
	uint8_t out[100];
	uint32_t samples = 0;
	int32_t len;

	while ((len = pqmqtt_outbox_read(outbox, &cursor, &id, out, sizeof(out))) > 0) {
		CHECK(++samples <= outbox->end.ordinal && id.boot <= outbox->highest_boot);
		CHECK(len >= (int32_t)(TLV_HEADER + SAMPLE_HEADER));
		if ((size_t)len <= sizeof(out)) {
			const struct pqmqtt_span value = {out + TLV_HEADER, len - TLV_HEADER};

			CHECK(out[0] == TAG_SAMPLE && get16(out + 1) == value.len);
			CHECK(id.boot == get32(value.data) && id.count == get32(value.data + 4));
			CHECK(flash_was_given(parts, RECORD_SAMPLE, 0, value));
		}
	}
	CHECK(len == 0 && samples == pqmqtt_outbox_after(outbox, outbox->tail));
}

static void check_append(struct pqmqtt_outbox *outbox)
{
	static const uint8_t readings[] = {0x7F, 0, 1, 0x5A};
	const struct pqmqtt_sample_id id = {UINT32_MAX, 7};
	const uint32_t waiting = pqmqtt_outbox_after(outbox, outbox->tail);
	const uint32_t dropped = outbox->gap.dropped;
	struct pqmqtt_outbox found;
	const int ret = pqmqtt_outbox_append(outbox, id, 0,
					     (struct pqmqtt_span){readings, sizeof(readings)});

	CHECK(outbox->overflowed == 0 || !outbox->refuse_when_full);
	if (ret != 0) {
		CHECK(ret == -ENOSPC && outbox->refuse_when_full && flash.changes == 0);
		return;
	}
	CHECK(pqmqtt_outbox_mount(&found, &flash.driver, false) == 0);
	CHECK(found.highest_boot == id.boot && found.gap.dropped == dropped + outbox->overflowed);
	CHECK(pqmqtt_outbox_after(&found, found.tail) == waiting + 1 - outbox->overflowed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block input = recipe_expand(data, size);
	const struct pqmqtt_span parts = flash_fill(&flash, "PQMO", 3, block_span(input));
	const bool may_fail = flash.failing_read > 0;
	struct pqmqtt_outbox outbox;
	const int ret =
		pqmqtt_outbox_mount(&outbox, &flash.driver, input.len > 0 && (input.data[0] & 8));

	CHECK(flash.changes == 0);
	CHECK(ret == 0 || ret == -ENOTSUP || (ret == -EIO && may_fail && flash.failing_read == 0));
	flash.failing_read = 0;
	if (ret == 0) {
		check_samples(&outbox, parts);
	}
	if (ret == 0 && outbox.ring.head < FLASH_LAST_SEQUENCE) {
		check_append(&outbox);
	}
	free(input.data);
	return 0;
}
