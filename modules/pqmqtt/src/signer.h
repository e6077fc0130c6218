/* SPDX-License-Identifier: Apache-2.0 */

/* The device's signing key, behind the ways to sign. */

#ifndef PQMQTT_SRC_SIGNER_H_
#define PQMQTT_SRC_SIGNER_H_

#include <pqmqtt/publisher.h>

#include "drbg.h"

struct pqmqtt_signer {
	const struct pqmqtt_signing *way;
	const struct pqmqtt_provision *provision;
	const struct pqc_mldsa_helper *helper;
	uint32_t *memory;
	size_t size;
	/* The key in `memory`. */
	uint16_t key_id;
	bool loaded;
	struct pqc_mldsa_pool pool;
	/* The pool has had its fill since the last signature. */
	bool stocked;
};

struct pqmqtt_signing {
	/* Takes the packed key into the signer's memory. -ENOMEM: that is too small. */
	int (*load)(struct pqmqtt_signer *signer, const uint8_t *sk);
	int (*sign)(struct pqmqtt_signer *signer, uint8_t *sig,
		    const struct pqc_mldsa_message *message, const uint8_t *rnd,
		    unsigned int *attempts);
	/* Adds a commitment to the pool; -ENOSPC when it is full. NULL if there is no pool. */
	int (*commit)(struct pqmqtt_signer *signer, const uint8_t *fresh, size_t len);
};

/*
 * Expands a key, unless it is the one in use. `way`, `provision`, `memory` and `size` are already
 * set, and the scratch has PQMQTT_SCRATCH_BYTES.
 */
int pqmqtt_signer_use(struct pqmqtt_signer *signer, uint16_t key_id, const uint8_t *seed,
		      uint8_t *scratch);

/* Likewise, for the provision's key. */
static inline int pqmqtt_signer_init(struct pqmqtt_signer *signer, uint8_t *scratch)
{
	return pqmqtt_signer_use(signer, signer->provision->key_id, signer->provision->mldsa_seed,
				 scratch);
}

#define CONTEXT_MAX (sizeof("pqmqtt/1/down/") + PQMQTT_NAME_MAX)

/* Writes a signature's context, for the direction "up" or "down", and returns its length. */
size_t pqmqtt_write_context(uint8_t context[CONTEXT_MAX], const char *direction, const char *name);

/* Makes the plain frame of `*len` bytes a signed one, in place, and updates `*len`. */
int pqmqtt_signer_sign(struct pqmqtt_signer *signer, struct pqmqtt_drbg *drbg, uint32_t time,
		       uint8_t *frame, size_t *len, uint8_t *attempts);

/* Makes one commitment ahead of its message. Returns false if none is wanted. */
bool pqmqtt_signer_commit(struct pqmqtt_signer *signer, struct pqmqtt_drbg *drbg, uint32_t boot,
			  const uint8_t session_secret[PQMQTT_KEY_BYTES]);

#endif /* PQMQTT_SRC_SIGNER_H_ */
