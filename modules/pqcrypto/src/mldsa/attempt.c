/* SPDX-License-Identifier: Apache-2.0 */

/* An attempt may run on a core that must keep out of flash, so it calls no C library. */

#include "declassify.h"
#include "mldsa/attempt.h"
#include "mldsa/pack.h"
#include "secret.h"

static bool is_wanted(const struct mldsa_signer *signer)
{
	return signer->limit == NULL || signer->number < *signer->limit;
}

bool pqc_mldsa_commit(struct mldsa_signer *signer, uint8_t *y)
{
	const struct mldsa_params *p = signer->key->p;
	const size_t kappa = (size_t)signer->number * p->l;
	const bool square = mldsa_key_is_square(signer->key);

	if (!square) {
		pqc_wipe(signer->w, p->k * sizeof(signer->w[0]));
	}
	for (size_t column = 0; column < p->l; column++, y += MLDSA_POLY_BYTES(p->z_bits)) {
		int32_t *v = square ? signer->w[column] : signer->v;

		pqc_mldsa_sample_mask(y, &signer->sampler.shake, signer->job.seed, kappa + column,
				      p);
		if (!is_wanted(signer)) {
			return false;
		}
		pqc_mldsa_unpack_z(v, y, MLDSA_N, p);
		pqc_mldsa_ntt(v);
		if (!square) {
			pqc_mldsa_multiply_column(signer->w, v, &signer->sampler, signer->key,
						  column);
		}
		if (!is_wanted(signer)) {
			return false;
		}
	}
	if (square) {
		pqc_mldsa_multiply_square(signer->w, signer->key->matrix);
	}
	for (size_t row = 0; row < p->k; row++) {
		if (!is_wanted(signer)) {
			return false;
		}
		pqc_mldsa_inverse_ntt(signer->w[row]);
		pqc_mldsa_decompose(signer->w[row], p);
	}
	return true;
}

/* Returns false if it gave up. */
static bool derive_challenge(struct mldsa_signer *signer)
{
	const struct mldsa_params *p = signer->key->p;
	struct mldsa_sampler *sampler = &signer->sampler;

	pqc_shake256_init(&sampler->shake);
	pqc_sponge_absorb(&sampler->shake, signer->job.mu, MLDSA_HASH_BYTES);
	for (size_t row = 0; row < p->k; row++) {
		if (!is_wanted(signer)) {
			return false;
		}
		pqc_mldsa_pack_w1(sampler->w1, signer->w[row], p);
		pqc_sponge_absorb(&sampler->shake, sampler->w1, MLDSA_POLY_BYTES(p->w1_bits));
	}
	pqc_sponge_squeeze(&sampler->shake, signer->challenge_hash, p->challenge_bytes);
	/* It is a hash of mu and of w1, which depends on y and on no part of s1 or s2. */
	PQC_DECLASSIFY(mldsa_challenge, signer->challenge_hash, p->challenge_bytes);
	pqc_mldsa_sample_challenge(&signer->c, sampler, signer->challenge_hash, p);
	return true;
}

/* Tells whether any bit is set, and no more. */
static bool is_rejected(uint32_t faults)
{
	uint32_t any = (faults | (0U - faults)) >> 31;

	/* Each coefficient is as likely to be rejected under one key as under another. */
	PQC_DECLASSIFY_VALUE(mldsa_rejected, any);
	return any != 0;
}

/*
 * With @p y, adds c * s1 to it, which gives z. Without, takes c * s2 from w0, which the split form
 * holds negated. Stops at the first chunk that breaks its bound, and returns whether none did.
 *
 * As |c * s2| <= beta, w0 - c * s2 is under gamma2 - beta in size exactly when LowBits(w - c * s2)
 * is, and then the two are equal. So w needs no second decomposition.
 */
static bool add_product(struct mldsa_signer *signer, uint8_t *y)
{
	const struct mldsa_params *p = signer->key->p;
	const size_t start = y != NULL ? 0 : p->l;
	const size_t length = y != NULL ? p->l : p->k;
	const unsigned int shift = y != NULL ? 0 : p->w1_bits;
	const int32_t bound = (y != NULL ? p->gamma1 : p->gamma2) - p->beta;
	const uint32_t half = UINT32_C(1) << (p->lane_bits - 1);
	struct mldsa_lane lane = {
		.mask = (2 * half - 1) << shift,
		.bias = (int32_t)(half << shift),
		.lowest = -((bound - 1) << shift),
		.highest = (bound << shift) - 1,
	};
	/* Keeps every lane of a sum positive, so that none borrows from the next. */
	uint32_t bias = 0;

	for (size_t i = 0; i < p->lanes; i++) {
		bias = bias << p->lane_bits | half;
	}
	for (size_t first = 0; first < length; first += p->lanes) {
		const size_t count = mldsa_min(length - first, p->lanes);
		const uint32_t *table =
			pqc_mldsa_secret_table(signer->table, signer->key, start + first, count);

		for (size_t at = 0; at < MLDSA_N; at += MLDSA_CHUNK) {
			pqc_mldsa_sparse_product(signer->sums, table + MLDSA_N + at,
						 signer->c.terms, bias);
			for (size_t i = 0; i < count; i++) {
				uint8_t *packed = NULL;
				int32_t *chunk = signer->chunk;

				if (y != NULL) {
					packed = y + ((first + i) * MLDSA_N + at) / 8 * p->z_bits;
					pqc_mldsa_unpack_z(chunk, packed, MLDSA_CHUNK, p);
				} else {
					chunk = signer->w[first + i] + at;
				}
				lane.rotation = (uint32_t)(i * p->lane_bits + 32 - shift) % 32;
				if (is_rejected(pqc_mldsa_add_lane(chunk, signer->sums, &lane))) {
					return false;
				}
				if (packed != NULL) {
					pqc_mldsa_pack_z(packed, chunk, MLDSA_CHUNK, p);
				}
			}
		}
	}
	return true;
}

