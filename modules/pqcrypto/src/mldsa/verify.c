/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Verification (FIPS 204, Algorithms 3 and 8). Nothing here is secret.
 *
 * A verifier's cache is a tag, tr, and then a row at a time: the transform of t1, and the matrix's
 * entries. Each polynomial is in the form of pqc_mldsa_store().
 */

#include <errno.h>
#include <string.h>

#include "mldsa/pack.h"
#include "mldsa/sample.h"

#define CACHE_TAG(p) (UINT32_C(0x4d4c5600) | (p)->set)
#define CACHE_TR     1U
#define CACHE_ROWS   (CACHE_TR + MLDSA_HASH_BYTES / 4)

/* The rows of w that the stack holds at once. z and c are transformed again for each batch. */
#define PACKED_ROWS 3U
#define CACHED_ROWS 4U

struct workspace {
	const struct mldsa_params *p;
	/* The key is in one of these two, and the other is NULL. */
	const uint8_t *pk;
	const uint32_t *cache;
	int32_t (*w)[MLDSA_N];
	size_t rows;
	int32_t v[MLDSA_N];
	struct mldsa_sampler sampler;
	struct mldsa_challenge c;
	struct pqc_shake hash;
	uint8_t rho[MLDSA_RHO_BYTES];
};

/* Where a row's polynomial lies in a cache. Place 0 is t1, and the columns follow. */
static size_t cached_at(const struct mldsa_params *p, size_t row, size_t place)
{
	return CACHE_ROWS + (row * (p->l + 1U) + place) * MLDSA_STORED_WORDS;
}

static void transform_t1(int32_t t1[MLDSA_N], const uint8_t *pk, size_t row)
{
	pqc_mldsa_unpack_t1(t1, pk + mldsa_pk_t1(row), MLDSA_N);
	pqc_mldsa_ntt(t1);
}

/* Algorithm 21's checks, which leave every set of hints exactly one encoding. */
static bool hints_are_canonical(const uint8_t *hints, const struct mldsa_params *p)
{
	size_t at = 0;

	for (size_t row = 0; row < p->k; row++) {
		const size_t first = at;
		const size_t end = hints[p->omega + row];

		if (end < first || end > p->omega) {
			return false;
		}
		for (; at < end; at++) {
			if (at > first && hints[at] <= hints[at - 1]) {
				return false;
			}
		}
	}
	for (; at < p->omega; at++) {
		if (hints[at] != 0) {
			return false;
		}
	}
	return true;
}

static bool is_short(const int32_t z[MLDSA_N], const struct mldsa_params *p)
{
	const uint32_t largest = (uint32_t)(p->gamma1 - p->beta - 1);

	for (const int32_t *end = z + MLDSA_N; z != end; z++) {
		if ((uint32_t)*z + largest > 2 * largest) {
			return false;
		}
	}
	return true;
}

/* Sets rows of w to -c * t1 * 2^d, in place, as t1 + t1 * (-c * 2^d - 1). */
static void start_rows(struct workspace *space, size_t first, size_t rows)
{
	const uint32_t *term = space->c.terms;

	pqc_wipe(space->v, sizeof(space->v));
	for (; *term != MLDSA_END_OF_TERMS; term++) {
		space->v[*term / 4] = INT32_C(1) << MLDSA_D;
	}
	for (term++; *term != MLDSA_END_OF_TERMS; term++) {
		space->v[*term / 4] = -(INT32_C(1) << MLDSA_D);
	}
	space->v[0]--;
	pqc_mldsa_ntt(space->v);

	for (size_t i = 0; i < rows; i++) {
		if (space->cache != NULL) {
			pqc_mldsa_load(space->w[i],
				       space->cache + cached_at(space->p, first + i, 0), MLDSA_N);
		} else {
			transform_t1(space->w[i], space->pk, first + i);
		}
		pqc_mldsa_multiply_add(space->w[i], space->w[i], space->v, MLDSA_N);
	}
}

/* Adds an entry of the matrix times space->v. */
static void add_entry(int32_t sum[MLDSA_N], struct workspace *space, size_t row, size_t column)
{
	if (space->cache == NULL) {
		pqc_mldsa_multiply_entry(sum, space->v, &space->sampler, space->rho, row, column);
		return;
	}

	const uint32_t *words = space->cache + cached_at(space->p, row, 1 + column);
	int32_t *entry = space->sampler.accepted;

	for (size_t at = 0; at < MLDSA_N; at += MLDSA_CHUNK) {
		pqc_mldsa_load(entry, words + at / 4 * 3, MLDSA_CHUNK);
		pqc_mldsa_multiply_add(sum + at, entry, space->v + at, MLDSA_CHUNK);
	}
}

/* Algorithm 40, on a row in the split form, where a negative word has a positive w0. */
static void use_hints(int32_t w[MLDSA_N], const uint8_t *hints, size_t row,
		      const struct mldsa_params *p)
{
	const uint8_t *ends = hints + p->omega;

	for (size_t at = row == 0 ? 0 : ends[row - 1]; at < ends[row]; at++) {
		int32_t *split = &w[hints[at]];
		const int32_t w1 = *split & ((INT32_C(1) << p->w1_bits) - 1);

		if (*split < 0) {
			*split = w1 == p->w1_values - 1 ? 0 : w1 + 1;
		} else {
			*split = w1 == 0 ? p->w1_values - 1 : w1 - 1;
		}
	}
}

