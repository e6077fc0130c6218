/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file Lets the site update a managed publisher's firmware (docs/guide/updating.md).
 *
 * This is the interface for ports. Name pqmqtt_updating and a struct pqmqtt_firmware in the
 * publisher's configuration, and give the platform a `restart`.
 */

#ifndef PQMQTT_UPDATE_H_
#define PQMQTT_UPDATE_H_

#include <pqmqtt/management.h>

#define PQMQTT_FINGERPRINT_BYTES 32
#define PQMQTT_BOARD_MAX         64
#define PQMQTT_P256_KEY_BYTES    65

#define PQMQTT_VERSION(major, minor, patch)                                                        \
	((uint32_t)(major) << 24 | (uint32_t)(minor) << 16 | (uint32_t)(patch))

/** The least uplink buffer in which an image can be checked, by the set of the firmware's key. */
#define PQMQTT_CHECK_BYTES(mldsa)                                                                  \
	(PQMQTT_P256_KEY_BYTES + 1U + PQC_MLDSA_PK_BYTES(mldsa) + PQC_MLDSA_SIG_BYTES(mldsa))

/** These numbers go on the wire, and into flash. So do the faults'. */
enum pqmqtt_update_phase {
	PQMQTT_UPDATE_NONE = 0,
	PQMQTT_UPDATE_DOWNLOADING = 1,
	/** The image has passed, and awaits the restart. */
	PQMQTT_UPDATE_READY = 2,
	PQMQTT_UPDATE_TRIAL = 3,
	PQMQTT_UPDATE_DONE = 4,
	PQMQTT_UPDATE_REFUSED = 5,
	PQMQTT_UPDATE_REVERTED = 6,
};

enum pqmqtt_update_fault {
	PQMQTT_FAULT_NONE = 0,
	PQMQTT_FAULT_MALFORMED = 1,
	PQMQTT_FAULT_TOO_LARGE = 2,
	PQMQTT_FAULT_UNSIGNED = 3,
	PQMQTT_FAULT_NO_MLDSA = 4,
	PQMQTT_FAULT_NO_ECDSA = 5,
	PQMQTT_FAULT_OTHER_KEYS = 6,
	PQMQTT_FAULT_BAD_MLDSA = 7,
	PQMQTT_FAULT_BAD_ECDSA = 8,
	PQMQTT_FAULT_OTHER_BOARD = 9,
	PQMQTT_FAULT_NOT_NEWER = 10,
	PQMQTT_FAULT_FLASH = 11,
	PQMQTT_FAULT_WITHDRAWN = 12,
	PQMQTT_FAULT_BOOT_LOADER = 13,
	PQMQTT_FAULT_CRASHED = 14,
	PQMQTT_FAULT_NO_RECEIPT = 15,
	PQMQTT_FAULT_RESET = 16,
};

/** An image's classical signature, which covers the SHA-256 of its first `len` bytes. */
struct pqmqtt_ecdsa_claim {
	uint32_t len;
	uint8_t key[PQMQTT_P256_KEY_BYTES];
	/** r and s. */
	uint8_t signature[64];
};

/** A board with MCUboot. The callbacks get the platform's context, and return 0 or an errno. */
struct pqmqtt_firmware {
	/** The slot that is not running. */
	struct pqmqtt_flash spare;
	/** The largest image, which leaves the slot's end to the boot loader. */
	uint32_t capacity;
	/** Of the running image. */
	uint32_t version;
	/** The boot loader will put the other image back, unless this one is confirmed. */
	bool on_trial;
	/** How long a trial waits for a receipt, beyond the interval between samples. */
	uint32_t trial_ms;
	const char *board;
	/** Of the two public keys that an image must be signed with. */
	const uint8_t *fingerprint;
	int (*check_ecdsa)(const struct pqmqtt_flash *slot, const struct pqmqtt_ecdsa_claim *claim);
	/** Asks the boot loader to try the spare slot's image at the next start. */
	int (*request_trial)(void *context);
	int (*confirm)(void *context);
};

extern const struct pqmqtt_updating pqmqtt_updating;

/** A `check_ecdsa` on the PSA Crypto API. */
int pqmqtt_psa_check_ecdsa(const struct pqmqtt_flash *slot, const struct pqmqtt_ecdsa_claim *claim);

/** The cause, in a few words. */
const char *pqmqtt_update_fault_text(enum pqmqtt_update_fault fault);

#endif /* PQMQTT_UPDATE_H_ */
