/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file Pure ML-DSA (FIPS 204).
 *
 * Byte buffers need no alignment and must not overlap. Every function returns 0, or -ENOTSUP for
 * a parameter set that is unknown or not built in, or -EINVAL for a context over 255 bytes, or an
 * error that it lists.
 */

#ifndef PQCRYPTO_MLDSA_H_
#define PQCRYPTO_MLDSA_H_

#include <stdint.h>

#include <pqcrypto/common.h>

/** A parameter set. Its value's nibbles are FIPS 204's k and l. */
enum pqc_mldsa_set {
	PQC_MLDSA_44 = 0x44,
	PQC_MLDSA_65 = 0x65,
	PQC_MLDSA_87 = 0x87,
};

#define PQC_MLDSA_BY_SET(set, v44, v65, v87)                                                       \
	((set) == PQC_MLDSA_44 ? (v44) : (set) == PQC_MLDSA_65 ? (v65) : (v87))

#define PQC_MLDSA_PK_BYTES(set)  PQC_MLDSA_BY_SET(set, 1312U, 1952U, 2592U)
#define PQC_MLDSA_SK_BYTES(set)  PQC_MLDSA_BY_SET(set, 2560U, 4032U, 4896U)
#define PQC_MLDSA_SIG_BYTES(set) PQC_MLDSA_BY_SET(set, 2420U, 3309U, 4627U)
#define PQC_MLDSA_SEED_BYTES     32
#define PQC_MLDSA_RANDOM_BYTES   32

/** What a signature covers. */
struct pqc_mldsa_message {
	const uint8_t *data;
	size_t len;
	const uint8_t *context;
	size_t context_len;
};

/** Derives a key pair from a seed (Algorithm 6). Until the call returns, @p pk holds secrets. */
PQC_MUST_CHECK int pqc_mldsa_keygen(enum pqc_mldsa_set set, uint8_t *pk, uint8_t *sk,
				    const uint8_t seed[PQC_MLDSA_SEED_BYTES]);

/**
 * Signs (Algorithm 2). @p rnd is fresh for hedged signing, or zeroes for deterministic.
 *
 * In every way of signing, @p sig is working space that holds secrets until the call returns.
 * -EINVAL: the key is corrupt, and 1,000 attempts failed.
 */
PQC_MUST_CHECK int pqc_mldsa_sign(enum pqc_mldsa_set set, uint8_t *sig, const uint8_t *sk,
				  const struct pqc_mldsa_message *message,
				  const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES]);

/** Verifies (Algorithm 3). -EBADMSG: the signature is not valid. */
PQC_MUST_CHECK int pqc_mldsa_verify(enum pqc_mldsa_set set, const uint8_t *pk,
				    const struct pqc_mldsa_message *message, const uint8_t *sig,
				    size_t sig_len);

/*
 * Cached verification. The pqclean backend returns -ENOTSUP.
 *
 * This cache is the caller's array of PQC_MLDSA_VERIFY_CACHE_BYTES(set) / 4 words. It is public,
 * but whoever can change it can forge. Its layout is private, and not for storing.
 */

#define PQC_MLDSA_VERIFY_CACHE_BYTES(set) PQC_MLDSA_BY_SET(set, 15428UL, 27716UL, 49220UL)

/** Expands a public key. Verifying from the cache does not need @p pk. */
PQC_MUST_CHECK int pqc_mldsa_verify_cache_init(enum pqc_mldsa_set set, uint32_t *cache,
					       const uint8_t *pk);

/** As pqc_mldsa_verify(), and faster. -EINVAL: @p cache is not a verifier's of this set. */
PQC_MUST_CHECK int pqc_mldsa_verify_cached(enum pqc_mldsa_set set, const uint32_t *cache,
					   const struct pqc_mldsa_message *message,
					   const uint8_t *sig, size_t sig_len);

/*
 * Cached signing. The pqclean backend returns -ENOTSUP.
 *
 * A cache is the caller's array of PQC_MLDSA_CACHE_BYTES(set) / 4 words. It is as secret as the
 * key: pqc_wipe() it after use. Its layout is private, and not for storing. A call whose cache was
 * not made for its parameter set, or has been wiped, returns -EINVAL.
 */

#define PQC_MLDSA_CACHE_BYTES(set) PQC_MLDSA_BY_SET(set, 22244UL, 41508UL, 68964UL)

/** Expands a private key. Signing from the cache does not need @p sk. */
PQC_MUST_CHECK int pqc_mldsa_cache_init(enum pqc_mldsa_set set, uint32_t *cache, const uint8_t *sk);

/**
 * Gives the bytes of pqc_mldsa_sign(), in the same number of attempts, and faster.
 *
 * @param attempts NULL, or receives the number of attempts that the signature took.
 */
PQC_MUST_CHECK int pqc_mldsa_sign_cached(enum pqc_mldsa_set set, uint8_t *sig,
					 const uint32_t *cache,
					 const struct pqc_mldsa_message *message,
					 const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES],
					 unsigned int *attempts);

/* Cached signing an attempt at a time, and on two cores. */

