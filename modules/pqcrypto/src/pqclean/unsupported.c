/* SPDX-License-Identifier: Apache-2.0 */

/* Caches, two cores, online signing and streamed ML-KEM, which PQClean does not have. */

#include <errno.h>

#include <pqcrypto/mldsa.h>
#include <pqcrypto/mlkem_stream.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

int pqc_mldsa_cache_init(enum pqc_mldsa_set set, uint32_t *cache, const uint8_t *sk)
{
	return -ENOTSUP;
}

int pqc_mldsa_sign_cached(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			  const struct pqc_mldsa_message *message,
			  const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	return -ENOTSUP;
}

int pqc_mldsa_verify_cache_init(enum pqc_mldsa_set set, uint32_t *cache, const uint8_t *pk)
{
	return -ENOTSUP;
}

int pqc_mldsa_verify_cached(enum pqc_mldsa_set set, const uint32_t *cache,
			    const struct pqc_mldsa_message *message, const uint8_t *sig,
			    size_t sig_len)
{
	return -ENOTSUP;
}

int pqc_mldsa_begin(enum pqc_mldsa_set set, struct pqc_mldsa_job *job, const uint32_t *cache,
		    const struct pqc_mldsa_message *message,
		    const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES])
{
	return -ENOTSUP;
}

int pqc_mldsa_attempt(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
		      const struct pqc_mldsa_job *job, unsigned int number,
		      const volatile unsigned int *limit)
{
	return -ENOTSUP;
}

int pqc_mldsa_sign_dual(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			const struct pqc_mldsa_helper *helper, uint8_t *spare,
			const struct pqc_mldsa_message *message,
			const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	return -ENOTSUP;
}

int pqc_mlkem_cache_init(enum pqc_mlkem_set set, uint32_t *cache, const uint8_t *dk)
{
	return -ENOTSUP;
}

int pqc_mlkem_decaps_cached(enum pqc_mlkem_set set, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
			    const uint8_t *ct, const uint32_t *cache)
{
	return -ENOTSUP;
}

void pqc_mldsa_help(struct pqc_mldsa_race *race)
{
}

int pqc_mldsa_pool_init(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool, uint32_t *storage,
			size_t bytes)
{
	return -ENOTSUP;
}

int pqc_mldsa_pool_add(enum pqc_mldsa_set set, struct pqc_mldsa_pool *pool, const uint32_t *cache,
		       const uint8_t *fresh, size_t fresh_len)
{
	return -ENOTSUP;
}

size_t pqc_mldsa_pool_count(const struct pqc_mldsa_pool *pool)
{
	return 0;
}

void pqc_mldsa_pool_clear(struct pqc_mldsa_pool *pool)
{
}

int pqc_mldsa_sign_online(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			  struct pqc_mldsa_pool *pool, const struct pqc_mldsa_message *message,
			  const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	return -ENOTSUP;
}

int pqc_mlkem_stream_keygen(enum pqc_mlkem_set set, const struct pqc_mlkem_sink *ek,
			    uint8_t ek_hash[PQC_MLKEM_HASH_BYTES],
			    const uint8_t seed[PQC_MLKEM_SEED_BYTES])
{
	return -ENOTSUP;
}

int pqc_mlkem_stream_check_ek(enum pqc_mlkem_set set, uint8_t ek_hash[PQC_MLKEM_HASH_BYTES],
			      const struct pqc_mlkem_source *ek)
{
	return -ENOTSUP;
}

int pqc_mlkem_stream_encaps(enum pqc_mlkem_set set, const struct pqc_mlkem_sink *ct,
			    uint8_t secret[PQC_MLKEM_SECRET_BYTES],
			    const struct pqc_mlkem_source *ek,
			    const uint8_t ek_hash[PQC_MLKEM_HASH_BYTES],
			    const uint8_t m[PQC_MLKEM_RANDOM_BYTES])
{
	return -ENOTSUP;
}

int pqc_mlkem_stream_decaps(enum pqc_mlkem_set set, uint8_t secret[PQC_MLKEM_SECRET_BYTES],
			    const struct pqc_mlkem_source *ct,
			    const uint8_t seed[PQC_MLKEM_SEED_BYTES],
			    const uint8_t ek_hash[PQC_MLKEM_HASH_BYTES])
{
	return -ENOTSUP;
}
