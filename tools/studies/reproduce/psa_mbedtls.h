/* SPDX-License-Identifier: Apache-2.0 */

/* mbedTLS as the Zephyr port's Kconfig sets it up, without the hybrid's X25519. */

#define MBEDTLS_PSA_ASSUME_EXCLUSIVE_BUFFERS
#define MBEDTLS_PSA_CRYPTO_C
#define MBEDTLS_PSA_CRYPTO_CONFIG
#define MBEDTLS_PSA_CRYPTO_CONFIG_FILE MBEDTLS_CONFIG_FILE
#define MBEDTLS_PSA_CRYPTO_EXTERNAL_RNG
#define MBEDTLS_PSA_KEY_SLOT_COUNT 2
#define MBEDTLS_SHA256_SMALLER

#define PSA_WANT_ALG_CHACHA20_POLY1305 1
#define PSA_WANT_ALG_HKDF              1
#define PSA_WANT_ALG_HMAC              1
#define PSA_WANT_ALG_SHA_256           1
#define PSA_WANT_KEY_TYPE_CHACHA20     1
#define PSA_WANT_KEY_TYPE_HMAC         1
