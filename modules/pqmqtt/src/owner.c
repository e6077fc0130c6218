/* SPDX-License-Identifier: Apache-2.0 */

#include "owner.h"

#include <errno.h>

#include "crc32.h"
#include "manage/edit.h"
#include "outbox.h"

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

int pqmqtt_outbox_claim(struct pqmqtt_outbox *outbox, const struct pqmqtt_owner *owner)
{
	if (pqmqtt_owner_is_stranger(&outbox->owner, owner)) {
		if (pqmqtt_outbox_after(outbox, outbox->tail) > 0 || outbox->gap.dropped > 0) {
			return -EPERM;
		}
		/* A torn note can fade, and leave our samples in the stranger's name. A header
		 * cannot. */
		outbox->ring.offset = outbox->ring.flash->sector_size;
	}
	outbox->dirty =
		outbox->ring.head != 0 && memcmp(&outbox->owner, owner, sizeof(*owner)) != 0;
	outbox->owner = *owner;
	return 0;
}
