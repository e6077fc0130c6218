/* SPDX-License-Identifier: Apache-2.0 */

/* K-PKE (FIPS 203, section 5). These leave secrets on the stack, which the caller wipes. */

#ifndef PQCRYPTO_MLKEM_PKE_H_
#define PQCRYPTO_MLKEM_PKE_H_

#include "mlkem/params.h"

/** Algorithm 13, after G. @p ek already ends with rho. */
void pqc_mlkem_pke_keygen(unsigned int k, uint8_t *ek, uint8_t *dk,
			  const uint8_t sigma[MLKEM_SYM_BYTES]);

/**
 * Algorithm 14. Writes the ciphertext to @p ct or, when that is NULL, tells in constant time
 * whether it equals @p expected. @p matrix is NULL, or from pqc_mlkem_pke_expand().
 */
bool pqc_mlkem_pke_encrypt(unsigned int k, uint8_t *ct, const uint8_t *expected, const uint8_t *ek,
			   const uint8_t *matrix, const uint8_t m[MLKEM_SYM_BYTES],
			   const uint8_t r[MLKEM_SYM_BYTES]);

/** Writes the k * k entries of the matrix, packed as t is, in the order of encryption. */
void pqc_mlkem_pke_expand(unsigned int k, uint8_t *matrix, const uint8_t *ek);

/** Algorithm 15. */
void pqc_mlkem_pke_decrypt(unsigned int k, uint8_t m[MLKEM_SYM_BYTES], const uint8_t *dk,
			   const uint8_t *ct);

#endif /* PQCRYPTO_MLKEM_PKE_H_ */
