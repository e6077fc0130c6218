/* SPDX-License-Identifier: Apache-2.0 */

/* Checks a firmware image (docs/reference/protocol.md). The boot loader has this file too. */

#ifndef PQMQTT_SRC_UPDATE_CHECK_H_
#define PQMQTT_SRC_UPDATE_CHECK_H_

#include <pqmqtt/update.h>

#define FIRMWARE_MAGIC UINT32_C(0x96F3B83D)

/* What an image that has passed says of itself. */
struct pqmqtt_firmware_facts {
	uint32_t version;
	struct pqmqtt_ecdsa_claim ecdsa;
};

/*
 * Checks the form, the keys, the ML-DSA signature and the board of the image in the first `size`
 * bytes of `firmware->spare`. Its version and its ECDSA signature are left to the caller.
 */
enum pqmqtt_update_fault pqmqtt_firmware_check(const struct pqmqtt_firmware *firmware,
					       uint32_t size, uint8_t *scratch, size_t scratch_size,
					       struct pqmqtt_firmware_facts *facts);

/* False once the boot loader has erased the slot's image. */
bool pqmqtt_firmware_is_there(const struct pqmqtt_flash *slot);

#endif /* PQMQTT_SRC_UPDATE_CHECK_H_ */
