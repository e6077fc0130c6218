/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: shortfall(1) | a TLV with an image's fields | changes. The editor needs only a sound list
 * of fields, so these images are short. Its buffer is up to three bytes too small for the result.
 */

#include "fuzz.h"

#include "crc32.h"
#include "manage/edit.h"

#define IMAGE_MAX 8400U

/* Wraps the fields that end at `end`, and returns the image's length. */
static size_t finish(uint8_t *image, uint8_t *end)
{
	put_header(put_bytes(image, "PQMP", 4), 1, (size_t)(end - image) - 7);
	return (size_t)(put32(end, pqmqtt_crc32(0, image, (size_t)(end - image))) - image);
}

/* Adds the TLVs of `list` that are not `dropped`, and that have `least` bytes or more. */
static uint8_t *add(uint8_t *at, struct pqmqtt_span list, const bool dropped[256], size_t least)
{
	struct pqmqtt_tlv part;

	while (take_part(&list, &part)) {
		if (!dropped[part.tag] && part.value.len >= least) {
			at = put_bytes(put_header(at, part.tag, part.value.len), part.value.data,
				       part.value.len);
		}
	}
	return at;
}

/* Marks the tags of `changes`, and says whether it is well formed. */
static bool survey(struct pqmqtt_span changes, bool tags[256])
{
	const uint8_t *end = changes.data;
	struct pqmqtt_tlv part;

	for (struct pqmqtt_span rest = changes; take_part(&rest, &part);) {
		tags[part.tag] = true;
		end += 3 + (size_t)get16(end + 1);
	}
	return (size_t)(end - changes.data) == changes.len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const bool none[256];
	static uint8_t draft[IMAGE_MAX];
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span changes = block_span(expanded);
	const size_t shortfall = take_byte(&changes) % 4;
	struct pqmqtt_tlv fields = {0, {changes.data, 0}};
	bool changed[256] = {false};

	(void)take_part(&changes, &fields);

	const struct block image =
		block_copy(draft, finish(draft, add(draft + 7, fields.value, none, 0)));
	const bool well_formed = survey(changes, changed);
	const size_t len =
		finish(draft, add(add(draft + 7, fields.value, changed, 1), changes, none, 1));
	/* Every caller has room for an image without fields. */
	const struct block out = block_copy(draft, len >= 11 + shortfall ? len - shortfall : len);

	memset(out.data, 0, out.len);

	const bool edited = pqmqtt_image_edit(out.data, out.len, image.data, changes);

	CHECK(edited == (well_formed && out.len == len));
	if (edited) {
		CHECK(memcmp(out.data, draft, len) == 0 && pqmqtt_image_len(out.data) == len);
		CHECK(len == 11 || pqmqtt_image_find(out.data, draft[7]).data == out.data + 10);
	}
	free(out.data);
	free(image.data);
	free(expanded.data);
	return 0;
}