/** A message that is being signed. It is as secret as the key, and its members are private. */
struct pqc_mldsa_job {
	uint8_t mu[64];
	uint8_t seed[64];
} __attribute__((aligned(__alignof__(uint32_t))));

/** Hashes a message for pqc_mldsa_attempt(). pqc_wipe() the job after use. */
PQC_MUST_CHECK int pqc_mldsa_begin(enum pqc_mldsa_set set, struct pqc_mldsa_job *job,
				   const uint32_t *cache, const struct pqc_mldsa_message *message,
				   const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES]);

/**
 * Makes attempt @p number, from 0, with the job's own cache. It writes only @p sig and its stack,
 * so attempts may run in any order and on any core. The lowest number that returns 0 gives the
 * bytes of pqc_mldsa_sign(). Wipe the signature of any later one.
 *
 * -EAGAIN: the attempt was rejected or given up, and @p sig is wiped. -EINVAL: @p number is 1,000
 * or more.
 *
 * @param limit NULL, or a number that another core may lower. The attempt is given up soon after
 *              it is no longer above @p number.
 */
PQC_MUST_CHECK int pqc_mldsa_attempt(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
				     const struct pqc_mldsa_job *job, unsigned int number,
				     const volatile unsigned int *limit);

struct pqc_mldsa_race;

/** A second core or thread, with as much stack as signing needs. Each call is a memory barrier. */
struct pqc_mldsa_helper {
	/** Has it call pqc_mldsa_help(). Returns false if it will not. */
	bool (*start)(void *context, struct pqc_mldsa_race *race);
	/**
	 * Follows each start that succeeded, and waits until that call has returned. If that takes
	 * too long, it stops the helper, wipes its stack and returns false.
	 */
	bool (*finish)(void *context);
	void *context;
};

/** The helper's share of pqc_mldsa_sign_dual(). */
void pqc_mldsa_help(struct pqc_mldsa_race *race);

/**
 * As pqc_mldsa_sign_cached(), with every other attempt left to @p helper. If that fails, the caller
 * signs alone, and the bytes are still the same.
 *
 * @param spare Working space of PQC_MLDSA_SIG_BYTES(set), which is left wiped.
 */
PQC_MUST_CHECK int pqc_mldsa_sign_dual(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
				       const struct pqc_mldsa_helper *helper, uint8_t *spare,
				       const struct pqc_mldsa_message *message,
				       const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES],
				       unsigned int *attempts);

/*
 * Online signing, likewise only in the tuned backend. Experimental: the signatures are ordinary,
 * but the procedure is not FIPS 204's, and a commitment that serves twice gives away the key. Never
 * copy, store or restore a pool or its storage, and never let two calls on one pool overlap.
 */

#define PQC_MLDSA_COMMITMENT_BYTES(set) PQC_MLDSA_BY_SET(set, 5376UL, 7808UL, 10624UL)
#define PQC_MLDSA_FRESH_MIN_BYTES       32

/** Commitments (y, w) made ahead of their messages. The members are private. */
struct pqc_mldsa_pool {
	uint32_t *storage;
	size_t capacity;
	size_t count;
	uint64_t serial;
	enum pqc_mldsa_set set;
	uint8_t key_hash[32];
};

/**
 * Makes an empty pool, with room for @p bytes / PQC_MLDSA_COMMITMENT_BYTES(set) commitments.
 * Whatever @p storage holds is wiped. -EINVAL: it is too small for one.
 */
PQC_MUST_CHECK int pqc_mldsa_pool_init(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool,
				       uint32_t *storage, size_t bytes);

/**
 * Computes one commitment, whose y is a hash of the key's K, the pool's own count of calls, and
 * @p fresh. Commitments that were made for another key are destroyed first.
 *
 * The count restarts with pqc_mldsa_pool_init(), so @p fresh must never repeat under one key, even
 * across a reset: join new random bytes, a boot number, a counter and a secret of the live session.
 *
 * -ENOSPC: the pool is full. -EINVAL: @p fresh_len is under PQC_MLDSA_FRESH_MIN_BYTES, or the pool
 * is not of this parameter set.
 */
PQC_MUST_CHECK int pqc_mldsa_pool_add(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool,
				      const uint32_t *cache, const uint8_t *fresh,
				      size_t fresh_len);

/** The number of commitments that are ready. */
size_t pqc_mldsa_pool_count(const struct pqc_mldsa_pool *pool);

/** Destroys every commitment. The pool stays usable. */
void pqc_mldsa_pool_clear(struct pqc_mldsa_pool *pool);

/**
 * Signs from commitments. Every attempt destroys one, whether or not it is rejected. When none is
 * left for this key, the call goes on as pqc_mldsa_sign_cached(), which alone uses @p rnd.
 *
 * -EINVAL: the pool is not of this parameter set.
 *
 * @param attempts NULL, or receives the number of attempts, those of the fall-back included.
 */
PQC_MUST_CHECK int pqc_mldsa_sign_online(enum pqc_mldsa_set set, uint8_t *sig,
					 const uint32_t *cache, struct pqc_mldsa_pool *pool,
					 const struct pqc_mldsa_message *message,
					 const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES],
					 unsigned int *attempts);

#endif /* PQCRYPTO_MLDSA_H_ */
