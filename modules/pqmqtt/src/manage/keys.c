/* SPDX-License-Identifier: Apache-2.0 */

/* Makes the device's keys, announces new ones, switches to them, and introduces them. */

#include <errno.h>

#include "../units.h"
#include "manager.h"

#define DOUBLINGS_MAX  4
#define VOUCHER_BYTES  32U
/* Fewer unanswered handshakes than this are put down to the network. */
#define UNANSWERED_MIN 3U

/* The seeds of the keys that await their receipt, or NULL. */
static const uint8_t *next_seeds(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_span seeds =
		pqmqtt_image_find(publisher->manager->image, IMAGE_NEXT_KEYS);

	return seeds.len == NEXT_KEYS_BYTES && publisher->provision->key_id < UINT16_MAX
		       ? seeds.data
		       : NULL;
}

/* Stores the two seeds as the device's keys. The voucher has VOUCHER_BYTES, or none. */
static int adopt(struct pqmqtt_publisher *publisher, uint16_t key_id,
		 const uint8_t seeds[NEXT_KEYS_BYTES], const uint8_t *voucher, size_t voucher_len)
{
	const struct pqmqtt_provision *provision = publisher->provision;
	const struct pqmqtt_slot *slot = &publisher->manager->slot;
	uint8_t changes[4 * TLV_HEADER + KEY_HEADER + 1 + NEXT_KEYS_BYTES + VOUCHER_BYTES];
	uint8_t *at = put_header(changes, IMAGE_MLDSA_KEY, KEY_HEADER + PQC_MLDSA_SEED_BYTES);

	at = put_bytes(put16(put8(at, provision->mldsa), key_id), seeds, PQC_MLDSA_SEED_BYTES);
	at = put8(put_header(at, IMAGE_MLKEM_KEY, 1 + PQC_MLKEM_SEED_BYTES), provision->mlkem);
	at = put_bytes(at, seeds + PQC_MLDSA_SEED_BYTES, PQC_MLKEM_SEED_BYTES);
	at = put_header(put_header(at, IMAGE_NEXT_KEYS, 0), IMAGE_VOUCHER, voucher_len);
	at = put_bytes(at, voucher, voucher_len);

	const bool drafted = pqmqtt_manager_draft(
		publisher, (struct pqmqtt_span){changes, (size_t)(at - changes)});

	pqc_wipe(changes, sizeof(changes));
	return drafted ? pqmqtt_manager_commit(publisher, slot->counter, slot->outcome) : -ENOMEM;
}

int pqmqtt_make_first_keys(struct pqmqtt_publisher *publisher)
{
	uint8_t seeds[NEXT_KEYS_BYTES];

	/* Without noise, whoever has the provisioning image could work the keys out. */
	if (publisher->noise_failed) {
		return -ENODATA;
	}
	pqmqtt_drbg_generate(&publisher->drbg, seeds, sizeof(seeds));

	const int ret = adopt(publisher, publisher->provision->key_id, seeds, seeds, 0);

	pqc_wipe(seeds, sizeof(seeds));
	return ret;
}

enum pqmqtt_outcome pqmqtt_draft_next_keys(struct pqmqtt_publisher *publisher)
{
	uint8_t change[TLV_HEADER + NEXT_KEYS_BYTES];
	/* Keys that may have been announced must stay. */
	const size_t len = next_seeds(publisher) != NULL ? 0 : sizeof(change);

	/* New noise, so that a copy of the device's old secrets does not give the new ones. */
	pqmqtt_gather_noise(publisher, publisher->manager->draft);
	if ((len > 0 && publisher->noise_failed) || publisher->provision->key_id == UINT16_MAX) {
		return OUTCOME_REFUSED;
	}
	pqmqtt_drbg_generate(&publisher->drbg, put_header(change, IMAGE_NEXT_KEYS, NEXT_KEYS_BYTES),
			     NEXT_KEYS_BYTES);

	const bool drafted = pqmqtt_manager_draft(publisher, (struct pqmqtt_span){change, len});

	pqc_wipe(change, sizeof(change));
	return drafted ? OUTCOME_DONE : OUTCOME_REFUSED;
}

void pqmqtt_plan_announcement(struct pqmqtt_publisher *publisher)
{
	publisher->manager->announcements = 0;
	publisher->announce_at = next_seeds(publisher) != NULL ? 0 : PQMQTT_NEVER;
}

/*
 * Writes a plain frame with the public keys of the `next` seeds, or with NULL those in use. Each
 * private key is made just after them, and wiped.
 */
