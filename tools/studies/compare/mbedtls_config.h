/* SPDX-License-Identifier: Apache-2.0 */

/* The baselines of `make bench`, and RSA with the padding of PKCS #1 v1.5. */

#include "../../bench/crypto/mbedtls_config.h"

#define MBEDTLS_GENPRIME
#define MBEDTLS_OID_C
#define MBEDTLS_PKCS1_V15
#define MBEDTLS_RSA_C
/* For its size and identifier. Nothing is hashed. */
#define MBEDTLS_MD_C
#define MBEDTLS_SHA256_C
