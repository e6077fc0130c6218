/* SPDX-License-Identifier: Apache-2.0 */

/* Each key lives in PSA for one call, so the core's own wiping is all that a session needs. */

#include <pqmqtt/psa.h>

#include <errno.h>
#include <string.h>

#include <psa/crypto.h>

static int to_errno(psa_status_t status)
{
	switch (status) {
	case PSA_SUCCESS:
		return 0;
	case PSA_ERROR_INVALID_SIGNATURE:
	case PSA_ERROR_INVALID_ARGUMENT:
		return -EBADMSG;
	default:
		return -EPROTO;
	}
}

static psa_status_t import(psa_key_id_t *id, psa_key_type_t type, psa_algorithm_t algorithm,
			   psa_key_usage_t usage, const uint8_t key[PQMQTT_KEY_BYTES])
{
	psa_key_attributes_t attributes = psa_key_attributes_init();

	psa_set_key_type(&attributes, type);
	psa_set_key_algorithm(&attributes, algorithm);
	psa_set_key_usage_flags(&attributes, usage);
	return psa_import_key(&attributes, key, PQMQTT_KEY_BYTES, id);
}

static int aead_seal(const uint8_t key[PQMQTT_KEY_BYTES], const uint8_t nonce[PQMQTT_NONCE_BYTES],
		     const uint8_t *aad, size_t aad_len, uint8_t *data, size_t len)
{
	psa_key_id_t id = 0;
	size_t written;
	psa_status_t status = import(&id, PSA_KEY_TYPE_CHACHA20, PSA_ALG_CHACHA20_POLY1305,
				     PSA_KEY_USAGE_ENCRYPT, key);

	if (status == PSA_SUCCESS) {
		status = psa_aead_encrypt(id, PSA_ALG_CHACHA20_POLY1305, nonce, PQMQTT_NONCE_BYTES,
					  aad, aad_len, data, len, data, len + PQMQTT_TAG_BYTES,
					  &written);
	}
	psa_destroy_key(id);
	return to_errno(status);
}

#ifdef PQMQTT_PSA_IN_PARTS
/* Whole blocks of ChaCha20, and far quicker to seal than a UART is to send. */
#define PART_BYTES 256

int pqmqtt_psa_seal_in_parts(const uint8_t key[PQMQTT_KEY_BYTES],
			     const uint8_t nonce[PQMQTT_NONCE_BYTES], const uint8_t *aad,
			     size_t aad_len, uint8_t *data, size_t len, pqmqtt_progress sealed,
			     void *context)
{
	psa_aead_operation_t operation = psa_aead_operation_init();
	uint8_t *const end = data + len;
	psa_key_id_t id = 0;
	size_t written;
	psa_status_t status = import(&id, PSA_KEY_TYPE_CHACHA20, PSA_ALG_CHACHA20_POLY1305,
				     PSA_KEY_USAGE_ENCRYPT, key);

	if (status == PSA_SUCCESS) {
		status = psa_aead_encrypt_setup(&operation, id, PSA_ALG_CHACHA20_POLY1305);
	}
	if (status == PSA_SUCCESS) {
		status = psa_aead_set_nonce(&operation, nonce, PQMQTT_NONCE_BYTES);
	}
	if (status == PSA_SUCCESS) {
		status = psa_aead_update_ad(&operation, aad, aad_len);
	}
	for (uint8_t *done = data; status == PSA_SUCCESS && data < end;) {
		const size_t part = end - data < PART_BYTES ? end - data : PART_BYTES;

		status = psa_aead_update(&operation, data, part, done, end - done, &written);
		data += part;
		/* Only what it has written is ciphertext. */
		done += status == PSA_SUCCESS ? written : 0;
		sealed(context, done);
	}
	if (status == PSA_SUCCESS) {
		status = psa_aead_finish(&operation, NULL, 0, &written, end, PQMQTT_TAG_BYTES,
					 &written);
	}
	psa_aead_abort(&operation);
	psa_destroy_key(id);
	return to_errno(status);
}
#endif

static int aead_open(const uint8_t key[PQMQTT_KEY_BYTES], const uint8_t nonce[PQMQTT_NONCE_BYTES],
		     const uint8_t *aad, size_t aad_len, uint8_t *data, size_t len)
{
	psa_key_id_t id = 0;
	size_t written;
	psa_status_t status = import(&id, PSA_KEY_TYPE_CHACHA20, PSA_ALG_CHACHA20_POLY1305,
				     PSA_KEY_USAGE_DECRYPT, key);

	if (status == PSA_SUCCESS) {
		status = psa_aead_decrypt(id, PSA_ALG_CHACHA20_POLY1305, nonce, PQMQTT_NONCE_BYTES,
					  aad, aad_len, data, len + PQMQTT_TAG_BYTES, data, len,
					  &written);
	}
	psa_destroy_key(id);
	return to_errno(status);
}

static int hkdf(uint8_t *out, size_t len, const uint8_t salt[32], const uint8_t *secret,
		size_t secret_len, const char *info)
{
	psa_key_derivation_operation_t operation = psa_key_derivation_operation_init();
	psa_status_t status = psa_key_derivation_setup(&operation, PSA_ALG_HKDF(PSA_ALG_SHA_256));

	if (status == PSA_SUCCESS) {
		status = psa_key_derivation_input_bytes(&operation, PSA_KEY_DERIVATION_INPUT_SALT,
							salt, 32);
	}
	if (status == PSA_SUCCESS) {
		status = psa_key_derivation_input_bytes(&operation, PSA_KEY_DERIVATION_INPUT_SECRET,
							secret, secret_len);
	}
	if (status == PSA_SUCCESS) {
		status = psa_key_derivation_input_bytes(&operation, PSA_KEY_DERIVATION_INPUT_INFO,
							(const uint8_t *)info, strlen(info));
	}
	if (status == PSA_SUCCESS) {
		status = psa_key_derivation_output_bytes(&operation, out, len);
	}
	psa_key_derivation_abort(&operation);
	return to_errno(status);
}

#ifndef PQMQTT_NO_HYBRID
static int x25519(uint8_t out[PQMQTT_X25519_BYTES], const uint8_t scalar[PQMQTT_X25519_BYTES],
		  const uint8_t *point)
{
	static const uint8_t base[PQMQTT_X25519_BYTES] = {9};
	psa_key_id_t id = 0;
	size_t written;
	psa_status_t status = import(&id, PSA_KEY_TYPE_ECC_KEY_PAIR(PSA_ECC_FAMILY_MONTGOMERY),
				     PSA_ALG_ECDH, PSA_KEY_USAGE_DERIVE, scalar);

	if (status == PSA_SUCCESS) {
		status = psa_raw_key_agreement(PSA_ALG_ECDH, id, point != NULL ? point : base,
					       PQMQTT_X25519_BYTES, out, PQMQTT_X25519_BYTES,
					       &written);
	}
	psa_destroy_key(id);
	return to_errno(status);
}
#endif

const struct pqmqtt_crypto pqmqtt_psa_crypto = {
	.seal = aead_seal,
	.open = aead_open,
	.hkdf = hkdf,
#ifndef PQMQTT_NO_HYBRID
	.x25519 = x25519,
#endif
};
