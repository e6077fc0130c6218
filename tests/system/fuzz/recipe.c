/* SPDX-License-Identifier: Apache-2.0 */

#include "fuzz.h"

#include "crc32.h"
#include "units.h"

/* A little over the largest provisioning image. */
#define EXPANDED_MAX 8300U
#define DEPTH_MAX    8U
/* As text it is a digit, and as a TLV's length it overruns. */
#define FILLER       '1'

enum code {
	/* The next byte, as it is. */
	LITERAL = 0xF0,
	/* As many fillers as the next two bytes say. */
	RUN,
	/* Two bytes that count what follows, up to the matching CLOSE or the end. */
	OPEN,
	CLOSE,
	/* The CRC-32 of everything so far. */
	CRC,
};

struct block block_copy(const void *data, size_t len)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): ASan guards an empty block. */
	const struct block block = {malloc(len), len};

	CHECK(block.data != NULL);
	memcpy(block.data, data, len);
	return block;
}

static void close_length(uint8_t *start, const uint8_t *end)
{
	put16(start - 2, (uint16_t)(end - start));
}

struct block recipe_expand(const uint8_t *recipe, size_t len)
{
	/* No code but RUN writes more than four bytes. */
	static uint8_t out[EXPANDED_MAX + 4];
	struct pqmqtt_span input = {recipe, len};
	uint8_t *open[DEPTH_MAX];
	size_t depth = 0;
	uint8_t *at = out;

	while (input.len > 0 && at < out + EXPANDED_MAX) {
		const uint8_t code = take_byte(&input);

		if (code < LITERAL || code > CRC) {
			*at++ = code;
		} else if (code == LITERAL) {
			*at++ = take_byte(&input);
		} else if (code == RUN) {
			size_t run = (size_t)take_byte(&input) << 8;

			run |= take_byte(&input);
			run = LESSER(run % 8192, (size_t)(out + EXPANDED_MAX - at));
			at = (uint8_t *)memset(at, FILLER, run) + run;
		} else if (code == OPEN && depth < DEPTH_MAX) {
			at = open[depth++] = put16(at, 0);
		} else if (code == CLOSE && depth > 0) {
			close_length(open[--depth], at);
		} else if (code == CRC) {
			at = put32(at, pqmqtt_crc32(0, out, (size_t)(at - out)));
		}
	}
	while (depth > 0) {
		close_length(open[--depth], at);
	}
	return block_copy(out, (size_t)(at - out));
}

bool take_part(struct pqmqtt_span *list, struct pqmqtt_tlv *part)
{
	if (list->len < TLV_HEADER) {
		return false;
	}

	const size_t len = LESSER(get16(list->data + 1), list->len - TLV_HEADER);

	*part = (struct pqmqtt_tlv){list->data[0], {list->data + TLV_HEADER, len}};
	list->data += TLV_HEADER + len;
	list->len -= TLV_HEADER + len;
	return true;
}
