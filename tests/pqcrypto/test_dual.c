/* SPDX-License-Identifier: Apache-2.0 */

/* Single attempts, signing with a helper, and the verifier's cache. */

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <pqcrypto/mldsa.h>

#include "support/unit.h"

#define LARGEST PQC_MLDSA_87

static const enum pqc_mldsa_set sets[] = {PQC_MLDSA_44, PQC_MLDSA_65, PQC_MLDSA_87};
static const uint8_t zeroes[PQC_MLDSA_SIG_BYTES(LARGEST)];
static uint8_t pk[PQC_MLDSA_PK_BYTES(LARGEST)];
static uint8_t sk[PQC_MLDSA_SK_BYTES(LARGEST)];
static uint32_t cache[PQC_MLDSA_CACHE_BYTES(LARGEST) / 4];
static uint8_t expected[PQC_MLDSA_SIG_BYTES(LARGEST)];

static uint32_t number;
static const struct pqc_mldsa_message message = {(const uint8_t *)&number, sizeof(number), NULL, 0};

enum manner {
	HELPER_FIRST,
	HELPER_LAST,
	SIDE_BY_SIDE,
	WILL_NOT_START,
	WORKS_BUT_NEVER_ANSWERS,
	NEVER_WORKS,
};

static enum manner manner;
static struct pqc_mldsa_race *pending;
static pthread_t thread;

static void *help(void *race)
{
	pqc_mldsa_help(race);
	return NULL;
}

static bool start(void *context, struct pqc_mldsa_race *race)
{
	(void)context;
	pending = race;
	if (manner == HELPER_FIRST || manner == WORKS_BUT_NEVER_ANSWERS) {
		pqc_mldsa_help(race);
	} else if (manner == SIDE_BY_SIDE) {
		assert_int_equal(pthread_create(&thread, NULL, help, race), 0);
	}
	return manner != WILL_NOT_START;
}

static bool finish(void *context)
{
	(void)context;
	assert_int_not_equal(manner, WILL_NOT_START);
	if (manner == HELPER_LAST) {
		pqc_mldsa_help(pending);
	} else if (manner == SIDE_BY_SIDE) {
		assert_int_equal(pthread_join(thread, NULL), 0);
	}
	return manner <= SIDE_BY_SIDE;
}

static const struct pqc_mldsa_helper helper = {start, finish, NULL};

static void use_key(enum pqc_mldsa_set set, uint8_t key)
{
	const uint8_t seed[PQC_MLDSA_SEED_BYTES] = {key};

	assert_int_equal(pqc_mldsa_keygen(set, pk, sk, seed), 0);
	assert_int_equal(pqc_mldsa_cache_init(set, cache, sk), 0);
}

/* Returns the attempts. */
static unsigned int check_dual(enum pqc_mldsa_set set)
{
	const size_t len = PQC_MLDSA_SIG_BYTES(set);
	const size_t skew = number % 4;
	uint8_t *sig = malloc(skew + len);
	uint8_t *spare = malloc(len);
	unsigned int attempts;

	assert_int_equal(pqc_mldsa_sign(set, expected, sk, &message, zeroes), 0);
	assert_int_equal(pqc_mldsa_sign_dual(set, sig + skew, cache, &helper, spare, &message,
					     zeroes, &attempts),
			 0);
	assert_memory_equal(sig + skew, expected, len);
	assert_memory_equal(spare, zeroes, len);
	free(sig);
	free(spare);
	return attempts;
}

TEST(two_cores_give_the_bytes_of_one_whichever_finishes_first)
{
	for (size_t i = 0; i < 3; i++) {
		unsigned int won[SIDE_BY_SIDE + 1][2] = {0};

		for (number = 0; number < (i == 0 ? 2000 : 100); number++) {
			if (number % 50 == 0) {
				use_key(sets[i], (uint8_t)(number / 50));
			}
			manner = number % (SIDE_BY_SIDE + 1);
			won[manner][check_dual(sets[i]) % 2]++;
		}
		for (manner = HELPER_FIRST; manner <= SIDE_BY_SIDE; manner++) {
			assert_true(won[manner][0] > 0 && won[manner][1] > 0);
		}
	}
}

