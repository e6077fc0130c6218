/* SPDX-License-Identifier: Apache-2.0 */

/* Holds a device's state between handshake.py's calls into modules/pqmqtt. */

#include <pqmqtt/psa.h>
#include <psa/crypto.h>

#include "handshake.h"

static struct pqmqtt_provision provision;
static struct pqmqtt_handshake handshake;
static struct pqmqtt_session session;
static uint8_t keys[2 * PQC_MLKEM_DK_BYTES(PQC_MLKEM_1024)] __attribute__((aligned(4)));

/* newlib's malloc grows its heap through this, once. */
void *_sbrk(ptrdiff_t increment) /* NOLINT(bugprone-reserved-identifier) */
{
	static _Alignas(4096) uint8_t heap[8192];
	static size_t used;

	used += increment;
	return used > sizeof(heap) ? (void *)-1 : heap + (used - increment);
}

/* The handshake brings its own randomness, so PSA must not ask for any. */
psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t *context,
					     uint8_t *output, size_t size, size_t *len)
{
	(void)context;
	memset(output, 0, size);
	*len = 0;
	return PSA_ERROR_NOT_SUPPORTED;
}

/* `name`, `seed` and `site_ek` must outlast the handshake. */
int device_init(enum pqc_mlkem_set set, const char *name, const uint8_t *seed,
		const uint8_t *site_ek)
{
	provision = (struct pqmqtt_provision){
		.mldsa = PQC_MLDSA_44, .mlkem = set, .mlkem_seed = seed, .site_ek = site_ek};
	strncpy(provision.name, name, PQMQTT_NAME_MAX);
	return psa_crypto_init() != PSA_SUCCESS ||
	       pqmqtt_handshake_init(&handshake, &provision, &pqmqtt_psa_crypto, keys) != 0;
}

/* These two return the frame's length, or a negative errno. */
int device_start(const struct pqmqtt_handshake_random *random, uint8_t *frame)
{
	size_t len;
	const int ret = pqmqtt_handshake_start(&handshake, random, frame, &len);

	return ret != 0 ? ret : (int)len;
}

int device_seal(uint8_t *frame, size_t len)
{
	const int ret = pqmqtt_session_seal(&session, &pqmqtt_psa_crypto, frame, &len);

	return ret != 0 ? ret : (int)len;
}

int device_finish(uint8_t *frame, size_t len)
{
	struct pqmqtt_welcome welcome;

	return pqmqtt_handshake_finish(&handshake, frame, len, &session, &welcome);
}
