/* SPDX-License-Identifier: Apache-2.0 */

/* The provisioning image's frame, and the tags that code names (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_IMAGE_H_
#define PQMQTT_SRC_IMAGE_H_

#include <stdint.h>

#define IMAGE_MAGIC   "PQMP"
#define IMAGE_VERSION 1
/* The magic, the version and the length; and the CRC. */
#define IMAGE_HEADER  7U
#define IMAGE_TRAILER 4U

enum image_tag {
	IMAGE_NAME = 0x01,
	IMAGE_BROKER_HOST = 0x05,
	IMAGE_SEED = 0x09,
	IMAGE_MLDSA_KEY = 0x0A,
	IMAGE_MLKEM_KEY = 0x0B,
	IMAGE_SITE_MLKEM_KEY = 0x0C,
	IMAGE_SITE_MLDSA_KEY = 0x0D,
	IMAGE_MODES = 0x0E,
	IMAGE_MODE = 0x0F,
	IMAGE_HYBRID = 0x11,
	IMAGE_VOUCHER = 0x1D,
	/* Only in a device's own copy: the two seeds of keys that await their receipt. */
	IMAGE_NEXT_KEYS = 0xF0,
	/* Likewise: the network that is not in use, and the last update. */
	IMAGE_SECOND_NETWORK = 0xF1,
	IMAGE_ORDER = 0xF2,
};

/* What the command `set` may do with a field. */
enum image_access {
	/* Nothing. So it is with every tag that the table of fields lacks. */
	ACCESS_FIXED,
	ACCESS_SETTING,
	/* Change it on trial, since a wrong value cuts the device off. */
	ACCESS_NETWORK,
};

enum image_access pqmqtt_image_access(uint8_t tag);

/* alg(1) | key_id(2), before a signing key */
#define KEY_HEADER 3U

#endif /* PQMQTT_SRC_IMAGE_H_ */
