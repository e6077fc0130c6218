/* SPDX-License-Identifier: Apache-2.0 */

#include "edit.h"

#include "../crc32.h"

static struct pqmqtt_span fields(const uint8_t *image)
{
	return (struct pqmqtt_span){image + IMAGE_HEADER, get16(image + IMAGE_HEADER - 2)};
}

struct pqmqtt_span pqmqtt_list_find(struct pqmqtt_span list, uint8_t tag)
{
	struct pqmqtt_tlv tlv;

	while (pqmqtt_tlv_take(&list, &tlv) > 0) {
		if (tlv.tag == tag) {
			return tlv.value;
		}
	}
	return (struct pqmqtt_span){NULL, 0};
}

struct pqmqtt_span pqmqtt_image_find(const uint8_t *image, uint8_t tag)
{
	return pqmqtt_list_find(fields(image), tag);
}

/* Adds the TLVs of `list` that are not empty, and whose tags `except` lacks. NULL: it cannot. */
static uint8_t *copy(uint8_t *at, const uint8_t *end, struct pqmqtt_span list,
		     struct pqmqtt_span except)
{
	struct pqmqtt_tlv tlv;
	int ret;

	while ((ret = pqmqtt_tlv_take(&list, &tlv)) > 0) {
		if (tlv.value.len == 0 || pqmqtt_list_find(except, tlv.tag).data != NULL) {
			continue;
		}
		if (TLV_HEADER + tlv.value.len > (size_t)(end - at)) {
			return NULL;
		}
		at = put_bytes(put_header(at, tlv.tag, tlv.value.len), tlv.value.data,
			       tlv.value.len);
	}
	return ret == 0 ? at : NULL;
}

bool pqmqtt_image_edit(uint8_t *out, size_t size, const uint8_t *image, struct pqmqtt_span changes)
{
	const uint8_t *end = out + size - IMAGE_TRAILER;
	uint8_t *at = copy(out + IMAGE_HEADER, end, fields(image), changes);

	if (at != NULL) {
		at = copy(at, end, changes, (struct pqmqtt_span){NULL, 0});
	}
	if (at != NULL) {
		put_header(put_bytes(out, IMAGE_MAGIC, sizeof(IMAGE_MAGIC) - 1), IMAGE_VERSION,
			   (size_t)(at - out) - IMAGE_HEADER);
		put32(at, pqmqtt_crc32(0, out, (size_t)(at - out)));
	}
	return at != NULL;
}