static int write_keys(const struct pqmqtt_provision *provision, const uint8_t *next, uint8_t *frame,
		      size_t *len)
{
	const enum pqc_mldsa_set mldsa = provision->mldsa;
	const enum pqc_mlkem_set mlkem = provision->mlkem;
	const size_t value_len =
		KEY_HEADER + PQC_MLDSA_PK_BYTES(mldsa) + 1 + PQC_MLKEM_EK_BYTES(mlkem);
	uint8_t *pk = put_header(put_header(frame, FRAME_PLAIN, TLV_HEADER + value_len),
				 TAG_NEW_KEYS, value_len);

	pk = put16(put8(pk, mldsa), provision->key_id + (next != NULL));

	uint8_t *after = pk + PQC_MLDSA_PK_BYTES(mldsa);
	int ret = pqc_mldsa_keygen(mldsa, pk, after, next != NULL ? next : provision->mldsa_seed);

	pqc_wipe(after, PQC_MLDSA_SK_BYTES(mldsa));

	uint8_t *ek = put8(after, mlkem);

	after = ek + PQC_MLKEM_EK_BYTES(mlkem);
	if (ret == 0) {
		ret = pqc_mlkem_keygen(mlkem, ek, after,
				       next != NULL ? next + PQC_MLDSA_SEED_BYTES
						    : provision->mlkem_seed);
	}
	pqc_wipe(after, PQC_MLKEM_DK_BYTES(mlkem));
	*len = (size_t)(after - frame);
	return ret;
}

int pqmqtt_announce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len)
{
	const struct pqmqtt_provision *provision = publisher->provision;
	struct pqmqtt_manager *manager = publisher->manager;
	const bool by_new_key = manager->announcements % 2 != 0;
	uint8_t attempts;
	int ret = pqmqtt_signer_use(&publisher->signer, provision->key_id + by_new_key,
				    by_new_key ? next_seeds(publisher) : provision->mldsa_seed,
				    buffer);

	if (ret == 0) {
		ret = write_keys(provision, next_seeds(publisher), buffer + SEALED_HEADER, len);
	}
	if (ret == 0) {
		ret = pqmqtt_signer_sign(&publisher->signer, &publisher->drbg,
					 pqmqtt_signing_time(publisher), buffer + SEALED_HEADER,
					 len, &attempts);
	}
	if (by_new_key) {
		publisher->announce_at =
			pqmqtt_now(publisher) +
			(provision->settings.timeout_ms * US_PER_MS << manager->announcements / 2);
	}
	/* At the longest wait, the last pair repeats. */
	manager->announcements += manager->announcements < 2 * DOUBLINGS_MAX + 1 ? 1 : -1;
	return ret != 0 ? ret
			: pqmqtt_session_seal(&publisher->session, publisher->platform->crypto,
					      buffer, len);
}

int pqmqtt_introduce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len)
{
	struct pqmqtt_manager *manager = publisher->manager;
	const struct pqmqtt_span voucher = pqmqtt_image_find(manager->image, IMAGE_VOUCHER);

	manager->introduced = !manager->introduced && voucher.len == VOUCHER_BYTES &&
			      publisher->contact.attempts >= UNANSWERED_MIN;
	if (!manager->introduced) {
		return 0;
	}

	const int ret = write_keys(publisher->provision, NULL, buffer, len);

	memcpy(buffer + *len, voucher.data, VOUCHER_BYTES);
	*len += VOUCHER_BYTES;
	put_header(buffer, FRAME_INTRODUCTION, *len - FRAME_HEADER);
	return ret;
}

void pqmqtt_take_key_receipt(struct pqmqtt_publisher *publisher, struct pqmqtt_span receipt)
{
	const uint8_t *seeds = next_seeds(publisher);
	const uint16_t key_id = get16(receipt.data);
	const size_t voucher_len =
		receipt.len >= sizeof(key_id) + VOUCHER_BYTES ? VOUCHER_BYTES : 0;

	/* A trial holds the draft. The announcement is repeated, and so is its receipt. */
	if (seeds != NULL && key_id == publisher->provision->key_id + 1U &&
	    !pqmqtt_is_on_trial(publisher) &&
	    adopt(publisher, key_id, seeds, receipt.data + sizeof(key_id), voucher_len) == 0) {
		pqmqtt_plan_announcement(publisher);
		pqmqtt_manager_rekey(publisher);
		pqmqtt_tell(publisher, PQMQTT_EVENT_SETTINGS);
	}
}
