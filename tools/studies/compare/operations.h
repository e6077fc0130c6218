/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The one interface behind which every scheme is measured. Randomness comes in as `coins`, so no
 * generator is counted. Each function returns a negative number if it fails.
 */

#ifndef COMPARE_OPERATIONS_H_
#define COMPARE_OPERATIONS_H_

#include <stddef.h>
#include <stdint.h>

/* Only ML-DSA has a context. */
struct message {
	const uint8_t *data;
	size_t len;
	const uint8_t *context;
	size_t context_len;
};

int compare_keygen(uint8_t *pk, uint8_t *sk, const uint8_t *coins);

int compare_encaps(uint8_t *ct, uint8_t *secret, const uint8_t *pk, const uint8_t *coins);
int compare_decaps(uint8_t *secret, const uint8_t *sk, const uint8_t *ct);

/* Returns the signature's length. */
int compare_sign(uint8_t *sig, const uint8_t *sk, const struct message *m, const uint8_t *coins);
int compare_verify(const uint8_t *pk, const struct message *m, const uint8_t *sig, size_t len);

/*
 * A backend with a cache has some of these. Neither they nor the operation's first call under the
 * key are counted. @p seed is NULL, or the coins that made the key.
 */
int compare_load_decaps(const uint8_t *sk, const uint8_t *seed);
int compare_load_sign(const uint8_t *sk, const uint8_t *seed);
int compare_load_verify(const uint8_t *pk, const uint8_t *seed);

#endif /* COMPARE_OPERATIONS_H_ */
