/* SPDX-License-Identifier: Apache-2.0 */

/*
 * P-256, X25519 and RSA-2048 from mbedTLS, as functions of byte strings. They call the arithmetic
 * directly, so the baselines pay for neither PSA's key store, a DRBG nor hashing.
 */

#include <stddef.h>
#include <stdint.h>

#include <mbedtls/ecdsa.h>
#include <mbedtls/rsa.h>

#include "heap.h"

#define SCALAR_BYTES 32
#define POINT_BYTES  65

/* Everything that an operation allocates. */
struct work {
	mbedtls_ecp_group group;
	mbedtls_ecp_point point;
	mbedtls_ecp_point product;
	mbedtls_mpi key;
	mbedtls_mpi r;
	mbedtls_mpi s;
};

/* Marsaglia's xorshift: nonces and blinding need only differ from case to case here. */
static int fill(void *context, unsigned char *out, size_t len)
{
	uint32_t *state = context;

	for (size_t i = 0; i < len; i++) {
		*state ^= *state << 13;
		*state ^= *state >> 17;
		*state ^= *state << 5;
		out[i] = (unsigned char)*state;
	}
	return 0;
}

static int begin(struct work *w, mbedtls_ecp_group_id curve)
{
	mbedtls_ecp_group_init(&w->group);
	mbedtls_ecp_point_init(&w->point);
	mbedtls_ecp_point_init(&w->product);
	mbedtls_mpi_init(&w->key);
	mbedtls_mpi_init(&w->r);
	mbedtls_mpi_init(&w->s);
	return mbedtls_ecp_group_load(&w->group, curve);
}

static int end(struct work *w, int failed)
{
	mbedtls_ecp_group_free(&w->group);
	mbedtls_ecp_point_free(&w->point);
	mbedtls_ecp_point_free(&w->product);
	mbedtls_mpi_free(&w->key);
	mbedtls_mpi_free(&w->r);
	mbedtls_mpi_free(&w->s);
	return failed;
}

static int multiply(struct work *w, uint8_t *out, size_t len, const mbedtls_ecp_point *point,
		    uint32_t seed)
{
	return mbedtls_ecp_mul(&w->group, &w->product, &w->key, point, fill, &seed) ||
	       mbedtls_ecp_point_write_binary(&w->group, &w->product, MBEDTLS_ECP_PF_UNCOMPRESSED,
					      &len, out, len);
}

int ecdsa_keygen(uint8_t *public_key, const uint8_t *key, uint32_t seed)
{
	struct work w;

	return end(&w, begin(&w, MBEDTLS_ECP_DP_SECP256R1) ||
			       mbedtls_mpi_read_binary(&w.key, key, SCALAR_BYTES) ||
			       multiply(&w, public_key, POINT_BYTES, &w.group.G, seed));
}

int ecdsa_sign(uint8_t *sig, const uint8_t *key, const uint8_t *hash, uint32_t seed)
{
	struct work w;

	return end(&w, begin(&w, MBEDTLS_ECP_DP_SECP256R1) ||
			       mbedtls_mpi_read_binary(&w.key, key, SCALAR_BYTES) ||
			       mbedtls_ecdsa_sign(&w.group, &w.r, &w.s, &w.key, hash, SCALAR_BYTES,
						  fill, &seed) ||
			       mbedtls_mpi_write_binary(&w.r, sig, SCALAR_BYTES) ||
			       mbedtls_mpi_write_binary(&w.s, sig + SCALAR_BYTES, SCALAR_BYTES));
}

int ecdsa_verify(const uint8_t *public_key, const uint8_t *hash, const uint8_t *sig)
{
	struct work w;

	return end(&w, begin(&w, MBEDTLS_ECP_DP_SECP256R1) ||
			       mbedtls_ecp_point_read_binary(&w.group, &w.point, public_key,
							     POINT_BYTES) ||
			       mbedtls_mpi_read_binary(&w.r, sig, SCALAR_BYTES) ||
			       mbedtls_mpi_read_binary(&w.s, sig + SCALAR_BYTES, SCALAR_BYTES) ||
			       mbedtls_ecdsa_verify(&w.group, hash, SCALAR_BYTES, &w.point, &w.r,
						    &w.s));
}

/* The key is already clamped. With the base point, this is key generation. */
int x25519(uint8_t *out, const uint8_t *key, const uint8_t *point, uint32_t seed)
{
	struct work w;

	return end(&w,
		   begin(&w, MBEDTLS_ECP_DP_CURVE25519) ||
			   mbedtls_mpi_read_binary_le(&w.key, key, SCALAR_BYTES) ||
			   mbedtls_ecp_point_read_binary(&w.group, &w.point, point, SCALAR_BYTES) ||
			   multiply(&w, out, SCALAR_BYTES, &w.point, seed));
}

/* The secret is the product's x coordinate. */
int ecdh_derive(uint8_t *product, const uint8_t *key, const uint8_t *public_key, uint32_t seed)
{
	struct work w;

	return end(&w, begin(&w, MBEDTLS_ECP_DP_SECP256R1) ||
			       mbedtls_mpi_read_binary(&w.key, key, SCALAR_BYTES) ||
			       mbedtls_ecp_point_read_binary(&w.group, &w.point, public_key,
							     POINT_BYTES) ||
			       multiply(&w, product, POINT_BYTES, &w.point, seed));
}

#ifdef MBEDTLS_RSA_C

#define RSA_BYTES    256
#define PRIME_BYTES  (RSA_BYTES / 2)
#define RSA_EXPONENT 65537

/* It lasts from call to call, and with it the blinding values and Montgomery constants. */
static mbedtls_rsa_context rsa;

int rsa_keygen(uint8_t *p, uint8_t *q, uint32_t seed)
{
	mbedtls_rsa_init(&rsa);
	return mbedtls_rsa_gen_key(&rsa, fill, &seed, 8 * RSA_BYTES, RSA_EXPONENT) ||
	       mbedtls_rsa_export_raw(&rsa, NULL, 0, p, PRIME_BYTES, q, PRIME_BYTES, NULL, 0, NULL,
				      0);
}

int rsa_load(const uint8_t *p, const uint8_t *q)
{
	static const uint8_t e[] = {RSA_EXPONENT >> 16, 0, RSA_EXPONENT & 0xFF};

	mbedtls_rsa_init(&rsa);
	return mbedtls_rsa_import_raw(&rsa, NULL, 0, p, PRIME_BYTES, q, PRIME_BYTES, NULL, 0, e,
				      sizeof(e)) ||
	       mbedtls_rsa_complete(&rsa);
}

int rsa_encrypt(uint8_t *ciphertext, const uint8_t *text, size_t len, uint32_t seed)
{
	return mbedtls_rsa_pkcs1_encrypt(&rsa, fill, &seed, len, text, ciphertext);
}

int rsa_decrypt(uint8_t *text, size_t len, const uint8_t *ciphertext, uint32_t seed)
{
	return mbedtls_rsa_pkcs1_decrypt(&rsa, fill, &seed, &len, ciphertext, text, len);
}

#endif /* MBEDTLS_RSA_C */
