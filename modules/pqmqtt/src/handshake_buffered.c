/* SPDX-License-Identifier: Apache-2.0 */

/* The handshake's key exchanges, with whole keys and whole messages in memory. */

#include "handshake_kem.h"

#include <errno.h>

/* The last part runs on to `end`. Not inlined, so that its sponge and ML-KEM share the stack. */
static __attribute__((noinline)) void hash_three(uint8_t hash[HASH_BYTES],
						 struct pqmqtt_span parts[3], const uint8_t *end)
{
	struct pqc_shake shake;

	parts[2].len = (size_t)(end - parts[2].data);
	pqmqtt_start_transcript(&shake, parts);
	pqc_shake_squeeze(&shake, hash, HASH_BYTES);
}

int pqmqtt_kem_load(struct pqmqtt_handshake *handshake, uint8_t *memory)
{
	const struct pqmqtt_provision *provision = handshake->provision;
	const enum pqc_mlkem_set set = provision->mlkem;
	const size_t ek_len = PQC_MLKEM_EK_BYTES(set);
	/* The public key is needed only for its hash, so it borrows the ephemeral key's place. */
	uint8_t *ek = memory + PQC_MLKEM_DK_BYTES(set);

	if (provision->hybrid && handshake->crypto->x25519 == NULL) {
		return -ENOTSUP;
	}
	handshake->static_dk = memory;
	handshake->ephemeral_dk = ek;

	const int ret = pqc_mlkem_keygen(set, ek, memory, provision->mlkem_seed);

	if (ret != 0) {
		return ret;
	}
	pqc_sha3_256(handshake->static_hash, ek, ek_len);
	pqc_sha3_256(handshake->site_hash, provision->site_ek, ek_len);
	return pqc_mlkem_check_ek(set, provision->site_ek, ek_len) != 0 ? -EILSEQ : 0;
}

void pqmqtt_kem_forget(struct pqmqtt_handshake *handshake)
{
	pqc_wipe(handshake->ephemeral_dk, PQC_MLKEM_DK_BYTES(handshake->provision->mlkem));
	pqc_wipe(handshake->scalar, sizeof(handshake->scalar));
}

/* The device's half of a hybrid handshake: first its own point, and later the shared secret. */
static int make_point(struct pqmqtt_handshake *handshake, const uint8_t *random, uint8_t *point)
{
	/* Clamped as in RFC 7748, section 5. */
	memcpy(handshake->scalar, random, PQMQTT_X25519_BYTES);
	handshake->scalar[0] &= 0xF8;
	handshake->scalar[31] = (handshake->scalar[31] & 0x7F) | 0x40;
	return handshake->crypto->x25519(point, handshake->scalar, NULL);
}

static int open_point(const struct pqmqtt_handshake *handshake, uint8_t *secret,
		      const uint8_t *point)
{
	static const uint8_t zero[SECRET_BYTES];
	const int ret = handshake->crypto->x25519(secret, handshake->scalar, point);

	/* A zero secret means a point of small order, which is public. */
	return ret == 0 && pqc_equal(secret, zero, SECRET_BYTES) ? -EBADMSG : ret;
}

int pqmqtt_kem_offer(struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3], uint8_t **at,
		     const struct pqmqtt_handshake_random *random, size_t len)
{
	const struct pqmqtt_provision *provision = handshake->provision;
	const enum pqc_mlkem_set set = provision->mlkem;
	uint8_t *point = *at + PQC_MLKEM_EK_BYTES(set);
	uint8_t *ct = point + pqmqtt_point_bytes(handshake);
	int ret = pqc_mlkem_keygen(set, *at, handshake->ephemeral_dk, random->ephemeral_seed);

	(void)len;
	if (ret == 0 && provision->hybrid) {
		ret = make_point(handshake, random->x25519, point);
	}
	if (ret == 0) {
		ret = pqc_mlkem_encaps(set, ct, handshake->site_secret, provision->site_ek,
				       random->encaps);
	}
	if (ret == 0) {
		*at = ct + PQC_MLKEM_CT_BYTES(set);
		hash_three(handshake->transcript, parts, *at);
	}
	return ret;
}

void pqmqtt_kem_end_offer(const struct pqmqtt_handshake *handshake, struct pqmqtt_span tail,
			  size_t *len)
{
	(void)handshake, (void)tail, (void)len;
}

int pqmqtt_kem_receive(const struct pqmqtt_handshake *handshake, uint8_t *part, size_t len)
{
	(void)handshake, (void)part, (void)len;
	return 0;
}

int pqmqtt_kem_accept(const struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3],
		      uint8_t **at, struct pqmqtt_agreement *secrets, uint8_t hash[HASH_BYTES])
{
	const enum pqc_mlkem_set set = handshake->provision->mlkem;
	uint8_t *point = *at + PQC_MLKEM_CT_BYTES(set);
	uint8_t *static_ct = point + pqmqtt_point_bytes(handshake);
	int ret = pqc_mlkem_decaps(set, secrets->ephemeral, *at, handshake->ephemeral_dk);

	if (ret == 0) {
		ret = pqc_mlkem_decaps(set, secrets->device, static_ct, handshake->static_dk);
	}
	if (ret == 0 && handshake->provision->hybrid) {
		ret = open_point(handshake, secrets->x25519, point);
	}
	if (ret == 0) {
		*at = static_ct + PQC_MLKEM_CT_BYTES(set);
		hash_three(hash, parts, *at);
	}
	return ret;
}
