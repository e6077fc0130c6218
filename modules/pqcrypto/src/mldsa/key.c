/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A cache is a tag, K and tr, the matrix, the tables of s1 and s2, and t0 as the private key packs
 * it. The matrix lies by columns, or for ML-DSA-44 as pqc_mldsa_multiply_square() takes it.
 */

#include <errno.h>
#include <string.h>

#include "mldsa/key.h"
#include "mldsa/pack.h"
#include "secret.h"

#define CACHE_TAG(p) (UINT32_C(0x4d4c4400) | (p)->set)
#define CACHE_K      1U
#define CACHE_MATRIX (CACHE_K + (MLDSA_K_BYTES + MLDSA_HASH_BYTES) / 4)

/* No vector has more than two groups. */
static size_t groups(const struct mldsa_params *p, size_t polynomials)
{
	return polynomials > p->lanes ? 2 : 1;
}

static size_t cache_tables(const struct mldsa_params *p)
{
	return CACHE_MATRIX + (size_t)p->k * p->l * MLDSA_N;
}

static size_t cache_t0(const struct mldsa_params *p)
{
	return cache_tables(p) + (groups(p, p->l) + groups(p, p->k)) * MLDSA_TABLE_WORDS;
}

int pqc_mldsa_open_packed(struct mldsa_key *key, enum pqc_mldsa_set set, const uint8_t *sk)
{
	const struct mldsa_params *p = pqc_mldsa_params(set);

	if (p == NULL) {
		return -ENOTSUP;
	}
	*key = (struct mldsa_key){
		.p = p,
		.k = sk + MLDSA_SK_K,
		.t0 = sk + mldsa_sk_t0(p, 0),
		.sk = sk,
	};
	return 0;
}

int pqc_mldsa_open_cached(struct mldsa_key *key, enum pqc_mldsa_set set, const uint32_t *cache)
{
	const struct mldsa_params *p = pqc_mldsa_params(set);

	if (p == NULL) {
		return -ENOTSUP;
	}
	if (cache[0] != CACHE_TAG(p)) {
		return -EINVAL;
	}
	/* An attempt calls no C library, and a compound literal would call memset(). */
	key->p = p;
	key->k = (const uint8_t *)(cache + CACHE_K);
	key->t0 = (const uint8_t *)(cache + cache_t0(p));
	key->sk = NULL;
	key->matrix = (const int32_t *)(cache + CACHE_MATRIX);
	key->tables = cache + cache_tables(p);
	return 0;
}

void pqc_mldsa_multiply_column(int32_t (*w)[MLDSA_N], const int32_t v[MLDSA_N],
			       struct mldsa_sampler *sampler, const struct mldsa_key *key,
			       size_t column)
{
	const size_t k = key->p->k;

	for (size_t row = 0; row < k; row++) {
		if (key->sk != NULL) {
			pqc_mldsa_multiply_entry(w[row], v, sampler, key->sk, row, column);
		} else {
			pqc_mldsa_multiply_add(w[row], key->matrix + (column * k + row) * MLDSA_N,
					       v, MLDSA_N);
		}
	}
}

/* Fills one half of a table from the other: x^256 is -1. */
static void mirror(uint32_t *restrict to, const uint32_t *restrict from)
{
	for (const uint32_t *end = from + MLDSA_N; from != end; from += 4, to += 4) {
		PQC_UNROLL(4)
		for (size_t i = 0; i < 4; i++) {
			to[i] = 0U - from[i];
		}
	}
}

const uint32_t *pqc_mldsa_secret_table(uint32_t room[MLDSA_TABLE_WORDS],
				       const struct mldsa_key *key, size_t first, size_t count)
{
	const struct mldsa_params *p = key->p;
	const unsigned int lane_bits = p->lane_bits;
	uint32_t *lanes = room + MLDSA_N;

	if (key->sk == NULL) {
		const size_t group = first < p->l ? (first > 0) : groups(p, p->l) + (first > p->l);

		return key->tables + group * MLDSA_TABLE_WORDS;
	}
	pqc_mldsa_unpack_s((int32_t *)lanes, key->sk + mldsa_sk_s(p, first + --count), MLDSA_N, p);
	while (count > 0) {
		pqc_mldsa_unpack_s((int32_t *)room, key->sk + mldsa_sk_s(p, first + --count),
				   MLDSA_N, p);
		for (size_t i = 0; i < MLDSA_N; i++) {
			lanes[i] = (lanes[i] << lane_bits) + room[i];
		}
	}
	mirror(room, lanes);
	return room;
}

void pqc_mldsa_t0_table(uint32_t table[MLDSA_TABLE_WORDS], const struct mldsa_key *key, size_t row)
{
	pqc_mldsa_unpack_t0((int32_t *)table, key->t0 + row * MLDSA_T0_BYTES, MLDSA_N);
	mirror(table + MLDSA_N, table);
}

/* The room for the tables, which come later, holds each entry on its way. */
static void spread_entry(uint32_t *cache, struct mldsa_sampler *sampler,
			 const struct mldsa_key *key, size_t row, size_t column)
{
	int32_t *entry = (int32_t *)cache + cache_tables(key->p);
	int32_t *to = (int32_t *)cache + CACHE_MATRIX + MLDSA_SQUARE * column + row;

	pqc_mldsa_sample_entry(entry, sampler, key->sk, row, column);
	for (size_t i = 0; i < MLDSA_N; i++, to += MLDSA_SQUARE * MLDSA_SQUARE) {
		*to = entry[i] > MLDSA_Q / 2 ? entry[i] - MLDSA_Q : entry[i];
	}
}

static PQC_NOINLINE void expand(uint32_t *cache, struct mldsa_sampler *sampler,
				const struct mldsa_key *key)
{
	const struct mldsa_params *p = key->p;
	uint32_t *next = cache + CACHE_MATRIX;

	for (size_t column = 0; column < p->l; column++) {
		for (size_t row = 0; row < p->k; row++, next += MLDSA_N) {
			if (mldsa_is_44(p)) {
				spread_entry(cache, sampler, key, row, column);
			} else {
				pqc_mldsa_sample_entry((int32_t *)next, sampler, key->sk, row,
						       column);
			}
		}
	}
	for (size_t first = 0, count; first < (size_t)p->l + p->k; first += count) {
		count = mldsa_min((first < p->l ? p->l : (size_t)p->l + p->k) - first, p->lanes);
		pqc_mldsa_secret_table(next, key, first, count);
		next += MLDSA_TABLE_WORDS;
	}
	memcpy(next, key->t0, p->k * MLDSA_T0_BYTES);
	memcpy(cache + CACHE_K, key->k, MLDSA_K_BYTES + MLDSA_HASH_BYTES);
	cache[0] = CACHE_TAG(p);
}

int pqc_mldsa_cache_init(enum pqc_mldsa_set set, uint32_t *cache, const uint8_t *sk)
{
	struct mldsa_key key;
	/* It sees only rho. */
	struct mldsa_sampler sampler;
	const int error = MLDSA_SIGNS ? pqc_mldsa_open_packed(&key, set, sk) : -ENOTSUP;

	if (error == 0) {
		expand(cache, &sampler, &key);
		pqc_wipe_stack(MLDSA_FRAME_BYTES + PQC_STACK_SLACK);
	}
	return error;
}
