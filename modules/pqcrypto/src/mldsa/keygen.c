/* SPDX-License-Identifier: Apache-2.0 */

/* Key generation (FIPS 204, Algorithm 6). */

#include <errno.h>
#include <string.h>

#include "declassify.h"
#include "mldsa/pack.h"
#include "mldsa/sample.h"
#include "secret.h"

/* The last rows of t are summed on the stack, and any others in the keys. */
#define STACK_ROWS 4U

struct workspace {
	int32_t t[STACK_ROWS * MLDSA_N];
	struct mldsa_sampler sampler;
	uint8_t rho[MLDSA_RHO_BYTES];
	uint8_t secret_seed[MLDSA_HASH_BYTES];
};

static void sample_secrets(uint8_t *sk, struct workspace *space, const uint8_t *seed,
			   const struct mldsa_params *p)
{
	struct pqc_shake *shake = &space->sampler.shake;
	const uint8_t shape[2] = {p->k, p->l};

	pqc_shake256_init(shake);
	pqc_sponge_absorb(shake, seed, PQC_MLDSA_SEED_BYTES);
	pqc_sponge_absorb(shake, shape, sizeof(shape));
	pqc_sponge_squeeze(shake, space->rho, MLDSA_RHO_BYTES);
	pqc_sponge_squeeze(shake, space->secret_seed, MLDSA_HASH_BYTES);
	pqc_sponge_squeeze(shake, sk + MLDSA_SK_K, MLDSA_K_BYTES);
	/* rho is part of the public key. */
	PQC_DECLASSIFY(mldsa_rho, space->rho, MLDSA_RHO_BYTES);

	for (size_t i = 0; i < (size_t)p->l + p->k; i++) {
		pqc_mldsa_sample_secret(space->t, &space->sampler, space->secret_seed, i, p);
		pqc_mldsa_pack_s(sk + mldsa_sk_s(p, i), space->t, MLDSA_N, p);
	}
}

/*
 * Where a row of t is summed. Until t is finished, the keys have room for five polynomials: three
 * in place of t0, and two in pk, the first of which is a transformed polynomial of s1. Rows are
 * finished in order, and their packed halves never catch up with what is still to be read.
 */
static int32_t *row_of_t(uint8_t *pk, uint8_t *sk, struct workspace *space, size_t row,
			 const struct mldsa_params *p)
{
	if (row + STACK_ROWS >= p->k) {
		return space->t + (row + STACK_ROWS - p->k) * MLDSA_N;
	}
	if (row < 3) {
		return (int32_t *)mldsa_align(sk + mldsa_sk_t0(p, 0)) + row * MLDSA_N;
	}
	return mldsa_align(pk + mldsa_pk_t1(4));
}

/* Adds s2, which comes in @p low, to a chunk of A * s1, and splits the sum (Algorithm 35). */
static PQC_NOINLINE void split(int32_t high[MLDSA_CHUNK], int32_t low[MLDSA_CHUNK])
{
	for (const int32_t *end = high + MLDSA_CHUNK; high != end; high++, low++) {
		int32_t t = mldsa_divide_by_256(*high) + *low;

		t += (int32_t)pqc_opaque((uint32_t)(t >> 31)) & MLDSA_Q;

		const int32_t t1 = (t + (INT32_C(1) << (MLDSA_D - 1)) - 1) >> MLDSA_D;

		*high = t1;
		*low = t - (t1 << MLDSA_D);
	}
}

static void finish_row(uint8_t *pk, uint8_t *sk, struct workspace *space, size_t row,
		       const struct mldsa_params *p)
{
	const uint8_t *s2 = sk + mldsa_sk_s(p, p->l + row);
	uint8_t *t0 = sk + mldsa_sk_t0(p, row);
	uint8_t *t1 = pk + mldsa_pk_t1(row);
	int32_t *t = row_of_t(pk, sk, space, row, p);
	int32_t *low = space->sampler.accepted;

	pqc_mldsa_inverse_ntt(t);
	for (size_t at = 0; at < MLDSA_N; at += MLDSA_CHUNK) {
		pqc_mldsa_unpack_s(low, s2 + at / 8 * p->s_bits, MLDSA_CHUNK, p);
		split(t + at, low);
		pqc_mldsa_pack_t1(t1 + at / 8 * (23 - MLDSA_D), t + at, MLDSA_CHUNK);
		pqc_mldsa_pack_t0(t0 + at / 8 * MLDSA_D, low, MLDSA_CHUNK);
	}
}

static PQC_NOINLINE void generate(uint8_t *pk, uint8_t *sk, struct workspace *space,
				  const uint8_t *seed, const struct mldsa_params *p)
{
	int32_t *s1 = mldsa_align(pk);

	sample_secrets(sk, space, seed, p);
	for (size_t row = 0; row < p->k; row++) {
		pqc_wipe(row_of_t(pk, sk, space, row, p), MLDSA_N * sizeof(int32_t));
	}
	for (size_t column = 0; column < p->l; column++) {
		pqc_mldsa_unpack_s(s1, sk + mldsa_sk_s(p, column), MLDSA_N, p);
		pqc_mldsa_ntt(s1);
		for (size_t row = 0; row < p->k; row++) {
			pqc_mldsa_multiply_entry(row_of_t(pk, sk, space, row, p), s1,
						 &space->sampler, space->rho, row, column);
		}
	}
	for (size_t row = 0; row < p->k; row++) {
		finish_row(pk, sk, space, row, p);
	}
	memcpy(pk, space->rho, MLDSA_RHO_BYTES);
	memcpy(sk, space->rho, MLDSA_RHO_BYTES);
	pqc_mldsa_hash_key(sk + MLDSA_SK_TR, &space->sampler.shake, pk, p);
}

int pqc_mldsa_keygen(enum pqc_mldsa_set set, uint8_t *pk, uint8_t *sk,
		     const uint8_t seed[PQC_MLDSA_SEED_BYTES])
{
	const struct mldsa_params *p = pqc_mldsa_params(set);
	struct workspace space;

	if (!MLDSA_SIGNS || p == NULL) {
		return -ENOTSUP;
	}
	generate(pk, sk, &space, seed, p);
	pqc_wipe(&space, sizeof(space));
	pqc_wipe_stack(MLDSA_FRAME_BYTES + PQC_STACK_SLACK);
	return 0;
}
