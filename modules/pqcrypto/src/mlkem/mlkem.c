/* SPDX-License-Identifier: Apache-2.0 */

/* ML-KEM around K-PKE (FIPS 203, section 6). Each operation ends by wiping the stack it used. */

#include <errno.h>
#include <string.h>

#include "declassify.h"
#include "mlkem/pke.h"
#include "mlkem/transform.h"

/* J(z || ct). */
static PQC_NOINLINE void hash_j(uint8_t out[MLKEM_SYM_BYTES], const uint8_t z[MLKEM_SYM_BYTES],
				const uint8_t *ct, size_t ct_len)
{
	struct pqc_shake shake;

	pqc_shake256_init(&shake);
	pqc_shake_absorb(&shake, z, MLKEM_SYM_BYTES);
	pqc_shake_absorb(&shake, ct, ct_len);
	pqc_shake_squeeze(&shake, out, MLKEM_SYM_BYTES);
}

static PQC_NOINLINE void keygen(uint8_t k, uint8_t *ek, uint8_t *dk, const uint8_t *seed)
{
	struct halves rho_sigma;

	hash_g(&rho_sigma, seed, &k, 1);
	/* rho is part of the encapsulation key. */
	PQC_DECLASSIFY(mlkem_rho, rho_sigma.first, MLKEM_SYM_BYTES);
	memcpy(&ek[MLKEM_EK_RHO(k)], rho_sigma.first, MLKEM_SYM_BYTES);
	pqc_mlkem_pke_keygen(k, ek, dk, rho_sigma.second);
	memcpy(&dk[MLKEM_DK_EK(k)], ek, PQC_MLKEM_EK_BYTES(k));
	pqc_sha3_256(&dk[MLKEM_DK_HASH(k)], ek, PQC_MLKEM_EK_BYTES(k));
	memcpy(&dk[MLKEM_DK_Z(k)], &seed[MLKEM_SYM_BYTES], MLKEM_SYM_BYTES);
}

static PQC_NOINLINE void encaps(unsigned int k, uint8_t *ct, uint8_t *secret, const uint8_t *ek,
				const uint8_t *m)
{
	struct halves key_r;

	pqc_sha3_256(key_r.first, ek, PQC_MLKEM_EK_BYTES(k));
	hash_g(&key_r, m, key_r.first, MLKEM_SYM_BYTES);
	pqc_mlkem_pke_encrypt(k, ct, NULL, ek, NULL, m, key_r.second);
	memcpy(secret, key_r.first, MLKEM_SYM_BYTES);
}

static PQC_NOINLINE void decaps(unsigned int k, uint8_t *secret, const uint8_t *ct,
				const uint8_t *dk, const uint8_t *matrix)
{
	_Alignas(uint32_t) uint8_t m[MLKEM_SYM_BYTES];
	struct halves key_r;

	pqc_mlkem_pke_decrypt(k, m, dk, ct);
	hash_g(&key_r, m, &dk[MLKEM_DK_HASH(k)], MLKEM_SYM_BYTES);

	const bool valid =
		pqc_mlkem_pke_encrypt(k, NULL, ct, &dk[MLKEM_DK_EK(k)], matrix, m, key_r.second);
	const uint8_t mask = (uint8_t)pqc_opaque(-(uint32_t)valid);

	hash_j(secret, &dk[MLKEM_DK_Z(k)], ct, PQC_MLKEM_CT_BYTES(k));
	select_secret(secret, key_r.first, mask);
}

int pqc_mlkem_keygen(enum pqc_mlkem_set set, uint8_t *ek, uint8_t *dk,
		     const uint8_t seed[PQC_MLKEM_SEED_BYTES])
{
	if (!mlkem_is_built(set)) {
		return -ENOTSUP;
	}
	keygen(set, ek, dk, seed);
	pqc_wipe_stack(STACK_BYTES(MLKEM_MAX_K + 1, REST_OF_KEYGEN));
	return 0;
}

int pqc_mlkem_encaps(enum pqc_mlkem_set set, uint8_t *ct, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
		     const uint8_t *ek, const uint8_t m[PQC_MLKEM_RANDOM_BYTES])
{
	if (!mlkem_is_built(set)) {
		return -ENOTSUP;
	}
	if (pqc_mlkem_check_ek(set, ek, PQC_MLKEM_EK_BYTES(set)) != 0) {
		return -EINVAL;
	}
	encaps(set, ct, secret, ek, m);
	pqc_wipe_stack(STACK_BYTES(MLKEM_MAX_K + 1, REST_OF_ENCRYPTION));
	return 0;
}

int pqc_mlkem_decaps(enum pqc_mlkem_set set, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
		     const uint8_t *ct, const uint8_t *dk)
{
	if (!mlkem_is_built(set)) {
		return -ENOTSUP;
	}
	if (pqc_mlkem_check_dk(set, dk, PQC_MLKEM_DK_BYTES(set)) != 0) {
		return -EINVAL;
	}
	decaps(set, secret, ct, dk, NULL);
	pqc_wipe_stack(STACK_BYTES(MLKEM_MAX_K + 1, REST_OF_ENCRYPTION));
	return 0;
}

/* A cache is this word, dk, and the matrix. */
#define CACHE_TAG(set) (UINT32_C(0x4d4c4b00) | (set))

int pqc_mlkem_cache_init(enum pqc_mlkem_set set, uint32_t *cache, const uint8_t *dk)
{
	uint8_t *copy = (uint8_t *)&cache[1];

	if (!mlkem_is_built(set)) {
		return -ENOTSUP;
	}
	if (pqc_mlkem_check_dk(set, dk, PQC_MLKEM_DK_BYTES(set)) != 0) {
		return -EINVAL;
	}
	pqc_mlkem_pke_expand(set, &copy[PQC_MLKEM_DK_BYTES(set)], &dk[MLKEM_DK_EK(set)]);
	memcpy(copy, dk, PQC_MLKEM_DK_BYTES(set));
	cache[0] = CACHE_TAG(set);
	return 0;
}

int pqc_mlkem_decaps_cached(enum pqc_mlkem_set set, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
			    const uint8_t *ct, const uint32_t *cache)
{
	const uint8_t *dk = (const uint8_t *)&cache[1];

	if (!mlkem_is_built(set)) {
		return -ENOTSUP;
	}
	if (cache[0] != CACHE_TAG(set)) {
		return -EINVAL;
	}
	decaps(set, secret, ct, dk, &dk[PQC_MLKEM_DK_BYTES(set)]);
	pqc_wipe_stack(STACK_BYTES(MLKEM_MAX_K + 1, REST_OF_ENCRYPTION));
	return 0;
}
