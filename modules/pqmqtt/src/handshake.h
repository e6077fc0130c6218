/* SPDX-License-Identifier: Apache-2.0 */

/* The device's half of the handshake (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_HANDSHAKE_H_
#define PQMQTT_SRC_HANDSHAKE_H_

#include <pqmqtt/provision.h>

#include "session.h"

#define HASH_BYTES 32U

/* The randomness of one message 1. */
struct pqmqtt_handshake_random {
	uint8_t ephemeral_seed[PQC_MLKEM_SEED_BYTES];
	uint8_t encaps[PQC_MLKEM_RANDOM_BYTES];
	uint8_t x25519[PQMQTT_X25519_BYTES];
};

struct pqmqtt_handshake {
	const struct pqmqtt_provision *provision;
	const struct pqmqtt_crypto *crypto;
	/* A message 1 awaits its reply. The next two and the ephemeral keys hold only so long. */
	bool pending;
	uint8_t transcript[HASH_BYTES];
	uint8_t site_secret[PQC_MLKEM_SECRET_BYTES];
	union {
		/* handshake_buffered.c */
		struct {
			uint8_t *static_dk;
			uint8_t *ephemeral_dk;
			uint8_t scalar[PQMQTT_X25519_BYTES];
		};
		/* handshake_streamed.c */
		struct {
			/* Set it before init. */
			const struct pqmqtt_platform *platform;
			uint8_t ephemeral_seed[PQC_MLKEM_SEED_BYTES];
			uint8_t ephemeral_hash[HASH_BYTES];
		};
	};
	uint8_t static_hash[HASH_BYTES];
	uint8_t site_hash[HASH_BYTES];
};

/* What message 2 says. */
struct pqmqtt_welcome {
	uint64_t time_us;
	uint32_t highest_boot;
	uint32_t command_counter;
};

/*
 * `memory` holds two decapsulation keys, or if streamed is the buffer, for this call alone.
 * -ENOTSUP: an algorithm is not built in. -EILSEQ: the site's key fails its check.
 */
int pqmqtt_handshake_init(struct pqmqtt_handshake *handshake,
			  const struct pqmqtt_provision *provision,
			  const struct pqmqtt_crypto *crypto, uint8_t *memory);

/* Writes a message 1, and forgets any earlier one. If streamed it has left, and `*len` is 0. */
int pqmqtt_handshake_start(struct pqmqtt_handshake *handshake,
			   const struct pqmqtt_handshake_random *random, uint8_t *frame,
			   size_t *len);

/*
 * Takes a message 2 whose length field is right. If streamed, `frame` holds its header, and
 * the rest is still to be received. On an error it changes only `frame`.
 */
int pqmqtt_handshake_finish(struct pqmqtt_handshake *handshake, uint8_t *frame, size_t len,
			    struct pqmqtt_session *session, struct pqmqtt_welcome *welcome);

#endif /* PQMQTT_SRC_HANDSHAKE_H_ */
