/* SPDX-License-Identifier: Apache-2.0 */

/* Whose samples an outbox holds (docs/reference/storage.md). It guards against slips alone. */

#ifndef PQMQTT_SRC_OWNER_H_
#define PQMQTT_SRC_OWNER_H_

#include <stdbool.h>

#include <pqmqtt/provision.h>

#include "image.h"

/* As it lies in flash. Zeroes stand for what is not known. */
struct pqmqtt_owner {
	/* 1, once there is an owner. */
	uint8_t version;
	uint8_t name_crc[4];
	/* The site's signing key in the provisioned image. */
	uint8_t site_key_header[KEY_HEADER];
	uint8_t site_key_crc[4];
};

struct pqmqtt_owner pqmqtt_owner_of(const struct pqmqtt_provision *provision);

static inline bool pqmqtt_owner_is_known(const struct pqmqtt_owner *owner)
{
	return owner->version != 0;
}

/* Whether `found` is known to be another device than `ours`, or one of another site. */
bool pqmqtt_owner_is_stranger(const struct pqmqtt_owner *found, const struct pqmqtt_owner *ours);

#endif /* PQMQTT_SRC_OWNER_H_ */
