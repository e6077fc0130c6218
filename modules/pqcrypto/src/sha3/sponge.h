/* SPDX-License-Identifier: Apache-2.0 */

/* The sponge's fast paths, for the samplers, and SHA-3 over several pieces. */

#ifndef PQCRYPTO_SHA3_SPONGE_H_
#define PQCRYPTO_SHA3_SPONGE_H_

#include <pqcrypto/sha3.h>

#define PQC_SHA3_256_RATE 136
#define PQC_SHA3_512_RATE 72

#define PQC_SHAKE128_WORDS (PQC_SHAKE128_RATE / 4)
#define PQC_SHAKE256_WORDS (PQC_SHAKE256_RATE / 4)

/** Starts a sponge with one of the four rates. */
void pqc_sponge_init(struct pqc_shake *sponge, uint8_t rate);

/**
 * Starts a SHAKE on seed || nonce, ready to squeeze. It is cheaper than the public functions, and
 * leaves the stack for the caller to wipe. @p seed_len is a multiple of 8, below the rate. @p nonce
 * is little-endian, in 1 or 2 bytes.
 */
void pqc_shake_seed(struct pqc_shake *shake, uint8_t rate, const uint8_t *seed, size_t seed_len,
		    uint16_t nonce, size_t nonce_len);

/** The public functions, without their wipes of the stack. */
void pqc_sponge_absorb(struct pqc_shake *sponge, const uint8_t *in, size_t len);
void pqc_sponge_squeeze(struct pqc_shake *sponge, uint8_t *out, size_t len);

/** Ends the input as SHA-3 does. pqc_shake_squeeze() then gives the digest. */
void pqc_sha3_finish(struct pqc_shake *sponge);

/**
 * Gives the next 4 * @p count bytes of output as little-endian words. This is the cheapest way
 * out: it converts only the lanes asked for, and permutes only when it needs another block.
 * @p count is even, and all earlier output was a multiple of 8 bytes. It may cross blocks.
 *
 * Unlike the public functions, it leaves the state on the stack for the caller to wipe.
 */
void pqc_shake_squeeze_words(struct pqc_shake *shake, uint32_t *words, size_t count);

#endif /* PQCRYPTO_SHA3_SPONGE_H_ */
