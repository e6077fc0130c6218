/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The portable kernels, which are also the twins of the assembly. They use only the low 32 bits of
 * a product, which is all that a Cortex-M0+ has. Unsigned arithmetic is meant to wrap.
 */

#include "mldsa/kernels.h"
#include "config.h"
#include "secret.h"

#define Q ((uint32_t)MLDSA_Q)

/*
 * a * root (mod q), by Barrett's method. With a = top * 2^15 + bottom, `cross` is top * low +
 * bottom * high, which is under 2^31 in size. The quotient is off by what the shift drops and by
 * bottom * low / 2^30, each under 1, and rounding the ratio moves it by |a| / 2^31 at most.
 *
 * In: |a| <= 2^30. Out: under 2.5 q in size.
 */
static int32_t multiply_root(int32_t a, const struct mldsa_twiddle *twiddle)
{
	const uint32_t top = (uint32_t)(a >> 15);
	const uint32_t scaled = (uint32_t)a * twiddle->high;
	const uint32_t cross = top * twiddle->cross + scaled;
	const uint32_t quotient = (uint32_t)((int32_t)cross >> 15) + top * twiddle->high;

	return (int32_t)(scaled * twiddle->rest - quotient * Q);
}

/*
 * a * zetas[1] (mod q), where a is so small that one product gives the quotient: -27,935 is
 * zetas[1] * 2^16 / q to within 0.3. In: |a| <= 2^19. Out: under 10 q in size.
 */
static int32_t multiply_first_root(int32_t a)
{
	const uint32_t quotient = (uint32_t)((a >> 4) * -27935 >> 12);

	return (int32_t)((uint32_t)a * (uint32_t)INT32_C(-3572223) - quotient * Q);
}

/* Since 2^23 = q + 8191, this leaves the low 23 bits, plus at most 256 * 8191: under 1.26 q. */
static int32_t reduce(int32_t a)
{
	return (int32_t)((uint32_t)a - (uint32_t)(a >> 23) * Q);
}

/* 2^33 / q is 1025 to within a millionth of it. In: |a| <= 28 q. Out: |a| < q / 2 + 1300. */
static int32_t reduce_centred(int32_t a)
{
	return a - (((a >> 10) * 1025 + (INT32_C(1) << 22)) >> 23) * MLDSA_Q;
}

/* The first layer adds under 10 q, and each of the other seven under 2.5 q. */
PQC_HOT(pqc_mldsa_ntt)
void pqc_mldsa_ntt(int32_t a[MLDSA_N])
{
	const struct mldsa_twiddle *twiddle = pqc_mldsa_twiddles + 1;

	for (size_t i = 0; i < MLDSA_N / 2; i++) {
		const int32_t product = multiply_first_root(a[MLDSA_N / 2 + i]);

		a[MLDSA_N / 2 + i] = a[i] - product;
		a[i] += product;
	}
	for (size_t len = MLDSA_N / 4; len > 0; len /= 2) {
		for (int32_t *block = a; block < a + MLDSA_N; block += 2 * len, twiddle++) {
			for (size_t i = 0; i < len; i++) {
				const int32_t product = multiply_root(block[len + i], twiddle);

				block[len + i] = block[i] - product;
				block[i] += product;
			}
		}
	}
	for (size_t i = 0; i < MLDSA_N; i++) {
		a[i] = reduce_centred(a[i]);
	}
}

/*
 * A layer doubles its sums and brings its products under 2.5 q. After four layers, only the first
 * four of every 16 coefficients can pass 5 q. Once those are reduced, four more layers reach 80 q.
 */
PQC_HOT(pqc_mldsa_inverse_ntt)
void pqc_mldsa_inverse_ntt(int32_t a[MLDSA_N])
{
	const struct mldsa_twiddle *twiddle = pqc_mldsa_twiddles + (MLDSA_N - 1);

	for (size_t len = 1; len < MLDSA_N; len *= 2) {
		for (int32_t *block = a; block < a + MLDSA_N; block += 2 * len) {
			twiddle--;
			for (size_t i = 0; i < len; i++) {
				const int32_t difference = block[len + i] - block[i];

				block[i] += block[len + i];
				block[len + i] = multiply_root(difference, twiddle);
			}
			for (size_t i = 0; len == 8 && i < 4; i++) {
				block[i] = reduce(block[i]);
			}
		}
	}
}

