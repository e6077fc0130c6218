/* SPDX-License-Identifier: Apache-2.0 */

#include "signer.h"

#include <errno.h>

#include "frame.h"
#include "units.h"

static int load_packed(struct pqmqtt_signer *signer, const uint8_t *sk)
{
	const size_t len = PQC_MLDSA_SK_BYTES(signer->provision->mldsa);

	if (signer->size < len) {
		return -ENOMEM;
	}
	memcpy(signer->memory, sk, len);
	return 0;
}

static int sign_packed(struct pqmqtt_signer *signer, uint8_t *sig,
		       const struct pqc_mldsa_message *message, const uint8_t *rnd,
		       unsigned int *attempts)
{
	*attempts = 0;
	return pqc_mldsa_sign(signer->provision->mldsa, sig, (const uint8_t *)signer->memory,
			      message, rnd);
}

const struct pqmqtt_signing pqmqtt_sign_packed = {load_packed, sign_packed, NULL};

static int load_cached(struct pqmqtt_signer *signer, const uint8_t *sk)
{
	const enum pqc_mldsa_set set = signer->provision->mldsa;

	return signer->size < PQC_MLDSA_CACHE_BYTES(set)
		       ? -ENOMEM
		       : pqc_mldsa_cache_init(set, signer->memory, sk);
}

static int sign_cached(struct pqmqtt_signer *signer, uint8_t *sig,
		       const struct pqc_mldsa_message *message, const uint8_t *rnd,
		       unsigned int *attempts)
{
	return pqc_mldsa_sign_cached(signer->provision->mldsa, sig, signer->memory, message, rnd,
				     attempts);
}

const struct pqmqtt_signing pqmqtt_sign_cached = {load_cached, sign_cached, NULL};

static int load_dual(struct pqmqtt_signer *signer, const uint8_t *sk)
{
	if (signer->helper == NULL) {
		return -ENOTSUP;
	}
	return signer->size < PQMQTT_SIGN_DUAL_BYTES(signer->provision->mldsa)
		       ? -ENOMEM
		       : load_cached(signer, sk);
}

static int sign_dual(struct pqmqtt_signer *signer, uint8_t *sig,
		     const struct pqc_mldsa_message *message, const uint8_t *rnd,
		     unsigned int *attempts)
{
	const enum pqc_mldsa_set set = signer->provision->mldsa;
	uint8_t *spare = (uint8_t *)signer->memory + PQC_MLDSA_CACHE_BYTES(set);

	return pqc_mldsa_sign_dual(set, sig, signer->memory, signer->helper, spare, message, rnd,
				   attempts);
}

const struct pqmqtt_signing pqmqtt_sign_dual = {load_dual, sign_dual, NULL};

static int load_online(struct pqmqtt_signer *signer, const uint8_t *sk)
{
	const enum pqc_mldsa_set set = signer->provision->mldsa;
	const size_t cache = PQC_MLDSA_CACHE_BYTES(set);
	int ret =
		signer->size < PQMQTT_SIGN_ONLINE_BYTES(set, 1) ? -ENOMEM : load_cached(signer, sk);

	return ret != 0 ? ret
			: pqc_mldsa_pool_init(set, &signer->pool,
					      signer->memory + cache / sizeof(uint32_t),
					      signer->size - cache);
}

static int sign_online(struct pqmqtt_signer *signer, uint8_t *sig,
		       const struct pqc_mldsa_message *message, const uint8_t *rnd,
		       unsigned int *attempts)
{
	return pqc_mldsa_sign_online(signer->provision->mldsa, sig, signer->memory, &signer->pool,
				     message, rnd, attempts);
}

static int commit_online(struct pqmqtt_signer *signer, const uint8_t *fresh, size_t len)
{
	return pqc_mldsa_pool_add(signer->provision->mldsa, &signer->pool, signer->memory, fresh,
				  len);
}

const struct pqmqtt_signing pqmqtt_sign_online = {load_online, sign_online, commit_online};

size_t pqmqtt_write_context(uint8_t context[CONTEXT_MAX], const char *direction, const char *name)
{
	static const char start[] = "pqmqtt/1/";
	uint8_t *at = put_bytes(put_bytes(context, start, sizeof(start) - 1), direction,
				strlen(direction));

	return (size_t)(put_bytes(put8(at, '/'), name, strlen(name)) - context);
}

int pqmqtt_signer_use(struct pqmqtt_signer *signer, uint16_t key_id, const uint8_t *seed,
		      uint8_t *scratch)
{
	if (signer->loaded && signer->key_id == key_id) {
		return 0;
	}

	const enum pqc_mldsa_set set = signer->provision->mldsa;
	uint8_t *sk = scratch + PQC_MLDSA_PK_BYTES(set);
	int ret = pqc_mldsa_keygen(set, scratch, sk, seed);

	if (ret == 0) {
		ret = signer->way->load(signer, sk);
	}
	pqc_wipe(sk, PQC_MLDSA_SK_BYTES(set));
	signer->key_id = key_id;
	signer->loaded = ret == 0;
	signer->stocked = false;
	return ret;
}

int pqmqtt_signer_sign(struct pqmqtt_signer *signer, struct pqmqtt_drbg *drbg, uint32_t time,
		       uint8_t *frame, size_t *len, uint8_t *attempts)
{

	const struct pqmqtt_provision *provision = signer->provision;
	const uint16_t sig_len = PQC_MLDSA_SIG_BYTES(provision->mldsa);
	uint8_t context[CONTEXT_MAX];
	const struct pqc_mldsa_message message = {
		frame, *len + SIGNED_TRAILER, context,
		pqmqtt_write_context(context, "up", provision->name)};
	uint8_t *sig = put16(
		put32(put16(put8(frame + *len, provision->mldsa), signer->key_id), time), sig_len);
	uint8_t rnd[PQC_MLDSA_RANDOM_BYTES];
	unsigned int made = 0;

	frame[0] = FRAME_SIGNED;
	pqmqtt_drbg_generate(drbg, rnd, sizeof(rnd));

	int ret = signer->way->sign(signer, sig, &message, rnd, &made);

	pqc_wipe(rnd, sizeof(rnd));
	signer->stocked = false;
	*len = message.len + sig_len;
	*attempts = (uint8_t)LESSER(made, UINT8_MAX);
	return ret;
}

bool pqmqtt_signer_commit(struct pqmqtt_signer *signer, struct pqmqtt_drbg *drbg, uint32_t boot,
			  const uint8_t session_secret[PQMQTT_KEY_BYTES])
{
	/* The pool adds the key's K and its own counter. */
	uint8_t fresh[PQC_MLDSA_FRESH_MIN_BYTES + 4 + PQMQTT_KEY_BYTES];

	if (signer->way->commit == NULL || signer->stocked) {
		return false;
	}
	pqmqtt_drbg_generate(drbg, fresh, PQC_MLDSA_FRESH_MIN_BYTES);
	put_bytes(put32(fresh + PQC_MLDSA_FRESH_MIN_BYTES, boot), session_secret, PQMQTT_KEY_BYTES);
	signer->stocked = signer->way->commit(signer, fresh, sizeof(fresh)) != 0;
	pqc_wipe(fresh, sizeof(fresh));
	return !signer->stocked;
}
