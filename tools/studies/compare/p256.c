/* SPDX-License-Identifier: Apache-2.0 */

/* Emil Lenngren's P-256 for the Cortex-M0 and M4. Its numbers are little-endian, and ours SEC 1's.
 */

#include <string.h>

#include <P256-cortex-ecdh.h>

#include "operations.h"

#define NUMBER       32
#define UNCOMPRESSED 4

struct point {
	_Alignas(uint32_t) uint8_t x[NUMBER];
	uint8_t y[NUMBER];
};

static void reverse(uint8_t *to, const uint8_t *from)
{
	for (size_t i = 0; i < NUMBER; i++) {
		to[i] = from[NUMBER - 1 - i];
	}
}

static int make_public(uint8_t *pk, const uint8_t *sk)
{
	struct point scalar;
	struct point result;

	reverse(scalar.x, sk);
	if (!P256_ecdh_keygen((uint8_t *)&result, scalar.x)) {
		return -1;
	}
	pk[0] = UNCOMPRESSED;
	reverse(pk + 1, result.x);
	reverse(pk + 1 + NUMBER, result.y);
	return 0;
}

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	memcpy(sk, coins, NUMBER);
	return make_public(pk, sk);
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	struct point scalar;
	struct point peer;
	struct point result;

	reverse(scalar.x, sk);
	reverse(peer.x, ct + 1);
	reverse(peer.y, ct + 1 + NUMBER);
	if (!P256_ecdh_shared_secret(result.x, (const uint8_t *)&peer, scalar.x)) {
		return -1;
	}
	reverse(secret, result.x);
	return 0;
}

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	return make_public(ct, coins) < 0 ? -1 : compare_decaps(secret, coins, pk);
}