/* The compiler's own would call a routine with a table. */
static uint32_t count_bits(uint32_t bits)
{
	bits -= bits >> 1 & 0x55555555;
	bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* The top bit says whether any of the sums is out of range. All are under 2^31. */
static PQC_NOINLINE uint32_t outside(const uint32_t sums[MLDSA_CHUNK], uint32_t lowest,
				     uint32_t highest)
{
	uint32_t faults = 0;

	for (const uint32_t *end = sums + MLDSA_CHUNK; sums != end; sums += 8) {
		PQC_UNROLL(8)
		for (size_t i = 0; i < 8; i++) {
			faults = pqc_opaque(faults | (sums[i] - lowest) | (highest - sums[i]));
		}
	}
	return faults;
}

/*
 * Replaces the first word of each chunk of w with the chunk's hints, the first in the top bit.
 * Returns whether c * t0 is short and the hints are few enough.
 *
 * The high bits change where w0 - c * s2 + c * t0 passes gamma2 in size, or is -gamma2 with w1
 * above 0. In the split form, both are a size above gamma2 * 2^w1_bits.
 */
static bool make_hints(struct mldsa_signer *signer)
{
	const struct mldsa_params *p = signer->key->p;
	const int32_t largest = (int32_t)p->tau << (MLDSA_D - 1);
	const int32_t half = INT32_C(1) << 18;
	const struct mldsa_lane moved = {
		.rotation = 32 - p->w1_bits,
		.mask = (uint32_t)(2 * half - 1) << p->w1_bits,
		.bias = half << p->w1_bits,
		.lowest = -(p->gamma2 << p->w1_bits),
		.highest = p->gamma2 << p->w1_bits,
	};
	uint32_t left = p->omega;
	uint32_t faults = 0;

	for (size_t row = 0; row < p->k; row++) {
		pqc_mldsa_t0_table(signer->table, signer->key, row);
		for (size_t at = 0; at < MLDSA_N; at += MLDSA_CHUNK) {
			int32_t *w = signer->w[row] + at;

			pqc_mldsa_sparse_product(signer->sums, signer->table + MLDSA_N + at,
						 signer->c.terms, (uint32_t)half);
			w[0] = (int32_t)pqc_mldsa_add_lane(w, signer->sums, &moved);
			left -= count_bits((uint32_t)w[0]);
			/* Only in ML-DSA-44 can the product reach gamma2. */
			if (largest >= p->gamma2) {
				faults |= outside(signer->sums, (uint32_t)(half + 1 - p->gamma2),
						  (uint32_t)(half + p->gamma2 - 1));
			}
		}
	}
	return !is_rejected((faults | left) >> 31);
}

/* Algorithm 20. */
static void pack_hints(uint8_t *out, const struct mldsa_signer *signer)
{
	const struct mldsa_params *p = signer->key->p;
	size_t count = 0;

	pqc_wipe(out, p->omega);
	for (size_t row = 0; row < p->k; row++) {
		for (size_t at = 0; at < MLDSA_N; at += MLDSA_CHUNK) {
			uint32_t hints = (uint32_t)signer->w[row][at];

			/* The attempt is accepted, so they are part of the signature. */
			PQC_DECLASSIFY_VALUE(mldsa_hints, hints);
			for (size_t i = at; hints != 0; i++, hints <<= 1) {
				if (hints >> 31 != 0) {
					out[count++] = (uint8_t)i;
				}
			}
		}
		out[p->omega + row] = (uint8_t)count;
	}
}

bool pqc_mldsa_respond(struct mldsa_signer *signer, uint8_t *sig, uint8_t *y)
{
	const struct mldsa_params *p = signer->key->p;
	uint8_t *z = sig + p->challenge_bytes;

	/* The low bits go first: they are the likelier to fail, and need no unpacking. */
	if (!derive_challenge(signer) || !add_product(signer, NULL) || !is_wanted(signer) ||
	    !add_product(signer, y) || !is_wanted(signer) || !make_hints(signer)) {
		return false;
	}
	pqc_mldsa_copy(sig, signer->challenge_hash, p->challenge_bytes);
	if (z != y) {
		pqc_mldsa_copy(z, y, mldsa_z_bytes(p));
	}
	pack_hints(z + mldsa_z_bytes(p), signer);
	return true;
}
