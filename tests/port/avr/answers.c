/* SPDX-License-Identifier: Apache-2.0 */

/* Prints seeded results of mbedTLS on a host, and of the port's cryptography on an AVR. */

#include <stdio.h>

#include "pqmqtt/seeded.h"
#include "support/psa.h"

#define MOST 300U

static void print(const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		printf("%02x", bytes[i]);
	}
	printf("\n");
}

int main(void)
{
	static const uint16_t lengths[] = {1, 15, 16, 17, 55, 56, 64, 65, 136, MOST};
	static uint8_t bytes[64 + MOST + PQMQTT_TAG_BYTES];
	static uint8_t derived[MOST];
	uint8_t *data = bytes + 64;
	uint64_t seed = 6;
	int failures = start_psa(NULL);

	for (size_t n = 0; n < sizeof(lengths) / sizeof(lengths[0]); n++) {
		const size_t len = lengths[n];

		for (size_t i = 0; i < 64 + len; i++) {
			bytes[i] = (uint8_t)below(&seed, 256);
		}
		failures |= pqmqtt_psa_crypto.seal(bytes, bytes + 32, bytes + 44, 2 * n, data, len);
		print(data, len + PQMQTT_TAG_BYTES);
		failures |= pqmqtt_psa_crypto.open(bytes, bytes + 32, bytes + 44, 2 * n, data, len);
		failures |= pqmqtt_psa_crypto.hkdf(derived, len, bytes, data, len, "answers");
		print(derived, len);
	}
	printf("failures: %d\n", failures);
	return stop_psa(NULL);
}
