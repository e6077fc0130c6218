/* SPDX-License-Identifier: Apache-2.0 */

/* Input: a list of TLVs, which is taken both as a body and as one sample's readings. */

#include "fuzz.h"

#include <pqmqtt/readings.h>

/* The rules of docs/reference/protocol.md, by another method than tlv.c's. */
static bool tiles(struct pqmqtt_span list)
{
	size_t at = 0;

	while (at + 3 <= list.len) {
		at += 3 + (size_t)get16(list.data + at + 1);
	}
	return at == list.len;
}

static bool is_number(uint8_t tag)
{
	return tag >= 0x10 && tag <= 0x5F;
}

static bool are_readings(struct pqmqtt_span list)
{
	uint8_t seen[0x60][256 / 8] = {0};
	struct pqmqtt_tlv part;
	bool valid = tiles(list);

	while (valid && take_part(&list, &part)) {
		if (is_number(part.tag)) {
			const uint8_t index = part.value.len > 0 ? part.value.data[0] : 0;

			valid = part.value.len == 9 &&
				(seen[part.tag][index / 8] >> index % 8 & 1) == 0;
			seen[part.tag][index / 8] |= 1U << index % 8;
		}
	}
	return valid;
}

static bool is_body(struct pqmqtt_span list)
{
	struct pqmqtt_tlv part;
	bool valid = tiles(list);

	while (valid && take_part(&list, &part)) {
		valid = part.tag != 0x01 || (part.value.len >= 16 &&
					     are_readings((struct pqmqtt_span){
						     part.value.data + 16, part.value.len - 16}));
	}
	return valid;
}

/* Whatever the builders are given, they stay in their buffer and write what the parser accepts. */
static void rebuild(struct block input, size_t size)
{
	const struct block buffer = block_copy(input.data, size);
	struct pqmqtt_readings readings = {.data = buffer.data, .size = buffer.len};
	struct pqmqtt_span list = block_span(input);
	struct pqmqtt_tlv part;

	while (take_part(&list, &part)) {
		const uint8_t *value = part.value.data;
		const size_t before = readings.len;
		const bool number = part.value.len == 9;
		const int ret =
			number ? pqmqtt_readings_add(&readings, part.tag, value[0],
						     (int64_t)get64(value + 1))
			       : pqmqtt_readings_add_opaque(&readings, value, part.value.len);

		CHECK(readings.len == before + (ret == 0 ? 3 + part.value.len : 0));
		if (ret == 0) {
			CHECK(buffer.data[before] == (number ? part.tag : 0x7F));
			CHECK(memcmp(buffer.data + before + 3, value, part.value.len) == 0);
		}
	}
	CHECK(are_readings((struct pqmqtt_span){readings.data, readings.len}));
	free(buffer.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block input = recipe_expand(data, size);
	const struct pqmqtt_span list = block_span(input);

	CHECK(pqmqtt_check_readings(list) == (are_readings(list) ? 0 : -EBADMSG));
	CHECK(pqmqtt_check_body(list) == (is_body(list) ? 0 : -EBADMSG));
	/* Half of the time, the buffer is one byte too small. */
	rebuild(input, input.len & ~(size_t)1);
	free(input.data);
	return 0;
}
