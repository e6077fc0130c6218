/* SPDX-License-Identifier: Apache-2.0 */

/* A few small sectors in RAM, which a recipe can fill with records whose CRCs are right. */

#ifndef TESTS_FUZZ_FLASH_H_
#define TESTS_FUZZ_FLASH_H_

#include <pqmqtt/platform.h>

#include "fuzz.h"

#define FLASH_SECTOR      256U
#define FLASH_SECTORS_MAX 4U

/* The core stops counting sectors at INT32_MAX, which no flash lives to see. */
#define FLASH_LAST_SEQUENCE ((uint32_t)INT32_MAX - FLASH_SECTORS_MAX)

struct flash {
	struct pqmqtt_flash driver;
	uint8_t bytes[FLASH_SECTORS_MAX * FLASH_SECTOR];
	/* Erases, and writes that changed something. */
	uint32_t changes;
	/* Counts down: the read that finds it 1 fails. */
	uint8_t failing_read;
};

/* Blank flash. Going out of bounds or out of alignment, or changing a written byte, aborts. */
void flash_init(struct flash *flash, uint32_t sectors, uint8_t write_size);

/*
 * Flash as `input` describes it: geometry(1) | failing_read(1) | parts, each a TLV.
 *
 * 0x03   A header, which starts the sector of its sequence number. Its magic, version and geometry
 *        are given as differences from the right ones. 0xA3 does the same in the wrong sector.
 * 0xA1   Raw bytes.
 * 0xA2   Damage: address(2) | bits to flip(1).
 * other  A record of that kind.
 *
 * Returns the parts.
 */
struct pqmqtt_span flash_fill(struct flash *flash, const char magic[4], uint32_t least_sectors,
			      struct pqmqtt_span input);

/* Whether a part with this tag holds these bytes at `offset`. */
bool flash_was_given(struct pqmqtt_span parts, uint8_t tag, size_t offset,
		     struct pqmqtt_span bytes);

#endif /* TESTS_FUZZ_FLASH_H_ */
