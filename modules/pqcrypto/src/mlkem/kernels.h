/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The ML-KEM kernels. Every kernel set gives exactly the same values, except that ARMv7E-M's
 * forward transform gives congruent ones.
 *
 * A coefficient is any unsigned 16-bit representative of its class modulo q, within the bounds
 * that each kernel states. Having no sign lets one 32-bit addition serve two coefficients. Arrays
 * of coefficients are word-aligned; arrays of bytes need not be.
 */

#ifndef PQCRYPTO_MLKEM_KERNELS_H_
#define PQCRYPTO_MLKEM_KERNELS_H_

#include "mlkem/params.h"
#include "sha3/keccak.h"
#include "sha3/sponge.h"

/* The form in which a kernel takes a constant z, 0 <= z < q, and where a table of them lies. */
#if PQC_KERNELS_AVR
/* Montgomery's. Only the assembly can read the table. */
typedef uint16_t mlkem_factor;
#define MLKEM_FACTOR(z) ((mlkem_factor)(((uint32_t)(z) << 16) % MLKEM_Q))
#define MLKEM_TABLE     __attribute__((progmem))
#else
/* The c with c q = z 2^32 + b and 2^16 <= b < 2^16 + q. plantard.h shows why. */
typedef uint32_t mlkem_factor;
#define MLKEM_FACTOR(z) ((mlkem_factor)((((uint64_t)(z) << 32) + 0x10000 + MLKEM_Q - 1) / MLKEM_Q))
#define MLKEM_TABLE
#endif

/* -2^32 mod q, by which pqc_mlkem_multiply() divides. */
#define MLKEM_R 1976U

/* The 12-bit candidates in a block of SHAKE128. */
#define MLKEM_BLOCK_CANDIDATES 112U

/* How many more bytes they take as coefficients than packed. */
#define MLKEM_ACCEPT_LEAD (2 * MLKEM_BLOCK_CANDIDATES - PQC_SHAKE128_RATE)

/** MLKEM_FACTOR(17^BitRev7(i)). */
extern const mlkem_factor pqc_mlkem_zetas[MLKEM_N / 2] MLKEM_TABLE;

/** Algorithm 9. In: below B, with B <= 2q. Out: below B + 14q - 7. */
void pqc_mlkem_ntt(uint16_t f[MLKEM_N]);

/** Algorithm 10, times R. In: below 4q. Out: below q. */
void pqc_mlkem_inverse_ntt(uint16_t f[MLKEM_N]);

/**
 * Algorithm 11, in part: adds a b / R to @p count coefficients of @p sum, a positive multiple
 * of 4. For a part that starts at coefficient i, @p zetas is &pqc_mlkem_zetas[64 + i / 4].
 * In: a below 2^12, b below 16q. Each sum grows by less than q, and must stay below 2^16.
 */
void pqc_mlkem_multiply(uint16_t *sum, const uint16_t *a, const uint16_t *b,
			const mlkem_factor *zetas, size_t count);

/** Multiplies by z, given as MLKEM_FACTOR(z). In: below 17q. Out: below q. */
void pqc_mlkem_scale(uint16_t f[MLKEM_N], mlkem_factor factor);

/**
 * Algorithm 7's loop: keeps the candidates below q, and returns how many. It branches on them, so
 * the block must be public. The block may start MLKEM_ACCEPT_LEAD bytes or more into @p out.
 */
size_t pqc_mlkem_accept(uint16_t out[MLKEM_BLOCK_CANDIDATES],
			const pqc_word block[PQC_SHAKE128_WORDS]);

/** Algorithm 8 with eta = 2 and 3: adds q plus the noise. The sums must stay below 2^16. */
void pqc_mlkem_add_noise2(uint16_t f[MLKEM_N], const uint32_t words[32]);
void pqc_mlkem_add_noise3(uint16_t f[MLKEM_N], const uint32_t words[48]);

/** Reduces, then Algorithm 5 with d = 12. In: any. @p out may be @p f. */
void pqc_mlkem_encode(uint8_t out[MLKEM_POLY_BYTES], const uint16_t f[MLKEM_N]);

/**
 * Formula 4.7, then Algorithm 5, into 32 d bytes. d is 1, or the du or dv of a parameter set that
 * is built in. In: any. @p out may be @p f.
 */
void pqc_mlkem_compress(uint8_t *out, const uint16_t f[MLKEM_N], unsigned int d);

/** Algorithm 6, then formula 4.8. Each f grows by less than q, and must stay below 2^16. */
void pqc_mlkem_add_decompressed(uint16_t f[MLKEM_N], const uint8_t *in, unsigned int d);

#endif /* PQCRYPTO_MLKEM_KERNELS_H_ */
