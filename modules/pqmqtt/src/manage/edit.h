/* SPDX-License-Identifier: Apache-2.0 */

/* Reads and rewrites a provisioning image that has passed pqmqtt_provision_parse(). */

#ifndef PQMQTT_SRC_MANAGE_EDIT_H_
#define PQMQTT_SRC_MANAGE_EDIT_H_

#include <stdbool.h>

#include "../image.h"
#include "../tlv.h"

static inline size_t pqmqtt_image_len(const uint8_t *image)
{
	return IMAGE_HEADER + get16(image + IMAGE_HEADER - 2) + IMAGE_TRAILER;
}

/* A tag's value. Its data is NULL if the tag is absent. */
struct pqmqtt_span pqmqtt_list_find(struct pqmqtt_span list, uint8_t tag);
struct pqmqtt_span pqmqtt_image_find(const uint8_t *image, uint8_t tag);

/*
 * Writes the image with each TLV of `changes` in place of its own; an empty one only removes. The
 * result is still to be parsed. False: `changes` is malformed, or the result is over `size`.
 */
bool pqmqtt_image_edit(uint8_t *out, size_t size, const uint8_t *image, struct pqmqtt_span changes);

#endif /* PQMQTT_SRC_MANAGE_EDIT_H_ */
