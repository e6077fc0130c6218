/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Any scheme of PQClean or pqm4. PREFIX starts PQClean's symbols, KEM gives the kind, and CONTEXT
 * is ML-DSA's.
 */

#include <stdlib.h>
#include <string.h>

#include <api.h>
#include <randombytes.h>

#include "../../bench/crypto/heap.h"
#include "operations.h"

#ifdef PREFIX
#define PASTE(prefix, name)  prefix##_crypto_##name
#define EXPAND(prefix, name) PASTE(prefix, name)
#define SCHEME(name)         EXPAND(PREFIX, name)
#else
#define SCHEME(name) crypto_##name
#endif

static const uint8_t *unused_coins;

int randombytes(uint8_t *output, size_t n)
{
	memcpy(output, unused_coins, n);
	unused_coins += n;
	return 0;
}

/* PQClean's answer to a full heap. */
void exit(int status)
{
	(void)status;
	__builtin_trap();
}

#if KEM

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	unused_coins = coins;
	return SCHEME(kem_keypair)(pk, sk);
}

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	unused_coins = coins;
	return SCHEME(kem_enc)(ct, secret, pk);
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return SCHEME(kem_dec)(secret, ct, sk);
}

#else

#if CONTEXT
#define SIGN       SCHEME(sign_signature_ctx)
#define VERIFY     SCHEME(sign_verify_ctx)
#define MESSAGE(m) (m)->data, (m)->len, (m)->context, (m)->context_len
#else
#define SIGN       SCHEME(sign_signature)
#define VERIFY     SCHEME(sign_verify)
#define MESSAGE(m) (m)->data, (m)->len
#endif

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	unused_coins = coins;
	return SCHEME(sign_keypair)(pk, sk);
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	size_t len;

	unused_coins = coins;
	return SIGN(sig, &len, MESSAGE(m), sk) != 0 ? -1 : (int)len;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	return VERIFY(sig, len, MESSAGE(m), pk) != 0 ? -1 : 0;
}

#endif
