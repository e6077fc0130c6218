/* SPDX-License-Identifier: Apache-2.0 */

/*
 * ML-DSA's inner loops. kernels.c has them in C, and shows why the bounds hold. Within them the
 * assembly gives the same bits, except that ARMv7E-M's transforms and products modulo q, which
 * multiply in 64 bits, give congruent values.
 *
 * A value is `reduced` if it lies between -0.26 q and 1.26 q.
 */

#ifndef PQCRYPTO_MLDSA_KERNELS_H_
#define PQCRYPTO_MLDSA_KERNELS_H_

#include "mldsa/params.h"

/* Work that can stop early goes by chunks of this many coefficients. */
#define MLDSA_CHUNK 32U

/* The rows, and the columns, of ML-DSA-44's matrix. */
#define MLDSA_SQUARE 4U

/** A root of unity, with |root| < q / 2. */
struct mldsa_twiddle {
	/* The nearest integer to root * 2^16 / q, or for ARMv7E-M to root * 2^32 / q. */
	int32_t ratio;
	int32_t root;
};

/**
 * FIPS 204's zetas from 1 on, in the order in which the assembly's forward transform reads them.
 * Where one pass takes several layers, each block's zetas of all those layers lie together.
 */
extern const struct mldsa_twiddle pqc_mldsa_twiddles[MLDSA_N - 1];

/** Algorithm 41. In: |a| <= 2^19. Out: |a| <= 2^22. */
void pqc_mldsa_ntt(int32_t a[MLDSA_N]);

/** Algorithm 42 without its division by 256. In: reduced. Out: |a| <= 80 q. */
void pqc_mldsa_inverse_ntt(int32_t a[MLDSA_N]);

/**
 * sum += a * b (mod q), for @p count coefficients. @p a may be @p sum.
 * In: -2^22 <= a < q, |b| <= 2^22, sum reduced. Out: reduced.
 */
void pqc_mldsa_multiply_add(int32_t *sum, const int32_t *a, const int32_t *b, size_t count);

/**
 * v = matrix * v (mod q). Coefficient i of the entry (row, column) is at 16 i + 4 column + row.
 * In: |matrix| < q / 2, |v| <= 2^22. Out: reduced.
 */
void pqc_mldsa_multiply_square(int32_t v[MLDSA_SQUARE][MLDSA_N], const int32_t *matrix);

/**
 * Algorithm 14 on 4 * @p groups candidates, which are public and fill 3 * @p groups little-endian
 * words. Returns how many it accepted. groups > 0. Out: 0 <= a < q.
 */
size_t pqc_mldsa_accept_uniform(int32_t *a, const uint32_t *words, size_t groups);

/**
 * Divides by 256 modulo q, and decomposes (Algorithm 36). In: |w| <= 80 q. Out: the split form,
 * w1 - w0 * 2^w1_bits, which fits 24 bits with its sign.
 */
void pqc_mldsa_decompose(int32_t w[MLDSA_N], const struct mldsa_params *p);

#define MLDSA_END_OF_TERMS UINT32_MAX

/**
 * A chunk of the product of a challenge and a polynomial, modulo 2^32.
 *
 * @param sums  Receives @p bias plus each of the product's coefficients from i on.
 * @param table Points at coefficient i of the polynomial, which follows its own negation.
 * @param terms 4 * j for each term x^j: first those to subtract and then those to add, each list
 *              closed by MLDSA_END_OF_TERMS. They are public.
 */
void pqc_mldsa_sparse_product(uint32_t sums[MLDSA_CHUNK], const uint32_t *table,
			      const uint32_t *terms, uint32_t bias);

/** One field of the words that pqc_mldsa_sparse_product() gives, and the range to keep to. */
struct mldsa_lane {
	/* A word is rotated right by this, which is under 32, and then masked. */
	uint32_t rotation;
	uint32_t mask;
	int32_t bias;
	int32_t lowest;
	int32_t highest;
};

/**
 * a += lane - bias. Returns a bit for each result that is out of range, the first on top.
 * @p a may be @p sums. In: a, mask, bias, lowest and highest are under 2^28 in size, and lowest <=
 * highest.
 */
uint32_t pqc_mldsa_add_lane(int32_t a[MLDSA_CHUNK], const uint32_t sums[MLDSA_CHUNK],
			    const struct mldsa_lane *lane);

/**
 * a / 256 modulo q: since q = 1 (mod 256), taking q times a's signed low byte from a leaves a
 * multiple of 256. In: |a| <= 80 q. Out: under 0.82 q in size.
 */
static inline int32_t mldsa_divide_by_256(int32_t a)
{
	return (a - (int8_t)a * MLDSA_Q) >> 8;
}

#endif /* PQCRYPTO_MLDSA_KERNELS_H_ */
