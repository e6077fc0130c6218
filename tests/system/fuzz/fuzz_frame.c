/* SPDX-License-Identifier: Apache-2.0 */

/* Input: a frame. */

#include "fuzz.h"

#include "frame.h"

/* FIPS 204, table 2, and the ECDSA baseline. */
static size_t signature_bytes(uint8_t algorithm)
{
	static const uint16_t sizes[256] = {
		[0x44] = 2420, [0x65] = 3309, [0x87] = 4627, [0x25] = 64};

	CHECK(sizes[algorithm] != 0);
	return sizes[algorithm];
}

static void check_accepted(struct block input, struct pqmqtt_frame frame)
{
	CHECK(input.len >= 3 && frame.type == input.data[0]);
	CHECK(frame.body.data == input.data + 3 && frame.body.len == get16(input.data + 1));

	const size_t end = 3 + frame.body.len;

	if (frame.type == FRAME_SIGNED) {
		CHECK(input.len == end + 9 + signature_bytes(input.data[end]));
		CHECK(input.len == end + 9 + get16(input.data + end + 7));
	} else {
		CHECK(input.len == end);
	}
	if (frame.type == FRAME_PLAIN || frame.type == FRAME_SIGNED) {
		CHECK(pqmqtt_check_body(frame.body) == 0);
	} else if (frame.type == FRAME_SEALED) {
		CHECK(frame.body.len >= 35);
	} else {
		CHECK(frame.type == FRAME_MESSAGE_1 || frame.type == FRAME_MESSAGE_2);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block input = recipe_expand(data, size);
	struct pqmqtt_frame frame;
	const int ret = pqmqtt_frame_parse(&frame, input.data, input.len);

	if (ret == 0) {
		check_accepted(input, frame);
	} else {
		CHECK(ret == -EBADMSG);
	}
	free(input.data);
	return 0;
}
