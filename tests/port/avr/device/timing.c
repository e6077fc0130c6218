/* SPDX-License-Identifier: Apache-2.0 */

/* The port's cryptography takes the same cycles, whatever its keys and its data. */

#include <avr/io.h>

#include "crypto.h"
#include "pqmqtt/seeded.h"
#include "support/unit.h"

#define LEN 37U

static struct {
	uint8_t key[PQMQTT_KEY_BYTES];
	uint8_t nonce[PQMQTT_NONCE_BYTES];
	uint8_t data[LEN + PQMQTT_TAG_BYTES];
} in;

/* Timer 1 counts cycles, modulo 65,536. The first secrets are all zeroes and all ones. */
static bool is_steady(void (*operation)(void))
{
	uint64_t seed = 5;
	uint16_t first = 0;
	bool steady = true;

	TCCR1B = _BV(CS10);
	for (uint8_t round = 0; round < 12; round++) {
		for (size_t i = 0; i < sizeof(in); i++) {
			((uint8_t *)&in)[i] =
				round < 2 ? (uint8_t)-round : (uint8_t)below(&seed, 256);
		}

		const uint16_t before = TCNT1;

		operation();

		const uint16_t cycles = TCNT1 - before;

		first = round == 0 ? cycles : first;
		steady &= cycles == first;
	}
	return steady;
}

static void refuse_then_seal_and_open(void)
{
	assert_true(pqmqtt_avr_open(in.key, in.nonce, in.nonce, 5, in.data, LEN) != 0);
	pqmqtt_avr_seal(in.key, in.nonce, in.nonce, 5, in.data, LEN);
	assert_true(pqmqtt_avr_open(in.key, in.nonce, in.nonce, 5, in.data, LEN) == 0);
}

static void derive(void)
{
	uint8_t out[32];

	pqmqtt_avr_hkdf(out, sizeof(out), in.key, in.data, LEN, "info");
}

static void leak(void)
{
	for (volatile uint8_t i = 0; i < in.key[0]; i++) {
	}
}

TEST(only_a_planted_leak_shows)
{
	assert_true(is_steady(refuse_then_seal_and_open));
	assert_true(is_steady(derive));
	assert_false(is_steady(leak));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_planted_leak_shows)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
