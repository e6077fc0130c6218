/* SPDX-License-Identifier: Apache-2.0 */

/* The settings region: two slots, each a header and a whole image (docs/reference/storage.md). */

#ifndef PQMQTT_SRC_MANAGE_SLOTS_H_
#define PQMQTT_SRC_MANAGE_SLOTS_H_

#include <pqmqtt/platform.h>

#define SLOT_HEADER 32U
#define SLOT_ORIGIN 8U

struct pqmqtt_slot {
	/* Rises with each write. A slot counts once the state has its generation. */
	uint32_t generation;
	/* From the hash of the provisioned image that it descends from. */
	uint8_t origin[SLOT_ORIGIN];
	uint32_t counter;
	uint8_t outcome;
};

/* Whether each half of the region holds a header, and an image of up to `size` bytes. */
bool pqmqtt_slots_fit(const struct pqmqtt_flash *flash, size_t size);

/*
 * Reads slot 0 or 1. `image` has `size` bytes, and may be overwritten whatever the result.
 * Returns 1, 0 if the slot is blank, damaged or too large, -ENOTSUP for a newer version, or -EIO.
 */
int pqmqtt_slot_read(const struct pqmqtt_flash *flash, unsigned int index, struct pqmqtt_slot *slot,
		     uint8_t *image, size_t size);

/*
 * Erases a slot, writes it and reads it back. The image is padded in place, to a multiple of
 * PQMQTT_FLASH_WRITE_SIZE_MAX. Returns 0 or -EIO.
 */
int pqmqtt_slot_write(const struct pqmqtt_flash *flash, unsigned int index,
		      const struct pqmqtt_slot *slot, uint8_t *image);

#endif /* PQMQTT_SRC_MANAGE_SLOTS_H_ */
