/* SPDX-License-Identifier: Apache-2.0 */

#include <stdio.h>

#include "check.h"
#include "support/psa.h"

static const char *load(const char *path)
{
	static char text[64 * 1024];
	FILE *file = fopen(path, "r");

	assert_non_null(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

static void expect_no(const char *failure)
{
	if (failure != NULL) {
		fail_msg("differs from the golden file: %.40s", failure);
	}
}

static void converse(const char *path)
{
	/* With an empty pool, online signing gives the same bytes too. */
	const struct pqmqtt_signing *ways[] = {&pqmqtt_sign_packed, &pqmqtt_sign_cached,
					       &pqmqtt_sign_online};

	for (size_t i = 0; i < 3; i++) {
		expect_no(golden_check_conversation(load(path), &pqmqtt_psa_crypto, ways[i]));
	}
}

TEST(frames_are_accepted_and_rejected)
{
	expect_no(golden_check_frames(load("tests/system/golden/frames.txt")));
	assert_non_null(golden_check_frames("good_but_cut = 0000\n"));
}

TEST(default_sets)
{
	converse("tests/system/golden/mldsa44-mlkem768.txt");
}

TEST(smallest_kem)
{
	converse("tests/system/golden/mldsa65-mlkem512.txt");
}

TEST(largest_sets_and_hybrid)
{
	converse("tests/system/golden/mldsa87-mlkem1024-hybrid.txt");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_are_accepted_and_rejected),
		cmocka_unit_test(default_sets),
		cmocka_unit_test(smallest_kem),
		cmocka_unit_test(largest_sets_and_hybrid),
	};

	return cmocka_run_group_tests(tests, start_psa, stop_psa);
}