TEST(a_helper_that_fails_changes_nothing)
{
	use_key(PQC_MLDSA_44, 0);
	for (manner = WILL_NOT_START; manner <= NEVER_WORKS; manner++) {
		for (number = 0; number < 10; number++) {
			check_dual(PQC_MLDSA_44);
		}
	}
}

TEST(attempts_stand_alone_and_leave_nothing_when_they_fail)
{
	const enum pqc_mldsa_set set = PQC_MLDSA_44;
	uint8_t sig[PQC_MLDSA_SIG_BYTES(PQC_MLDSA_44)];
	struct pqc_mldsa_job job;
	unsigned int attempts;

	use_key(set, 0);
	for (number = 0; number < 10; number++) {
		assert_int_equal(
			pqc_mldsa_sign_cached(set, expected, cache, &message, zeroes, &attempts),
			0);
		assert_int_equal(pqc_mldsa_begin(set, &job, cache, &message, zeroes), 0);

		const unsigned int last = attempts - 1;

		assert_int_equal(pqc_mldsa_attempt(set, sig, cache, &job, last, &attempts), 0);
		assert_memory_equal(sig, expected, sizeof(sig));
		assert_int_equal(pqc_mldsa_attempt(set, sig, cache, &job, last, &last), -EAGAIN);
		for (unsigned int earlier = last; earlier-- > 0;) {
			assert_int_equal(pqc_mldsa_attempt(set, sig, cache, &job, earlier, NULL),
					 -EAGAIN);
		}
		assert_memory_equal(sig, zeroes, sizeof(sig));
	}
	assert_int_equal(pqc_mldsa_attempt(set, sig, cache, &job, 1000, NULL), -EINVAL);
	assert_int_equal(pqc_mldsa_attempt(PQC_MLDSA_65, expected, cache, &job, 0, NULL), -EINVAL);
	assert_int_equal(pqc_mldsa_sign_dual(PQC_MLDSA_65, expected, cache, &helper, sig, &message,
					     zeroes, NULL),
			 -EINVAL);
}

TEST(a_verifiers_cache_fits_its_size_and_is_no_other_cache)
{
	for (size_t i = 0; i < 3; i++) {
		const enum pqc_mldsa_set set = sets[i];
		const size_t len = PQC_MLDSA_SIG_BYTES(set);
		uint32_t *public = malloc(PQC_MLDSA_VERIFY_CACHE_BYTES(set));

		use_key(set, 0);
		assert_int_equal(pqc_mldsa_sign(set, expected, sk, &message, zeroes), 0);
		assert_int_equal(pqc_mldsa_verify_cache_init(set, public, pk), 0);
		assert_int_equal(pqc_mldsa_verify_cached(set, public, &message, expected, len), 0);
		assert_int_equal(pqc_mldsa_verify_cached(set, public, &message, expected, len - 1),
				 -EBADMSG);
		assert_int_equal(pqc_mldsa_verify_cached(set, cache, &message, expected, len),
				 -EINVAL);
		assert_int_equal(
			pqc_mldsa_verify_cached(sets[(i + 1) % 3], public, &message, expected, len),
			-EINVAL);
		assert_int_equal(
			pqc_mldsa_sign_cached(set, expected, public, &message, zeroes, NULL),
			-EINVAL);
		free(public);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_cores_give_the_bytes_of_one_whichever_finishes_first),
		cmocka_unit_test(a_helper_that_fails_changes_nothing),
		cmocka_unit_test(attempts_stand_alone_and_leave_nothing_when_they_fail),
		cmocka_unit_test(a_verifiers_cache_fits_its_size_and_is_no_other_cache),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