static bool is_valid(struct workspace *space, const struct pqc_mldsa_message *message,
		     const uint8_t *sig)
{
	const struct mldsa_params *p = space->p;
	const uint8_t *z = sig + p->challenge_bytes;
	const uint8_t *hints = z + mldsa_z_bytes(p);
	uint8_t *bytes = space->sampler.w1;

	if (!hints_are_canonical(hints, p)) {
		return false;
	}
	pqc_mldsa_sample_challenge(&space->c, &space->sampler, sig, p);
	if (space->cache != NULL) {
		memcpy(bytes, space->cache + CACHE_TR, MLDSA_HASH_BYTES);
	} else {
		memcpy(space->rho, space->pk, MLDSA_RHO_BYTES);
		pqc_mldsa_hash_key(bytes, &space->hash, space->pk, p);
	}
	pqc_mldsa_hash_message(bytes, &space->hash, bytes, message);
	pqc_shake256_init(&space->hash);
	pqc_sponge_absorb(&space->hash, bytes, MLDSA_HASH_BYTES);

	for (size_t first = 0; first < p->k; first += space->rows) {
		const size_t rows = mldsa_min(p->k - first, space->rows);

		start_rows(space, first, rows);
		for (size_t column = 0; column < p->l; column++) {
			pqc_mldsa_unpack_z(space->v, z + column * MLDSA_POLY_BYTES(p->z_bits),
					   MLDSA_N, p);
			if (first == 0 && !is_short(space->v, p)) {
				return false;
			}
			pqc_mldsa_ntt(space->v);
			for (size_t i = 0; i < rows; i++) {
				add_entry(space->w[i], space, first + i, column);
			}
		}
		for (size_t i = 0; i < rows; i++) {
			pqc_mldsa_inverse_ntt(space->w[i]);
			pqc_mldsa_decompose(space->w[i], p);
			use_hints(space->w[i], hints, first + i, p);
			pqc_mldsa_pack_w1(bytes, space->w[i], p);
			pqc_sponge_absorb(&space->hash, bytes, MLDSA_POLY_BYTES(p->w1_bits));
		}
	}
	pqc_sponge_squeeze(&space->hash, bytes, p->challenge_bytes);
	return pqc_equal(bytes, sig, p->challenge_bytes);
}

static int verify(struct workspace *space, const struct pqc_mldsa_message *message,
		  const uint8_t *sig, size_t sig_len)
{
	if (!MLDSA_VERIFIES || space->p == NULL) {
		return -ENOTSUP;
	}
	if (message->context_len > UINT8_MAX ||
	    (space->cache != NULL && space->cache[0] != CACHE_TAG(space->p))) {
		return -EINVAL;
	}
	return sig_len == mldsa_sig_bytes(space->p) && is_valid(space, message, sig) ? 0 : -EBADMSG;
}

int pqc_mldsa_verify(enum pqc_mldsa_set set, const uint8_t *pk,
		     const struct pqc_mldsa_message *message, const uint8_t *sig, size_t sig_len)
{
	int32_t w[PACKED_ROWS][MLDSA_N];
	struct workspace space = {
		.p = pqc_mldsa_params(set), .pk = pk, .w = w, .rows = PACKED_ROWS};

	return verify(&space, message, sig, sig_len);
}

int pqc_mldsa_verify_cached(enum pqc_mldsa_set set, const uint32_t *cache,
			    const struct pqc_mldsa_message *message, const uint8_t *sig,
			    size_t sig_len)
{
	int32_t w[CACHED_ROWS][MLDSA_N];
	struct workspace space = {
		.p = pqc_mldsa_params(set), .cache = cache, .w = w, .rows = CACHED_ROWS};

	return verify(&space, message, sig, sig_len);
}

int pqc_mldsa_verify_cache_init(enum pqc_mldsa_set set, uint32_t *cache, const uint8_t *pk)
{
	const struct mldsa_params *p = pqc_mldsa_params(set);
	struct mldsa_sampler sampler;
	int32_t a[MLDSA_N];

	if (!MLDSA_VERIFIES || p == NULL) {
		return -ENOTSUP;
	}
	for (size_t row = 0; row < p->k; row++) {
		transform_t1(a, pk, row);
		pqc_mldsa_store(cache + cached_at(p, row, 0), a, MLDSA_N);
		for (size_t column = 0; column < p->l; column++) {
			pqc_mldsa_sample_entry(a, &sampler, pk, row, column);
			pqc_mldsa_store(cache + cached_at(p, row, 1 + column), a, MLDSA_N);
		}
	}
	pqc_mldsa_hash_key((uint8_t *)(cache + CACHE_TR), &sampler.shake, pk, p);
	cache[0] = CACHE_TAG(p);
	return 0;
}
