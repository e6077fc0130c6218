/* SPDX-License-Identifier: Apache-2.0 */

#include <stdlib.h>
#include <string.h>

#include <sign.h>

#include "../../bench/crypto/heap.h"
#include "operations.h"

/* The answer of PQClean's SHAKE to a full heap. */
void exit(int status)
{
	(void)status;
	__builtin_trap();
}

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins)
{
	return mld_sign_keypair_internal(pk, sk, coins, NULL);
}

int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins)
{
	uint8_t prefix[2 + UINT8_MAX];
	size_t len;

	prefix[0] = 0;
	prefix[1] = (uint8_t)m->context_len;
	memcpy(&prefix[2], m->context, m->context_len);

	const int ret = mld_sign_signature_internal(sig, &len, m->data, m->len, prefix,
						    2 + m->context_len, coins, sk, 0, NULL);

	return ret != 0 ? -1 : (int)len;
}

int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len)
{
	return mld_sign_verify(sig, len, m->data, m->len, m->context, m->context_len, pk, NULL);
}