/*
 * `top` fits a word, as 65,472 * 2^15 < 2^31. top * 2^14 misses a * b by under 2^7 * (|a| + |b|),
 * which is 1.5 * 2^30, and the quotient misses top * 2^14 / q by under 6. So the remainder, though
 * far from reduced, fits a word with the sum, and its low 32 bits are all of it.
 */
PQC_HOT(pqc_mldsa_multiply_add)
void pqc_mldsa_multiply_add(int32_t *sum, const int32_t *a, const int32_t *b, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const int32_t top = (a[i] >> 7) * (b[i] >> 7);
		const uint32_t quotient = (uint32_t)((top >> 9) + (top >> 19));

		sum[i] = reduce(sum[i] + (int32_t)((uint32_t)a[i] * (uint32_t)b[i] - quotient * Q));
	}
}

PQC_HOT(pqc_mldsa_accept_uniform)
size_t pqc_mldsa_accept_uniform(int32_t *a, const uint32_t *words, size_t groups)
{
	size_t count = 0;

	for (; groups > 0; groups--, words += 3) {
		const uint32_t triples[4] = {words[0], words[0] >> 24 | words[1] << 8,
					     words[1] >> 16 | words[2] << 16, words[2] >> 8};

		for (size_t i = 0; i < 4; i++) {
			const uint32_t candidate = triples[i] & UINT32_C(0x7fffff);

			if (candidate < Q) {
				a[count++] = (int32_t)candidate;
			}
		}
	}
	return count;
}

/*
 * `raised` is w + gamma2 in [0, q), which removes Algorithm 36's special case: w1 is
 * (raised - 1) / (2 * gamma2) rounded down, or 0 where raised is 0. 2 * gamma2 is a multiple of
 * 128, and the inverse is short by just enough that an exact multiple lands in the interval below.
 * A test tries every residue.
 */
PQC_HOT(pqc_mldsa_decompose)
void pqc_mldsa_decompose(int32_t w[MLDSA_N], const struct mldsa_params *p)
{
	const int32_t gamma2 = p->gamma2;
	const int32_t inverse = p->gamma2_inverse;
	const int32_t scale = INT32_C(1) << p->w1_bits;

	for (size_t i = 0; i < MLDSA_N; i++) {
		int32_t raised = mldsa_divide_by_256(w[i]) + gamma2;

		raised += (int32_t)(pqc_opaque((uint32_t)(raised >> 31)) & Q);

		const int32_t w1 = (((raised + 127) >> 7) * inverse) >> 24;

		w[i] = w1 - (raised - gamma2 - w1 * 2 * gamma2) * scale;
	}
}

PQC_HOT(pqc_mldsa_sparse_product)
void pqc_mldsa_sparse_product(uint32_t sums[MLDSA_CHUNK], const uint32_t *table,
			      const uint32_t *terms, uint32_t bias)
{
	for (size_t i = 0; i < MLDSA_CHUNK; i++) {
		sums[i] = bias;
	}
	for (; *terms != MLDSA_END_OF_TERMS; terms++) {
		const uint32_t *shifted = table - *terms / 4;

		for (size_t i = 0; i < MLDSA_CHUNK; i++) {
			sums[i] -= shifted[i];
		}
	}
	for (terms++; *terms != MLDSA_END_OF_TERMS; terms++) {
		const uint32_t *shifted = table - *terms / 4;

		for (size_t i = 0; i < MLDSA_CHUNK; i++) {
			sums[i] += shifted[i];
		}
	}
}

PQC_HOT(pqc_mldsa_add_lane)
uint32_t pqc_mldsa_add_lane(int32_t a[MLDSA_CHUNK], const uint32_t sums[MLDSA_CHUNK],
			    const struct mldsa_lane *lane)
{
	const struct mldsa_lane of = *lane;
	uint32_t outside = 0;

	for (size_t i = 0; i < MLDSA_CHUNK; i++) {
		const uint32_t turned = sums[i] >> of.rotation | sums[i] << (32 - of.rotation) % 32;

		a[i] += (int32_t)(turned & of.mask) - of.bias;
		outside = outside << 1 | (uint32_t)((a[i] - of.lowest) | (of.highest - a[i])) >> 31;
	}
	return outside;
}
