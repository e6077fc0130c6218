/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The classical baselines: one of WITH_X25519, WITH_P256 and WITH_RSA is 1. A signature takes the
 * first 32 bytes of the message as its SHA-256 digest.
 */

#include <string.h>

#include "../../bench/crypto/classical.c" /* NOLINT(bugprone-suspicious-include) */
#include "operations.h"

#define SECRET_BYTES 32
#define DIGEST_BYTES 32

/* For blinding, nonces, padding and primes. The generator must not start from zero. */
static uint32_t seed_from(const uint8_t *bytes)
{
	uint32_t seed;

	memcpy(&seed, bytes, sizeof(seed));
	return seed | 1;
}

#if WITH_X25519

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	static const uint8_t base[SCALAR_BYTES] = {9};

	/* RFC 7748, section 5. */
	memcpy(sk, coins, SCALAR_BYTES);
	sk[0] &= 248;
	sk[31] = (sk[31] & 127) | 64;
	return -x25519(pk, sk, base, seed_from(sk));
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return -x25519(secret, sk, ct, seed_from(sk));
}

#elif WITH_P256

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	memcpy(sk, coins, SCALAR_BYTES);
	return -ecdsa_keygen(pk, sk, seed_from(sk));
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	uint8_t product[POINT_BYTES];

	if (ecdh_derive(product, sk, ct, seed_from(sk)) != 0) {
		return -1;
	}
	memcpy(secret, product + 1, SECRET_BYTES);
	return 0;
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	return ecdsa_sign(sig, sk, m->data, seed_from(coins)) != 0 ? -1 : 2 * SCALAR_BYTES;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	return -(len != (size_t)2 * SCALAR_BYTES || ecdsa_verify(pk, m->data, sig) != 0);
}

#endif

#if !WITH_RSA

/* Diffie-Hellman as a KEM: the ciphertext is an ephemeral public key. */
int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	uint8_t ephemeral[SCALAR_BYTES];

	return -(compare_keygen(ct, ephemeral, coins) || compare_decaps(secret, ephemeral, pk));
}

#else

#define EXPONENT_BYTES 3

struct public_key {
	uint8_t n[RSA_BYTES];
	uint8_t e[EXPONENT_BYTES];
};

struct secret_key {
	uint8_t p[PRIME_BYTES];
	uint8_t q[PRIME_BYTES];
	uint8_t d[RSA_BYTES];
	uint8_t e[EXPONENT_BYTES];
};

/* Like every other scheme here, RSA starts each operation from the key's bytes. */

static int load_public(const uint8_t *bytes)
{
	const struct public_key *key = (const void *)bytes;

	mbedtls_rsa_init(&rsa);
	return mbedtls_rsa_import_raw(&rsa, key->n, RSA_BYTES, NULL, 0, NULL, 0, NULL, 0, key->e,
				      EXPONENT_BYTES) ||
	       mbedtls_rsa_complete(&rsa);
}

static int load_secret(const uint8_t *bytes)
{
	const struct secret_key *key = (const void *)bytes;

	mbedtls_rsa_init(&rsa);
	return mbedtls_rsa_import_raw(&rsa, NULL, 0, key->p, PRIME_BYTES, key->q, PRIME_BYTES,
				      key->d, RSA_BYTES, key->e, EXPONENT_BYTES) ||
	       mbedtls_rsa_complete(&rsa);
}

static int unload(int failed)
{
	mbedtls_rsa_free(&rsa);
	return -failed;
}

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	struct public_key *public = (void *)pk;
	struct secret_key *secret = (void *)sk;
	int failed = rsa_keygen(secret->p, secret->q, seed_from(coins)) ||
		     mbedtls_rsa_export_raw(&rsa, public->n, RSA_BYTES, NULL, 0, NULL, 0, secret->d,
					    RSA_BYTES, public->e, EXPONENT_BYTES);

	memcpy(secret->e, public->e, EXPONENT_BYTES);
	return unload(failed);
}

/* Key transport: the coins are the secret. */
int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	memcpy(secret, coins, SECRET_BYTES);
	return unload(load_public(pk) || rsa_encrypt(ct, secret, SECRET_BYTES, seed_from(coins)));
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	return unload(load_secret(sk) || rsa_decrypt(secret, SECRET_BYTES, ct, seed_from(ct)));
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	uint32_t seed = seed_from(coins);
	int failed = load_secret(sk) || mbedtls_rsa_pkcs1_sign(&rsa, fill, &seed, MBEDTLS_MD_SHA256,
							       DIGEST_BYTES, m->data, sig);

	return unload(failed) < 0 ? -1 : RSA_BYTES;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	return unload(
		load_public(pk) || len != RSA_BYTES ||
		mbedtls_rsa_pkcs1_verify(&rsa, MBEDTLS_MD_SHA256, DIGEST_BYTES, m->data, sig));
}

#endif
