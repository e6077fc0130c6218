/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: index(1) | failing_read(1) | header(32) | image. The header's magic, version, length and
 * two CRCs, and the image's last four bytes, are given as differences from the right ones.
 */

#include "flash.h"

#include "crc32.h"
#include "manage/edit.h"
#include "manage/slots.h"
#include "units.h"

#define HALF       (2 * FLASH_SECTOR)
#define IMAGE_SIZE 96U

static struct flash flash;

static void mix(uint8_t *at, uint32_t value)
{
	put32(at, get32(at) ^ value);
}

/* Returns whether the slot is whole and fits, whatever its version. */
static bool fill(uint8_t *header, struct pqmqtt_span input)
{
	const uint8_t *given = input.data;
	const size_t len = LESSER(input.len, HALF) - SLOT_HEADER;
	uint8_t *image = header + SLOT_HEADER;
	const uint32_t crc = pqmqtt_crc32(0, given + SLOT_HEADER, len - 4);

	memcpy(header, given, SLOT_HEADER + len);
	mix(image + len - 4, crc);
	mix(header, get32((const uint8_t *)"PQMC"));
	mix(header + 4, UINT32_C(1) << 24 | len);
	mix(header + 24, crc);
	mix(header + 28, pqmqtt_crc32(0, header, 28));
	return get16(given + 6) == 0 && get32(given + 24) == 0 &&
	       get32(given + SLOT_HEADER + len - 4) == 0 && len >= 11 && len <= IMAGE_SIZE &&
	       get16(image + 5) == len - 11;
}

/* Writing what was read must give the same bytes, in the other slot. */
static void check_accepted(unsigned int index, const struct pqmqtt_slot *slot, uint8_t *image)
{
	const size_t len = SLOT_HEADER + pqmqtt_image_len(image);

	flash.failing_read = 0;
	CHECK(pqmqtt_slot_write(&flash.driver, !index, slot, image) == 0);
	CHECK(memcmp(flash.bytes, flash.bytes + HALF, len) == 0);
}

static void read_slot(struct pqmqtt_span input)
{
	const unsigned int index = take_byte(&input) % 2;
	const uint8_t failing_read = take_byte(&input);
	uint8_t image[IMAGE_SIZE];
	struct pqmqtt_slot slot;

	flash_init(&flash, 4, 32);
	flash.failing_read = failing_read;

	const bool whole = fill(flash.bytes + index * HALF, input);
	const bool ours = get32(input.data) == 0 && get32(input.data + 28) == 0;
	const int ret = pqmqtt_slot_read(&flash.driver, index, &slot, image, sizeof(image));

	CHECK(flash.changes == 0);
	if (failing_read > 0 && flash.failing_read == 0) {
		CHECK(ret == -EIO);
	} else if (ours && input.data[4] != 0) {
		CHECK(ret == -ENOTSUP);
	} else {
		CHECK(ret == (ours && whole));
	}
	if (ret == 1) {
		check_accepted(index, &slot, image);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block input = recipe_expand(data, size);

	if (input.len >= 2 + SLOT_HEADER + 4) {
		read_slot(block_span(input));
	}
	free(input.data);
	return 0;
}
