/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Coefficients to bytes and back (FIPS 204, Algorithms 16 to 19). Each @p count is a positive
 * multiple of 32. The bytes need no alignment, unless a comment says so.
 */

#ifndef PQCRYPTO_MLDSA_PACK_H_
#define PQCRYPTO_MLDSA_PACK_H_

#include "mldsa/params.h"

/* s1 and s2, in [-eta, eta]. */
void pqc_mldsa_pack_s(uint8_t *out, const int32_t *a, size_t count, const struct mldsa_params *p);
void pqc_mldsa_unpack_s(int32_t *a, const uint8_t *in, size_t count, const struct mldsa_params *p);

/* t0, in (-2^12, 2^12]. */
void pqc_mldsa_pack_t0(uint8_t *out, const int32_t *a, size_t count);
void pqc_mldsa_unpack_t0(int32_t *a, const uint8_t *in, size_t count);

/* t1, in [0, 2^10). */
void pqc_mldsa_pack_t1(uint8_t *out, const int32_t *a, size_t count);
void pqc_mldsa_unpack_t1(int32_t *a, const uint8_t *in, size_t count);

/* y and z, in (-gamma1, gamma1]. @p out is aligned. */
void pqc_mldsa_pack_z(uint8_t *out, const int32_t *a, size_t count, const struct mldsa_params *p);
void pqc_mldsa_unpack_z(int32_t *a, const uint8_t *in, size_t count, const struct mldsa_params *p);

/* w1, from a polynomial in the split form of pqc_mldsa_decompose(). @p out is aligned. */
void pqc_mldsa_pack_w1(uint8_t *out, const int32_t w[MLDSA_N], const struct mldsa_params *p);

/* Any values that fit 24 bits with their sign, four to three words. This form is not FIPS 204's. */
#define MLDSA_STORED_WORDS (MLDSA_N / 4 * 3)
void pqc_mldsa_store(uint32_t *words, const int32_t *w, size_t count);
void pqc_mldsa_load(int32_t *w, const uint32_t *words, size_t count);

/* memmove(), for @p len a multiple of 8 and @p to not above @p from if they overlap. */
void pqc_mldsa_copy(uint8_t *to, const uint8_t *from, size_t len);

#endif /* PQCRYPTO_MLDSA_PACK_H_ */
