/* SPDX-License-Identifier: Apache-2.0 */

/* wolfSSL, with its key loaded. One of WITH_ML_KEM, WITH_ML_DSA and WITH_ECC is set. */

#include <string.h>

#include <wolfssl/wolfcrypt/settings.h>

#include <wolfssl/wolfcrypt/dilithium.h>
#include <wolfssl/wolfcrypt/ed25519.h>
#include <wolfssl/wolfcrypt/wc_mlkem.h>

#define HEAP_BYTES 131072

#include "../../bench/crypto/heap.h"
#include "operations.h"

#if WITH_ML_KEM

static MlKemKey key;

static int reset(void)
{
	(void)wc_MlKemKey_Free(&key);
	return wc_MlKemKey_Init(&key, WC_ML_KEM_768, NULL, INVALID_DEVID);
}

/* Encoding the public key also hashes it, which decapsulation needs. */
static int make(uint8_t *pk, const uint8_t *seed)
{
	return reset() || wc_MlKemKey_MakeKeyWithRandom(&key, seed, WC_ML_KEM_MAKEKEY_RAND_SZ) ||
	       wc_MlKemKey_EncodePublicKey(&key, pk, WC_ML_KEM_768_PUBLIC_KEY_SIZE);
}

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return -(make(pk, coins) ||
		 wc_MlKemKey_EncodePrivateKey(&key, sk, WC_ML_KEM_768_PRIVATE_KEY_SIZE));
}

/* It keeps the matrix only of a key that it has made itself. */
int compare_load_decaps(const uint8_t *sk, const uint8_t *seed)
{
	uint8_t pk[WC_ML_KEM_768_PUBLIC_KEY_SIZE];

	if (seed != NULL) {
		return -make(pk, seed);
	}
	return -(reset() || wc_MlKemKey_DecodePrivateKey(&key, sk, WC_ML_KEM_768_PRIVATE_KEY_SIZE));
}

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins)
{
	return -(reset() || wc_MlKemKey_DecodePublicKey(&key, pk, WC_ML_KEM_768_PUBLIC_KEY_SIZE) ||
		 wc_MlKemKey_EncapsulateWithRandom(&key, ct, secret, coins, WC_ML_KEM_ENC_RAND_SZ));
}

int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct)
{
	(void)sk;
	return wc_MlKemKey_Decapsulate(&key, secret, ct, WC_ML_KEM_768_CIPHER_TEXT_SIZE);
}

#elif WITH_ML_DSA

static dilithium_key key;

static int reset(void)
{
	wc_dilithium_free(&key);
	return wc_dilithium_init(&key) || wc_dilithium_set_level(&key, WC_ML_DSA_44);
}

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	word32 pk_len = ML_DSA_LEVEL2_PUB_KEY_SIZE;
	word32 sk_len = ML_DSA_LEVEL2_KEY_SIZE;

	return -(reset() || wc_dilithium_make_key_from_seed(&key, coins) ||
		 wc_dilithium_export_key(&key, sk, &sk_len, pk, &pk_len));
}

int compare_load_sign(const uint8_t *sk, const uint8_t *seed)
{
	(void)seed;
	return -(reset() || wc_dilithium_import_private(sk, ML_DSA_LEVEL2_KEY_SIZE, &key));
}

int compare_load_verify(const uint8_t *pk, const uint8_t *seed)
{
	(void)seed;
	return -(reset() || wc_dilithium_import_public(pk, ML_DSA_LEVEL2_PUB_KEY_SIZE, &key));
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	word32 len = ML_DSA_LEVEL2_SIG_SIZE;
	const int ret = wc_dilithium_sign_ctx_msg_with_seed(
		m->context, (byte)m->context_len, m->data, m->len, sig, &len, &key, coins);

	(void)sk;
	return ret != 0 ? -1 : (int)len;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	int valid = 0;
	const int ret = wc_dilithium_verify_ctx_msg(sig, len, m->context, m->context_len, m->data,
						    m->len, &valid, &key);

	(void)pk;
	return ret == 0 && valid ? 0 : -1;
}

#else

/* A secret key is the seed and then the public key. Both are trusted, so loading checks nothing. */
static ed25519_key key;

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	const int failed = wc_ed25519_init(&key) ||
			   wc_ed25519_import_private_only(coins, ED25519_KEY_SIZE, &key) ||
			   wc_ed25519_make_public(&key, pk, ED25519_PUB_KEY_SIZE);

	memcpy(sk, coins, ED25519_KEY_SIZE);
	memcpy(sk + ED25519_KEY_SIZE, pk, ED25519_PUB_KEY_SIZE);
	return -failed;
}

int compare_load_sign(const uint8_t *sk, const uint8_t *seed)
{
	(void)seed;
	return -(wc_ed25519_init(&key) ||
		 wc_ed25519_import_private_key_ex(sk, ED25519_PRV_KEY_SIZE, NULL, 0, &key, 1));
}

int compare_load_verify(const uint8_t *pk, const uint8_t *seed)
{
	(void)seed;
	return -(wc_ed25519_init(&key) ||
		 wc_ed25519_import_public_ex(pk, ED25519_PUB_KEY_SIZE, &key, 1));
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	word32 len = ED25519_SIG_SIZE;

	(void)sk, (void)coins;
	return wc_ed25519_sign_msg(m->data, m->len, sig, &len, &key) != 0 ? -1 : (int)len;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	int valid = 0;

	(void)pk;
	return wc_ed25519_verify_msg(sig, len, m->data, m->len, &valid, &key) == 0 && valid ? 0
											    : -1;
}

#endif
