/* SPDX-License-Identifier: Apache-2.0 */

/* A private key as signing reads it, whether packed or cached. */

#ifndef PQCRYPTO_MLDSA_KEY_H_
#define PQCRYPTO_MLDSA_KEY_H_

#include "mldsa/sample.h"

/*
 * A table is what pqc_mldsa_sparse_product() reads. One of s1 or s2 holds a group of up to p->lanes
 * polynomials, polynomial n times 2^(n * lane_bits), so that one sum multiplies them all by c.
 */
#define MLDSA_TABLE_WORDS (2 * MLDSA_N)

struct mldsa_key {
	const struct mldsa_params *p;
	/* K, and then tr. */
	const uint8_t *k;
	const uint8_t *t0;
	/* A packed key has only the first of these, and a cached key only the others. */
	const uint8_t *sk;
	const int32_t *matrix;
	const uint32_t *tables;
};

static inline const uint8_t *mldsa_key_tr(const struct mldsa_key *key)
{
	return key->k + MLDSA_K_BYTES;
}

/** Returns 0, or -ENOTSUP. */
PQC_MUST_CHECK int pqc_mldsa_open_packed(struct mldsa_key *key, enum pqc_mldsa_set set,
					 const uint8_t *sk);

/** Returns 0, -ENOTSUP, or -EINVAL for what is not a cache of this set. */
PQC_MUST_CHECK int pqc_mldsa_open_cached(struct mldsa_key *key, enum pqc_mldsa_set set,
					 const uint32_t *cache);

/** Whether the key's matrix is for pqc_mldsa_multiply_square(). */
static inline bool mldsa_key_is_square(const struct mldsa_key *key)
{
	return mldsa_is_44(key->p) && key->sk == NULL;
}

/** For any other key, adds a column of A times @p v to the k rows of @p w, which stay reduced. */
void pqc_mldsa_multiply_column(int32_t (*w)[MLDSA_N], const int32_t v[MLDSA_N],
			       struct mldsa_sampler *sampler, const struct mldsa_key *key,
			       size_t column);

/**
 * The table of @p count polynomials of s1 and s2, from @p first. Groups start with s1 and with s2,
 * and are as full as can be. The result lies in the cache or in @p room.
 */
const uint32_t *pqc_mldsa_secret_table(uint32_t room[MLDSA_TABLE_WORDS],
				       const struct mldsa_key *key, size_t first, size_t count);

/** Makes the table of a row of -t0. */
void pqc_mldsa_t0_table(uint32_t table[MLDSA_TABLE_WORDS], const struct mldsa_key *key, size_t row);

#endif /* PQCRYPTO_MLDSA_KEY_H_ */
