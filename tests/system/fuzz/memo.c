/* SPDX-License-Identifier: Apache-2.0 */

#include "memo.h"

#include <psa/crypto.h>

#include <pqcrypto/mlkem.h>
#include <pqmqtt/psa.h>

#include "fuzz.h"

/* Over twice the number of different calls that the targets can make. */
#define SLOTS (1U << 17)

struct slot {
	uint64_t key;
	int ret;
	uint8_t out[136];
};

static struct slot slots[SLOTS];

__attribute__((no_sanitize("address", "undefined"))) static uint64_t
hash(uint64_t key, const uint8_t *data, size_t len)
{
	for (uint64_t word; len >= sizeof(word); data += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		key = (key ^ word) * UINT64_C(0x9E3779B97F4A7C15);
		key ^= key >> 29;
	}
	return key;
}

/* Returns true if the slot has yet to be filled. */
static bool claim(struct slot **slot, uint64_t key)
{
	static size_t used;
	size_t index = key % SLOTS;

	while (slots[index].key != key && slots[index].key != 0) {
		index = (index + 1) % SLOTS;
	}
	*slot = &slots[index];
	if (slots[index].key == key) {
		return false;
	}
	CHECK(++used < SLOTS);
	slots[index].key = key;
	return true;
}

static int recall(const struct slot *slot, uint8_t *out, size_t len)
{
	memcpy(out, slot->out, len);
	return slot->ret;
}

static int hkdf(uint8_t *out, size_t len, const uint8_t salt[32], const uint8_t *secret,
		size_t secret_len, const char *info)
{
	struct slot *slot;

	/* Each `info` has a length of output of its own. */
	CHECK(len <= sizeof(slot->out) && secret_len % 8 == 0);
	if (claim(&slot, hash(hash(len, salt, 32), secret, secret_len))) {
		slot->ret = pqmqtt_psa_crypto.hkdf(slot->out, len, salt, secret, secret_len, info);
	}
	return recall(slot, out, len);
}

static int x25519(uint8_t out[32], const uint8_t scalar[32], const uint8_t *point)
{
	struct slot *slot;

	if (claim(&slot, hash(hash(1, scalar, 32), point, point != NULL ? 32 : 0))) {
		slot->ret = pqmqtt_psa_crypto.x25519(slot->out, scalar, point);
	}
	return recall(slot, out, 32);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int __real_pqc_mlkem_decaps(enum pqc_mlkem_set set, uint8_t *secret, const uint8_t *ct,
			    const uint8_t *dk);

int __wrap_pqc_mlkem_decaps(enum pqc_mlkem_set set, uint8_t *secret, const uint8_t *ct,
			    const uint8_t *dk)
{
	/* A key ends with the hash of its public half and its own random z. */
	const uint64_t key = hash(set, dk + PQC_MLKEM_DK_BYTES(set) - 64, 64);
	uint8_t copy[PQC_MLKEM_CT_BYTES(PQC_MLKEM_1024)];
	struct slot *slot;

	/* ASan checks this read, which the hash and the library would make unseen. */
	memcpy(copy, ct, PQC_MLKEM_CT_BYTES(set));
	if (claim(&slot, hash(key, copy, PQC_MLKEM_CT_BYTES(set)))) {
		slot->ret = __real_pqc_mlkem_decaps(set, slot->out, copy, dk);
	}
	return recall(slot, secret, PQC_MLKEM_SECRET_BYTES);
}
/* NOLINTEND(bugprone-reserved-identifier) */

const struct pqmqtt_crypto *memo_crypto(void)
{
	static struct pqmqtt_crypto crypto;

	CHECK(psa_crypto_init() == PSA_SUCCESS);
	crypto = (struct pqmqtt_crypto){pqmqtt_psa_crypto.seal, pqmqtt_psa_crypto.open, hkdf,
					x25519};
	return &crypto;
}
