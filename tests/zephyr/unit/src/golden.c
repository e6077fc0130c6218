/* SPDX-License-Identifier: Apache-2.0 */

/* The core against the golden files, with Zephyr's mbedTLS in its fixed pool. */

#include "system/golden/check.h"

#include <pqmqtt/psa.h>
#include <zephyr/ztest.h>

static const unsigned char frames[] = {
#include "frames.inc"
	0};
static const unsigned char default_sets[] = {
#include "mldsa44-mlkem768.inc"
	0};
static const unsigned char smallest_kem[] = {
#include "mldsa65-mlkem512.inc"
	0};
static const unsigned char hybrid[] = {
#include "mldsa87-mlkem1024-hybrid.inc"
	0};

static void converse_with(const unsigned char *text, const struct pqmqtt_signing *signing)
{
	const char *failure =
		golden_check_conversation((const char *)text, &pqmqtt_psa_crypto, signing);

	zassert_is_null(failure, "%.40s", failure);
}

static void converse(const unsigned char *text)
{
	converse_with(text, &pqmqtt_sign_packed);
	if (IS_ENABLED(CONFIG_PQCRYPTO_BACKEND_TUNED)) {
		converse_with(text, &pqmqtt_sign_cached);
	}
}

ZTEST(golden, test_frames)
{
	const char *failure = golden_check_frames((const char *)frames);

	zassert_is_null(failure, "%.40s", failure);
}

ZTEST(golden, test_default_sets)
{
	converse(default_sets);
}

ZTEST(golden, test_smallest_kem)
{
	converse(smallest_kem);
}

ZTEST(golden, test_largest_sets_and_hybrid)
{
	converse(hybrid);
}

ZTEST_SUITE(golden, NULL, NULL, NULL, NULL, NULL);
