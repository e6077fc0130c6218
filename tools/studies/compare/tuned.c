/* SPDX-License-Identifier: Apache-2.0 */

/* modules/pqcrypto. SET is the parameter set, KEM is 1 for ML-KEM, and CACHED 1 for caches. */

#include <pqcrypto/mldsa.h>
#include <pqcrypto/mlkem.h>

#include "operations.h"

#if KEM

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return pqc_mlkem_keygen(SET, pk, sk, coins);
}

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	return pqc_mlkem_encaps(SET, ct, secret, pk, coins);
}

static uint32_t cache[PQC_MLKEM_CACHE_BYTES(SET) / 4];

int compare_load_decaps(const uint8_t *sk, const uint8_t *seed)
{
	(void)seed;
	return pqc_mlkem_cache_init(SET, cache, sk);
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return CACHED ? pqc_mlkem_decaps_cached(SET, secret, ct, cache)
		      : pqc_mlkem_decaps(SET, secret, ct, sk);
}

#else

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return pqc_mldsa_keygen(SET, pk, sk, coins);
}

static uint32_t signer[PQC_MLDSA_CACHE_BYTES(SET) / 4];
static uint32_t verifier[PQC_MLDSA_VERIFY_CACHE_BYTES(SET) / 4];

int compare_load_sign(const uint8_t *sk, const uint8_t *seed)
{
	(void)seed;
	return pqc_mldsa_cache_init(SET, signer, sk);
}

int compare_load_verify(const uint8_t *pk, const uint8_t *seed)
{
	(void)seed;
	return pqc_mldsa_verify_cache_init(SET, verifier, pk);
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	const struct pqc_mldsa_message message = {m->data, m->len, m->context, m->context_len};
	int ret = CACHED ? pqc_mldsa_sign_cached(SET, sig, signer, &message, coins, NULL)
			 : pqc_mldsa_sign(SET, sig, sk, &message, coins);

	return ret < 0 ? ret : (int)PQC_MLDSA_SIG_BYTES(SET);
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	const struct pqc_mldsa_message message = {m->data, m->len, m->context, m->context_len};

	return CACHED ? pqc_mldsa_verify_cached(SET, verifier, &message, sig, len)
		      : pqc_mldsa_verify(SET, pk, &message, sig, len);
}

#endif
