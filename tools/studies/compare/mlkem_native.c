/* SPDX-License-Identifier: Apache-2.0 */

#include <mlkem_native.h>

#include "operations.h"

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return mlk_keypair_derand(pk, sk, coins);
}

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	return mlk_enc_derand(ct, secret, pk, coins);
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return mlk_dec(secret, ct, sk);
}
