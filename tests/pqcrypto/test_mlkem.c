/* SPDX-License-Identifier: Apache-2.0 */

/* ML-KEM and the sponge under the sanitizers, in heap buffers of exactly their size. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <pqcrypto/mlkem_stream.h>
#include <pqcrypto/sha3.h>

#include "support/unit.h"

/* The context points at the bytes that should come next. */
static int expect(void *context, const uint8_t *piece, size_t len)
{
	const uint8_t **next = context;

	assert_memory_equal(piece, *next, len);
	*next += len;
	return 0;
}

static int supply(void *context, size_t offset, uint8_t *piece, size_t len)
{
	memcpy(piece, (const uint8_t *)context + offset, len);
	return 0;
}

static void stream(enum pqc_mlkem_set set, uint8_t *ek, uint8_t *ct, const uint8_t *seed,
		   const uint8_t *m, const uint8_t *secret)
{
	const uint8_t *next = ek;
	const struct pqc_mlkem_sink sink = {expect, &next};
	const struct pqc_mlkem_source key = {supply, ek};
	const struct pqc_mlkem_source ciphertext = {supply, ct};
	uint8_t hash[PQC_MLKEM_HASH_BYTES];
	uint8_t sent[PQC_MLKEM_SECRET_BYTES];
	uint8_t received[PQC_MLKEM_SECRET_BYTES];

	assert_int_equal(pqc_mlkem_stream_keygen(set, &sink, hash, seed), 0);
	assert_int_equal(pqc_mlkem_stream_check_ek(set, hash, &key), 0);
	next = ct;
	assert_int_equal(pqc_mlkem_stream_encaps(set, &sink, sent, &key, hash, m), 0);
	assert_int_equal(pqc_mlkem_stream_decaps(set, received, &ciphertext, seed, hash), 0);
	assert_memory_equal(sent, secret, sizeof(sent));
	assert_memory_equal(received, secret, sizeof(received));
}

static void from_a_cache(enum pqc_mlkem_set set, uint8_t *dk, const uint8_t *ct,
			 const uint8_t *secret)
{
	uint32_t *cache = malloc(PQC_MLKEM_CACHE_BYTES(set));
	uint8_t received[PQC_MLKEM_SECRET_BYTES];

	assert_int_equal(pqc_mlkem_cache_init(set, cache, dk), 0);
	assert_int_equal(pqc_mlkem_decaps_cached(set, received, ct, cache), 0);
	assert_memory_equal(received, secret, sizeof(received));
	assert_int_equal(
		pqc_mlkem_decaps_cached(set == PQC_MLKEM_512 ? PQC_MLKEM_768 : PQC_MLKEM_512,
					received, ct, cache),
		-EINVAL);
	pqc_wipe(cache, PQC_MLKEM_CACHE_BYTES(set));
	dk[PQC_MLKEM_DK_BYTES(set) - 33] ^= 1;
	assert_int_equal(pqc_mlkem_cache_init(set, cache, dk), -EINVAL);
	dk[PQC_MLKEM_DK_BYTES(set) - 33] ^= 1;
	assert_int_equal(pqc_mlkem_decaps_cached(set, received, ct, cache), -EINVAL);
	free(cache);
}

static void round_trip(enum pqc_mlkem_set set, size_t skew, struct pqc_shake *random)
{
	uint8_t *ek = malloc(skew + PQC_MLKEM_EK_BYTES(set));
	uint8_t *dk = malloc(skew + PQC_MLKEM_DK_BYTES(set));
	uint8_t *ct = malloc(skew + PQC_MLKEM_CT_BYTES(set));
	uint8_t seed[PQC_MLKEM_SEED_BYTES];
	uint8_t m[PQC_MLKEM_RANDOM_BYTES];
	uint8_t sent[PQC_MLKEM_SECRET_BYTES];
	uint8_t received[PQC_MLKEM_SECRET_BYTES];

	pqc_shake_squeeze(random, seed, sizeof(seed));
	pqc_shake_squeeze(random, m, sizeof(m));
	assert_int_equal(pqc_mlkem_keygen(set, &ek[skew], &dk[skew], seed), 0);
	assert_int_equal(pqc_mlkem_encaps(set, &ct[skew], sent, &ek[skew], m), 0);
	assert_int_equal(pqc_mlkem_decaps(set, received, &ct[skew], &dk[skew]), 0);
	assert_memory_equal(sent, received, sizeof(sent));
	stream(set, &ek[skew], &ct[skew], seed, m, sent);
	from_a_cache(set, &dk[skew], &ct[skew], sent);

	pqc_shake_squeeze(random, &ct[skew], PQC_MLKEM_CT_BYTES(set));
	assert_int_equal(pqc_mlkem_decaps(set, received, &ct[skew], &dk[skew]), 0);
	assert_memory_not_equal(sent, received, sizeof(sent));
	from_a_cache(set, &dk[skew], &ct[skew], received);
	free(ek);
	free(dk);
	free(ct);
}

TEST(both_ends_agree_at_every_alignment)
{
	struct pqc_shake random;

	pqc_shake128_init(&random);
	for (size_t i = 0; i < 100; i++) {
		round_trip(PQC_MLKEM_512, i % 4, &random);
		round_trip(PQC_MLKEM_768, i % 4, &random);
		round_trip(PQC_MLKEM_1024, i % 4, &random);
	}
}

TEST(an_empty_input_may_be_null)
{
	uint8_t from_null[32];
	uint8_t from_string[32];

	pqc_sha3_256(from_null, NULL, 0);
	pqc_sha3_256(from_string, (const uint8_t *)"", 0);
	assert_memory_equal(from_null, from_string, sizeof(from_null));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ends_agree_at_every_alignment),
		cmocka_unit_test(an_empty_input_may_be_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
