/* SPDX-License-Identifier: Apache-2.0 */

#include "owner.h"

#include "crc32.h"
#include "manage/edit.h"

#define VERSION 1

struct pqmqtt_owner pqmqtt_owner_of(const struct pqmqtt_provision *provision)
{
	const struct pqmqtt_span key =
		provision->image != NULL ? pqmqtt_image_find(provision->image, IMAGE_SITE_MLDSA_KEY)
					 : (struct pqmqtt_span){NULL, 0};
	struct pqmqtt_owner owner = {.version = VERSION};

	put32(owner.name_crc,
	      pqmqtt_crc32(0, (const uint8_t *)provision->name, strlen(provision->name)));
	if (key.len > KEY_HEADER) {
		memcpy(owner.site_key_header, key.data, KEY_HEADER);
		put32(owner.site_key_crc, pqmqtt_crc32(0, key.data, key.len));
	}
	return owner;
}

bool pqmqtt_owner_is_stranger(const struct pqmqtt_owner *found, const struct pqmqtt_owner *ours)
{
	/* A site has one key for each algorithm and id. Keys that differ in those may be one
	 * site's. */
	const bool other_site =
		memcmp(found->site_key_header, ours->site_key_header, KEY_HEADER) == 0 &&
		get32(found->site_key_crc) != get32(ours->site_key_crc);

	return pqmqtt_owner_is_known(found) &&
	       (get32(found->name_crc) != get32(ours->name_crc) || other_site);
}
