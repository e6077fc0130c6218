/* SPDX-License-Identifier: Apache-2.0 */

/** @file The core's classical cryptography, on the PSA Crypto API. */

#ifndef PQMQTT_PSA_H_
#define PQMQTT_PSA_H_

#include <pqmqtt/platform.h>

/** Call psa_crypto_init() first. It has X25519 unless PQMQTT_NO_HYBRID is defined. */
extern const struct pqmqtt_crypto pqmqtt_psa_crypto;

#ifdef PQMQTT_PSA_IN_PARTS
/** For the platform's seal_in_parts. It needs mbedTLS 3. */
int pqmqtt_psa_seal_in_parts(const uint8_t key[PQMQTT_KEY_BYTES],
			     const uint8_t nonce[PQMQTT_NONCE_BYTES], const uint8_t *aad,
			     size_t aad_len, uint8_t *data, size_t len, pqmqtt_progress sealed,
			     void *context);
#endif

#endif /* PQMQTT_PSA_H_ */
