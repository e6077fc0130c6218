/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file ML-KEM (FIPS 203).
 *
 * Buffers need no alignment and must not overlap. Every function returns 0, or -ENOTSUP for a
 * parameter set that is unknown or not built in, or an error that it lists.
 */

#ifndef PQCRYPTO_MLKEM_H_
#define PQCRYPTO_MLKEM_H_

#include <stdint.h>

#include <pqcrypto/common.h>

/** A parameter set. Its value is FIPS 203's k. */
enum pqc_mlkem_set {
	PQC_MLKEM_512 = 2,
	PQC_MLKEM_768 = 3,
	PQC_MLKEM_1024 = 4,
};

#define PQC_MLKEM_EK_BYTES(set) (384U * (set) + 32U)
#define PQC_MLKEM_DK_BYTES(set) (768U * (set) + 96U)
#define PQC_MLKEM_CT_BYTES(set) ((set) == PQC_MLKEM_1024 ? 1568U : 320U * (set) + 128U)
#define PQC_MLKEM_SEED_BYTES    64
#define PQC_MLKEM_RANDOM_BYTES  32
#define PQC_MLKEM_SECRET_BYTES  32

/** Derives a key pair from the seed d || z (Algorithm 16). */
PQC_MUST_CHECK int pqc_mlkem_keygen(enum pqc_mlkem_set set, uint8_t *ek, uint8_t *dk,
				    const uint8_t seed[PQC_MLKEM_SEED_BYTES]);

/** Encapsulates with the fresh randomness m (Algorithm 17). -EINVAL: ek fails its check. */
PQC_MUST_CHECK int pqc_mlkem_encaps(enum pqc_mlkem_set set, uint8_t *ct,
				    uint8_t secret[PQC_MLKEM_SECRET_BYTES], const uint8_t *ek,
				    const uint8_t m[PQC_MLKEM_RANDOM_BYTES]);

/**
 * Decapsulates (Algorithm 18). A forged ciphertext gives an unrelated secret, not an error.
 * -EINVAL: dk fails its check.
 */
PQC_MUST_CHECK int pqc_mlkem_decaps(enum pqc_mlkem_set set, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
				    const uint8_t *ct, const uint8_t *dk);

/*
 * Cached decapsulation. The pqclean backend returns -ENOTSUP.
 *
 * A cache is the caller's array of PQC_MLKEM_CACHE_BYTES(set) / 4 words. It is as secret as the
 * key: pqc_wipe() it after use. Its layout is private, and not for storing.
 */

#define PQC_MLKEM_CACHE_BYTES(set) (4U + PQC_MLKEM_DK_BYTES(set) + 384U * (set) * (set))

/** Checks and expands a key, which the cache then replaces. -EINVAL: dk fails its check. */
PQC_MUST_CHECK int pqc_mlkem_cache_init(enum pqc_mlkem_set set, uint32_t *cache, const uint8_t *dk);

/** As pqc_mlkem_decaps(), and faster. -EINVAL: @p cache is wiped, or not of this set. */
PQC_MUST_CHECK int pqc_mlkem_decaps_cached(enum pqc_mlkem_set set,
					   uint8_t secret[PQC_MLKEM_SECRET_BYTES],
					   const uint8_t *ct, const uint32_t *cache);

/** The modulus check of section 7.2. -EINVAL: wrong length, or a coefficient out of range. */
PQC_MUST_CHECK int pqc_mlkem_check_ek(enum pqc_mlkem_set set, const uint8_t *ek, size_t len);

/** The hash check of section 7.3. -EINVAL: wrong length or hash. */
PQC_MUST_CHECK int pqc_mlkem_check_dk(enum pqc_mlkem_set set, const uint8_t *dk, size_t len);

#endif /* PQCRYPTO_MLKEM_H_ */
