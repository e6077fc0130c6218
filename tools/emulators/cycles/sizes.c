/* SPDX-License-Identifier: Apache-2.0 */

/* Linked beside the module, to tell api.py the sizes that no standard fixes. */

#include <pqcrypto/mldsa.h>
#include <pqcrypto/mlkem.h>

size_t cycles_cache_bytes(enum pqc_mldsa_set set)
{
	return PQC_MLDSA_CACHE_BYTES(set);
}

size_t cycles_commitment_bytes(enum pqc_mldsa_set set)
{
	return PQC_MLDSA_COMMITMENT_BYTES(set);
}

size_t cycles_pool_bytes(void)
{
	return sizeof(struct pqc_mldsa_pool);
}

size_t cycles_verify_cache_bytes(enum pqc_mldsa_set set)
{
	return PQC_MLDSA_VERIFY_CACHE_BYTES(set);
}

size_t cycles_mlkem_cache_bytes(enum pqc_mlkem_set set)
{
	return PQC_MLKEM_CACHE_BYTES(set);
}
