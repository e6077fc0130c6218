/* SPDX-License-Identifier: Apache-2.0 */

/* The port's cryptography against mbedTLS. */

#include <errno.h>
#include <string.h>

#include <mbedtls/poly1305.h>

#include "pqmqtt/seeded.h"
#include "support/psa.h"

/* For its Poly1305, whose rare cases no ChaCha20 key leads to. */
#include "aead.c" /* NOLINT(bugprone-suspicious-include) */

#define MOST 600U

static uint64_t seed = 7;

/* Most bytes are all zeroes or all ones in some rounds, for the longest carries. */
static void fill(uint8_t *bytes, size_t len)
{
	const uint32_t style = below(&seed, 4);

	for (size_t i = 0; i < len; i++) {
		const bool any = style < 2 || below(&seed, 16) == 0;

		bytes[i] = any ? (uint8_t)below(&seed, 256) : style == 2 ? 0 : 0xFF;
	}
}

TEST(seals_agree_and_any_changed_bit_is_refused)
{
	for (int round = 0; round < 1500; round++) {
		uint8_t key[PQMQTT_KEY_BYTES], nonce[PQMQTT_NONCE_BYTES], aad[40];
		uint8_t text[MOST], ours[MOST + PQMQTT_TAG_BYTES], theirs[sizeof(ours)];
		const size_t aad_len = below(&seed, sizeof(aad) + 1);
		const size_t len = below(&seed, round % 2 ? 70 : MOST + 1);
		const uint32_t bit = below(&seed, 8 * (len + PQMQTT_TAG_BYTES));

		fill(key, sizeof(key));
		fill(nonce, sizeof(nonce));
		fill(aad, aad_len);
		fill(text, len);
		memcpy(ours, text, len);
		memcpy(theirs, text, len);
		assert_int_equal(pqmqtt_avr_seal(key, nonce, aad, aad_len, ours, len), 0);
		assert_int_equal(pqmqtt_psa_crypto.seal(key, nonce, aad, aad_len, theirs, len), 0);
		ours[bit / 8] ^= 1U << bit % 8;
		assert_int_equal(pqmqtt_avr_open(key, nonce, aad, aad_len, ours, len), -EBADMSG);
		ours[bit / 8] ^= 1U << bit % 8;
		assert_memory_equal(ours, theirs, len + PQMQTT_TAG_BYTES);
		assert_int_equal(pqmqtt_avr_open(key, nonce, aad, aad_len, ours, len), 0);
		assert_memory_equal(ours, text, len);
	}
}

/* With r = 1 the sum is that of the blocks, each with 2^128: these bring it to either side of p. */
TEST(poly1305_reduces_a_sum_near_the_prime)
{
	for (unsigned int low = 0; low < 256; low++) {
		struct aead aead = {.mac_key = {1}};
		uint8_t message[3 * MAC_BLOCK] = {[2 * MAC_BLOCK + 8] = 2 * MAC_BLOCK};
		uint8_t tag[MAC_BLOCK];

		memset(message, 0xFF, MAC_BLOCK);
		message[0] = (uint8_t)low;
		message[8] -= 2 * MAC_BLOCK;
		message[MAC_BLOCK] = low % 2 * 4;
		fill(aead.mac_key + MAC_BLOCK, MAC_BLOCK);
		make_tag(&aead, NULL, 0, message, 2 * MAC_BLOCK);
		assert_int_equal(mbedtls_poly1305_mac(aead.mac_key, message, sizeof(message), tag),
				 0);
		assert_memory_equal(aead.sum, tag, MAC_BLOCK);
	}
}

TEST(derived_keys_agree)
{
	static uint8_t ours[255 * 32 + 1], theirs[sizeof(ours)];

	for (size_t round = 0; round < 400; round++) {
		uint8_t salt[32], secret[200];
		char info[100] = "";
		const size_t secret_len = 1 + round % sizeof(secret);
		const size_t len = round == 0 ? sizeof(ours) - 1 : 1 + below(&seed, 200);

		fill(salt, sizeof(salt));
		fill(secret, secret_len);
		memset(info, 'i', below(&seed, sizeof(info)));
		assert_int_equal(pqmqtt_avr_hkdf(ours, len, salt, secret, secret_len, info), 0);
		assert_int_equal(
			pqmqtt_psa_crypto.hkdf(theirs, len, salt, secret, secret_len, info), 0);
		assert_memory_equal(ours, theirs, len);
	}
	assert_int_equal(pqmqtt_avr_hkdf(ours, sizeof(ours), theirs, theirs, 1, ""), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seals_agree_and_any_changed_bit_is_refused),
		cmocka_unit_test(poly1305_reduces_a_sum_near_the_prime),
		cmocka_unit_test(derived_keys_agree),
	};

	return cmocka_run_group_tests(tests, start_psa, stop_psa);
}
