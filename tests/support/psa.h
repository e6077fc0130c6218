/* SPDX-License-Identifier: Apache-2.0 */

/* A cmocka group's set-up and tear-down for tests that use pqmqtt_psa_crypto. */

#ifndef TESTS_SUPPORT_PSA_H_
#define TESTS_SUPPORT_PSA_H_

#include <pqmqtt/psa.h>

#include "unit.h"

#ifdef __AVR__
/* tests/port/avr/device puts the AVR port's cryptography in its place. */
#define psa_crypto_init()         0
#define mbedtls_psa_crypto_free() ((void)0)
#else
#include <psa/crypto.h>
#endif

static inline int start_psa(void **state __attribute__((unused)))
{
	return psa_crypto_init();
}

static inline int stop_psa(void **state __attribute__((unused)))
{
	mbedtls_psa_crypto_free();
	return 0;
}

#endif /* TESTS_SUPPORT_PSA_H_ */
