/* SPDX-License-Identifier: Apache-2.0 */

/* modules/pqcrypto. SET is the parameter set, and KEM is 1 for ML-KEM. */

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

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return pqc_mlkem_decaps(SET, secret, ct, sk);
}

#else

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return pqc_mldsa_keygen(SET, pk, sk, coins);
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	const struct pqc_mldsa_message message = {m->data, m->len, m->context, m->context_len};
	int ret = pqc_mldsa_sign(SET, sig, sk, &message, coins);

	return ret < 0 ? ret : (int)PQC_MLDSA_SIG_BYTES(SET);
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	const struct pqc_mldsa_message message = {m->data, m->len, m->context, m->context_len};

	return pqc_mldsa_verify(SET, pk, &message, sig, len);
}

#endif
