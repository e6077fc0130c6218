/* SPDX-License-Identifier: Apache-2.0 */

/* Faults that the constant-time check must find, each in a function of a 32-byte secret. */

#include <string.h>

#include <pqcrypto/sha3.h>

#include "declassify.h"

int planted_branch(const uint8_t *secret)
{
	int zeroes = 0;

	while (zeroes < 32 && secret[zeroes] == 0) {
		zeroes++;
	}
	return zeroes;
}

/* The secret passes through the permutation before it picks an address. */
int planted_lookup(const uint8_t *secret)
{
	static const uint8_t table[4] = {3, 1, 4, 1};
	uint8_t hash[32];

	pqc_sha3_256(hash, secret, 32);
	int entry = table[hash[31] >> 6];

	pqc_wipe(hash, sizeof(hash));
	return entry;
}

int planted_division(const uint8_t *secret, unsigned int modulus)
{
	return (int)(secret[0] / modulus);
}

/* Named like the functions whose results callers branch on. */
int pqc_mlkem_planted(const uint8_t *secret)
{
	return -(secret[0] & 1);
}

void planted_leftover(const uint8_t *secret)
{
	volatile uint8_t copy = secret[7];

	(void)copy;
}

uint8_t planted_copy[32];

void planted_static(const uint8_t *secret)
{
	memcpy(planted_copy, secret, sizeof(planted_copy));
}

/* Declassifies the first `public_bytes`, and then branches on all 32. */
int planted_declassified(const uint8_t *secret, size_t public_bytes)
{
	PQC_DECLASSIFY(planted, secret, public_bytes);
	return planted_branch(secret);
}

int planted_declassified_value(const uint8_t *secret)
{
	static const uint8_t table[4] = {3, 1, 4, 1};
	uint32_t index = secret[0] & 3;

	PQC_DECLASSIFY_VALUE(planted, index);
	return table[index];
}
