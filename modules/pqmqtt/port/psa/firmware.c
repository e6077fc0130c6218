/* SPDX-License-Identifier: Apache-2.0 */

#include <pqmqtt/update.h>

#include <errno.h>

#include <psa/crypto.h>

#define DIGEST_BYTES 32

static psa_status_t hash(uint8_t digest[DIGEST_BYTES], const struct pqmqtt_flash *slot,
			 uint32_t len)
{
	psa_hash_operation_t operation = psa_hash_operation_init();
	psa_status_t status = psa_hash_setup(&operation, PSA_ALG_SHA_256);
	uint8_t chunk[512];
	size_t written;

	for (uint32_t at = 0; at < len && status == PSA_SUCCESS; at += sizeof(chunk)) {
		const size_t part = len - at < sizeof(chunk) ? len - at : sizeof(chunk);

		status = slot->read(slot->context, at, chunk, part) == 0
				 ? psa_hash_update(&operation, chunk, part)
				 : PSA_ERROR_STORAGE_FAILURE;
	}
	if (status == PSA_SUCCESS) {
		status = psa_hash_finish(&operation, digest, DIGEST_BYTES, &written);
	}
	psa_hash_abort(&operation);
	return status;
}

int pqmqtt_psa_check_ecdsa(const struct pqmqtt_flash *slot, const struct pqmqtt_ecdsa_claim *claim)
{
	const psa_algorithm_t algorithm = PSA_ALG_ECDSA(PSA_ALG_SHA_256);
	psa_key_attributes_t attributes = psa_key_attributes_init();
	uint8_t digest[DIGEST_BYTES];
	psa_key_id_t id = 0;
	psa_status_t status = hash(digest, slot, claim->len);

	psa_set_key_type(&attributes, PSA_KEY_TYPE_ECC_PUBLIC_KEY(PSA_ECC_FAMILY_SECP_R1));
	psa_set_key_algorithm(&attributes, algorithm);
	psa_set_key_usage_flags(&attributes, PSA_KEY_USAGE_VERIFY_HASH);
	if (status == PSA_SUCCESS) {
		status = psa_import_key(&attributes, claim->key, sizeof(claim->key), &id);
	}
	if (status == PSA_SUCCESS) {
		status = psa_verify_hash(id, algorithm, digest, sizeof(digest), claim->signature,
					 sizeof(claim->signature));
	}
	psa_destroy_key(id);
	if (status == PSA_ERROR_STORAGE_FAILURE) {
		return -EIO;
	}
	return status == PSA_SUCCESS ? 0 : -EBADMSG;
}
