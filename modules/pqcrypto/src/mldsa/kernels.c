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
 * a * root (mod q), by Barrett's method with one product for the quotient. That is off by under
 * 2^(dropped - 1) for the bits dropped from a, by |a| / 2^17 for the ratio's rounding, and by 1.
 *
 * With 4 bits dropped and |a| <= 2^19, the result is under 13 q in size. With 8, it is under 210 q
 * if a is reduced, and under 226 q if a is the difference of two reduced values. A word holds 256
 * q.
 */
static int32_t multiply_root(int32_t a, const struct mldsa_twiddle *twiddle, unsigned int dropped)
{
	const uint32_t quotient = (uint32_t)((a >> dropped) * twiddle->ratio >> (16 - dropped));

	return (int32_t)((uint32_t)a * (uint32_t)twiddle->root - quotient * Q);
}

/* Since 2^23 = q + 8191, this leaves the low 23 bits, and adds up to 256 * 8191 either way. */
static int32_t reduce(int32_t a)
{
	return (int32_t)((uint32_t)a - (uint32_t)(a >> 23) * Q);
}

/* 2^23 / q is 1 + 2^-10 to within a millionth. In: |a| <= 254 q. Out: |a| < q / 2 + 1800. */
static int32_t reduce_centred(int32_t a)
{
	return a - ((a + (a >> 10) + (INT32_C(1) << 22)) >> 23) * MLDSA_Q;
}

/* FIPS 204's zetas[m]. */
static const struct mldsa_twiddle *twiddle_of(size_t m)
{
	return pqc_mldsa_twiddles + (m < 64    ? m - 1
				     : m < 128 ? 63 + 3 * (m - 64)
					       : 64 + 3 * (m / 2 - 64) + m % 2);
}

/* The first layer adds under 13 q, each of the next six under 1.26 q, and the last under 210 q. */
PQC_HOT(pqc_mldsa_ntt)
void pqc_mldsa_ntt(int32_t a[MLDSA_N])
{
	size_t m = 1;

	for (size_t len = MLDSA_N / 2; len > 0; len /= 2) {
		for (int32_t *block = a; block < a + MLDSA_N; block += 2 * len, m++) {
			const struct mldsa_twiddle twiddle = *twiddle_of(m);

			for (size_t i = 0; i < len; i++) {
				int32_t product =
					m == 1 ? multiply_root(block[len + i], &twiddle, 4)
					       : multiply_root(reduce(block[len + i]), &twiddle, 8);

				if (m > 1 && len > 1) {
					product = reduce(product);
				}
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
 * A layer doubles its sums, and reduces its products to under 1.23 q. The second half of each block
 * pairs two such products, so only the first half's differences need reducing. After four layers,
 * only the first two of every 16 coefficients can pass 4.92 q. Once those are reduced, four more
 * layers stay under 80 q.
 */
PQC_HOT(pqc_mldsa_inverse_ntt)
void pqc_mldsa_inverse_ntt(int32_t a[MLDSA_N])
{
	size_t m = MLDSA_N - 1;

	for (size_t len = 1; len < MLDSA_N; len *= 2) {
		for (int32_t *block = a; block < a + MLDSA_N; block += 2 * len, m--) {
			const struct mldsa_twiddle twiddle = *twiddle_of(m);

			for (size_t i = 0; i < len; i++) {
				const int32_t difference = block[len + i] - block[i];

				block[i] += block[len + i];
				block[len + i] = reduce(
					multiply_root(i < len / 2 ? reduce(difference) : difference,
						      &twiddle, 8));
			}
			for (size_t i = 0; len == 8 && i < 2; i++) {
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

/*
 * Each product of tops fits a word, as 65,472 * 2^15 < 2^31, and times 2^13 it misses a * v by at
 * most 63 * 2^22 + 64 * (q - 1) / 2. Four of those leave 2.12 q of a word unused. 2^23 / q is 1 +
 * 2^-10 + 2^-20 to within 2^-23, so the quotient misses top * 2^15 / q by under 2.01. The remainder
 * therefore fits a word, and its low 32 bits are all of it.
 */
PQC_HOT(pqc_mldsa_multiply_square)
void pqc_mldsa_multiply_square(int32_t v[MLDSA_SQUARE][MLDSA_N], const int32_t *matrix)
{
	for (size_t i = 0; i < MLDSA_N; i++) {
		uint32_t low[MLDSA_SQUARE] = {0};
		int32_t top[MLDSA_SQUARE] = {0};

		PQC_UNROLL(4)
		for (size_t column = 0; column < MLDSA_SQUARE; column++) {
			PQC_UNROLL(4)
			for (size_t row = 0; row < MLDSA_SQUARE; row++, matrix++) {
				low[row] += (uint32_t)*matrix * (uint32_t)v[column][i];
				top[row] += (*matrix >> 6) * ((v[column][i] + 64) >> 7) >> 2;
			}
		}
		PQC_UNROLL(4)
		for (size_t row = 0; row < MLDSA_SQUARE; row++) {
			const int32_t quotient =
				(top[row] + (top[row] >> 10) + (top[row] >> 20)) >> 8;

			v[row][i] = reduce((int32_t)(low[row] - (uint32_t)quotient * Q));
		}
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
