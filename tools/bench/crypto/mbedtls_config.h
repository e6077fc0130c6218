/* SPDX-License-Identifier: Apache-2.0 */

/* mbedTLS for the classical baselines, with every option that trades memory for speed. */

#define MBEDTLS_ASN1_PARSE_C
#define MBEDTLS_ASN1_WRITE_C
#define MBEDTLS_BIGNUM_C
#define MBEDTLS_ECDSA_C
#define MBEDTLS_ECP_C
#define MBEDTLS_ECP_DP_CURVE25519_ENABLED
#define MBEDTLS_ECP_DP_SECP256R1_ENABLED

/* Thumb assembly for the inner multiplication, and the fast reduction for NIST's prime. */
#define MBEDTLS_HAVE_ASM
#define MBEDTLS_ECP_NIST_OPTIM
/* Multiples of the generator in flash, and no cap on the window for other points. */
#define MBEDTLS_ECP_FIXED_POINT_OPTIM 1
#define MBEDTLS_ECP_WINDOW_SIZE       7
