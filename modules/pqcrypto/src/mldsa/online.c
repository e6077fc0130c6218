/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Signing from commitments made ahead; docs/design/cryptography.md has the rules. A commitment is
 * y, packed as z is, and then w in the split form, as pqc_mldsa_store() keeps it. The pool is a
 * stack.
 */

#include <errno.h>
#include <string.h>

#include "mldsa/attempt.h"
#include "mldsa/pack.h"

/* Sets this hash apart from every other of K, each of which starts with K itself. */
static const uint8_t label[32] = "pqcrypto ML-DSA commitment 1";

struct addition {
	struct pqc_mldsa_pool *pool;
	const uint8_t *fresh;
	size_t fresh_len;
};

struct online_request {
	struct mldsa_request request;
	struct pqc_mldsa_pool *pool;
};

static size_t commitment_words(const struct mldsa_params *p)
{
	return (mldsa_z_bytes(p) + p->k * MLDSA_POLY_BYTES(24)) / 4;
}

static uint32_t *row_of(uint32_t *commitment, size_t row, const struct mldsa_params *p)
{
	return commitment + (mldsa_z_bytes(p) + row * MLDSA_POLY_BYTES(24)) / 4;
}

int pqc_mldsa_pool_init(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool, uint32_t *storage,
			size_t bytes)
{
	const struct mldsa_params *p = pqc_mldsa_params(set);

	pqc_wipe(pool, sizeof(*pool));
	if (!MLDSA_SIGNS_ONLINE || p == NULL) {
		return -ENOTSUP;
	}
	pqc_wipe(storage, bytes);
	/* Counting keeps the division routine out of the module. */
	for (; bytes / 4 >= commitment_words(p); bytes -= 4 * commitment_words(p)) {
		pool->capacity++;
		__asm__("" : "+r"(bytes));
	}
	if (pool->capacity == 0) {
		return -EINVAL;
	}
	pool->storage = storage;
	pool->set = set;
	return 0;
}

size_t pqc_mldsa_pool_count(const struct pqc_mldsa_pool *pool)
{
	return pool->count;
}

void pqc_mldsa_pool_clear(struct pqc_mldsa_pool *pool)
{
	const size_t count = MLDSA_SIGNS_ONLINE ? pool->count : 0;

	if (count > 0) {
		pool->count = 0;
		pqc_wipe(pool->storage, count * 4 * commitment_words(pqc_mldsa_params(pool->set)));
	}
}

/* Opens the cache, and leaves in the pool only what was made for its key. */
static int open_both(struct mldsa_key *key, enum pqc_mldsa_set set, const uint32_t *cache,
		     struct pqc_mldsa_pool *pool)
{
	const int error = pqc_mldsa_open_cached(key, set, cache);

	if (error != 0) {
		return error;
	}
	if (pool->set != set) {
		return -EINVAL;
	}
	if (!pqc_equal(pool->key_hash, mldsa_key_tr(key), sizeof(pool->key_hash))) {
		pqc_mldsa_pool_clear(pool);
		memcpy(pool->key_hash, mldsa_key_tr(key), sizeof(pool->key_hash));
	}
	return 0;
}

static int add(struct mldsa_signer *signer, void *arguments)
{
	const struct addition *addition = arguments;
	const struct mldsa_params *p = signer->key->p;
	struct pqc_mldsa_pool *pool = addition->pool;
	struct pqc_shake *shake = &signer->sampler.shake;
	uint32_t *commitment = pool->storage + pool->count * commitment_words(p);
	uint64_t serial = pool->serial++;
	uint8_t serial_bytes[8];

	for (size_t i = 0; i < sizeof(serial_bytes); i++, serial >>= 8) {
		serial_bytes[i] = (uint8_t)serial;
	}
	pqc_shake256_init(shake);
	pqc_sponge_absorb(shake, label, sizeof(label));
	pqc_sponge_absorb(shake, signer->key->k, MLDSA_K_BYTES);
	pqc_sponge_absorb(shake, serial_bytes, sizeof(serial_bytes));
	pqc_sponge_absorb(shake, addition->fresh, addition->fresh_len);
	pqc_sponge_squeeze(shake, signer->job.seed, MLDSA_HASH_BYTES);

	(void)pqc_mldsa_commit(signer, (uint8_t *)commitment);
	for (size_t row = 0; row < p->k; row++) {
		pqc_mldsa_store(row_of(commitment, row, p), signer->w[row], MLDSA_N);
	}
	pool->count++;
	return 0;
}

int pqc_mldsa_pool_add(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool, const uint32_t *cache,
		       const uint8_t *fresh, size_t fresh_len)
{
	struct addition addition = {.pool = pool, .fresh = fresh, .fresh_len = fresh_len};
	struct mldsa_key key;
	const int error = MLDSA_SIGNS_ONLINE ? open_both(&key, set, cache, pool) : -ENOTSUP;

	if (error != 0) {
		return error;
	}
	if (fresh_len < PQC_MLDSA_FRESH_MIN_BYTES) {
		return -EINVAL;
	}
	if (pool->count == pool->capacity) {
		return -ENOSPC;
	}
	return pqc_mldsa_run(&key, add, &addition);
}

static int sign(struct mldsa_signer *signer, void *arguments)
{
	struct online_request *online = arguments;
	struct mldsa_request *request = &online->request;
	struct pqc_mldsa_pool *pool = online->pool;
	const struct mldsa_params *p = signer->key->p;
	const int error = pqc_mldsa_take_message(signer, request->message);

	if (error != 0) {
		return error;
	}
	while (pool->count > 0) {
		/* It leaves the pool before it is read, in case the call never finishes. */
		uint32_t *commitment = pool->storage + --pool->count * commitment_words(p);

		request->attempts++;
		for (size_t row = 0; row < p->k; row++) {
			pqc_mldsa_load(signer->w[row], row_of(commitment, row, p), MLDSA_N);
		}

		const bool accepted =
			pqc_mldsa_respond(signer, request->sig, (uint8_t *)commitment);

		pqc_wipe(commitment, 4 * commitment_words(p));
		if (accepted) {
			return 0;
		}
	}
	return pqc_mldsa_sign_hash(signer, request);
}

int pqc_mldsa_sign_online(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			  struct pqc_mldsa_pool *pool, const struct pqc_mldsa_message *message,
			  const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	struct online_request online = {
		.request = {.sig = sig, .message = message, .rnd = rnd},
		.pool = pool,
	};
	struct mldsa_key key;
	int error = MLDSA_SIGNS_ONLINE ? open_both(&key, set, cache, pool) : -ENOTSUP;

	if (error == 0) {
		error = pqc_mldsa_run(&key, sign, &online);
	}
	if (attempts != NULL) {
		*attempts = online.request.attempts;
	}
	return error;
}
