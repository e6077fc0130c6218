/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Gives every key the same matrix, for leaks.py. The matrix is public and its sampling branches, so
 * two secret seeds would otherwise never take the same path.
 */

#include "sha3/sponge.h"

/* The linker's --wrap chooses these names. */
void real_seed(struct pqc_shake *shake, uint8_t rate, const uint8_t *seed, size_t seed_len,
	       uint16_t nonce, size_t nonce_len) __asm__("__real_pqc_shake_seed");
__typeof__(real_seed) wrapped_seed __asm__("__wrap_pqc_shake_seed");

void wrapped_seed(struct pqc_shake *shake, uint8_t rate, const uint8_t *seed, size_t seed_len,
		  uint16_t nonce, size_t nonce_len)
{
	static const uint8_t rho[32];

	real_seed(shake, rate, rate == PQC_SHAKE128_RATE ? rho : seed, seed_len, nonce, nonce_len);
}
