/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: forged(1) | failing_read(1) | an image. The linker puts the first byte's verdict in place
 * of ML-DSA's. The trusted keys are of ML-DSA-44, and all of a recipe's filler.
 */

#include "fuzz.h"

#include <pqcrypto/sha3.h>

#include "update/check.h"

#define DSA             PQC_MLDSA_44
#define SIGNATURE_BYTES PQC_MLDSA_SIG_BYTES(DSA)
#define KEYS_BYTES      (PQMQTT_CHECK_BYTES(DSA) - SIGNATURE_BYTES)
#define CAPACITY        4400U

static uint8_t fingerprint[PQMQTT_FINGERPRINT_BYTES];
static struct pqmqtt_span image;
static uint8_t failing_read;
static bool forged;
static bool failed;
static bool verified;
static uint8_t verified_digest[64];

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name. */
int __wrap_pqc_mldsa_verify(enum pqc_mldsa_set set, const uint8_t *pk,
			    const struct pqc_mldsa_message *message, const uint8_t *sig, size_t len)
{
	CHECK(set == DSA && len == SIGNATURE_BYTES && message->len == sizeof(verified_digest));
	CHECK(pk[0] == '1' && memcmp(pk, pk + 1, PQC_MLDSA_PK_BYTES(DSA) - 1) == 0);
	free(block_copy(sig, len).data);
	memcpy(verified_digest, message->data, message->len);
	verified = !forged;
	return verified ? 0 : -EBADMSG;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int read_slot(void *context, uint32_t offset, void *data, size_t len)
{
	(void)context;
	CHECK(offset <= image.len && len <= image.len - offset);
	memcpy(data, image.data + offset, len);
	failed |= failing_read > 0 && --failing_read == 0;
	return failed ? -EIO : 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	uint8_t keys[KEYS_BYTES];

	(void)argc;
	(void)argv;
	memset(keys, '1', sizeof(keys));
	keys[PQMQTT_P256_KEY_BYTES] = DSA;
	pqc_sha3_256(fingerprint, keys, sizeof(keys));
	return 0;
}

/* What passes is all under the signature, as far as MCUboot's own hash reaches. */
static void check_accepted(const struct pqmqtt_firmware_facts *facts)
{
	const uint8_t *h = image.data;
	const uint32_t code_len = (uint32_t)h[15] << 24 | h[14] << 16 | h[13] << 8 | h[12];
	uint8_t digest[sizeof(verified_digest)];
	struct pqc_shake shake;

	CHECK(verified && !failed && facts->ecdsa.len < CAPACITY);
	CHECK(facts->ecdsa.len == (h[9] << 8 | h[8]) + (h[11] << 8 | h[10]) + code_len);
	CHECK(facts->version == PQMQTT_VERSION(h[20], h[21], h[23] << 8 | h[22]));
	CHECK(memmem(h, facts->ecdsa.len - SIGNATURE_BYTES,
		     "\xA0\x50\x01\x00"
		     "b",
		     5) != NULL);
	pqc_shake256_init(&shake);
	pqc_shake_absorb(&shake, h, facts->ecdsa.len - SIGNATURE_BYTES);
	pqc_shake_squeeze(&shake, digest, sizeof(digest));
	CHECK(memcmp(digest, verified_digest, sizeof(digest)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t scratch[PQMQTT_CHECK_BYTES(DSA)];
	const struct block input = recipe_expand(data, size);
	const struct pqmqtt_firmware firmware = {.spare.read = read_slot,
						 .capacity = CAPACITY,
						 .board = "b",
						 .fingerprint = fingerprint};
	struct pqmqtt_firmware_facts facts;

	image = block_span(input);
	forged = take_byte(&image) != 0;
	failing_read = take_byte(&image);
	failed = verified = false;

	const enum pqmqtt_update_fault fault =
		pqmqtt_firmware_check(&firmware, image.len, scratch, sizeof(scratch), &facts);

	CHECK(failed == (fault == PQMQTT_FAULT_FLASH));
	if (fault == PQMQTT_FAULT_NONE) {
		check_accepted(&facts);
	}
	free(input.data);
	return 0;
}
