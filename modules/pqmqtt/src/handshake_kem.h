/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The key exchanges within a handshake. A build has one of two files for them.
 * handshake_buffered.c holds keys and messages whole. handshake_streamed.c, for an 8-bit node,
 * holds only seeds and hashes, and keys and ciphertexts pass between ML-KEM and the port in pieces.
 *
 * A message's transcript starts with three parts, of which the last is the message's head. Its keys
 * and ciphertexts follow, and then a sealed tail, which the transcript leaves out.
 */

#ifndef PQMQTT_SRC_HANDSHAKE_KEM_H_
#define PQMQTT_SRC_HANDSHAKE_KEM_H_

#include <pqcrypto/sha3.h>

#include "handshake.h"

#define SECRET_BYTES PQC_MLKEM_SECRET_BYTES

static inline size_t pqmqtt_point_bytes(const struct pqmqtt_handshake *handshake)
{
	return handshake->provision->hybrid ? PQMQTT_X25519_BYTES : 0;
}

static inline void pqmqtt_start_transcript(struct pqc_shake *shake,
					   const struct pqmqtt_span parts[3])
{
	pqc_shake256_init(shake);
	for (int i = 0; i < 3; i++) {
		pqc_shake_absorb(shake, parts[i].data, parts[i].len);
	}
}

/* Makes the static key and both hashes. The arguments and errors are pqmqtt_handshake_init()'s. */
int pqmqtt_kem_load(struct pqmqtt_handshake *handshake, uint8_t *memory);

/* Wipes the ephemeral keys. */
void pqmqtt_kem_forget(struct pqmqtt_handshake *handshake);

/*
 * Takes a message 1 of `len` bytes from its head as far as its tail, and sets `site_secret` and
 * `transcript`. `*at` is the head's end, and becomes the tail's place.
 */
int pqmqtt_kem_offer(struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3], uint8_t **at,
		     const struct pqmqtt_handshake_random *random, size_t len);

/* Ends that message. `*len` becomes what is left for the port to send. */
void pqmqtt_kem_end_offer(const struct pqmqtt_handshake *handshake, struct pqmqtt_span tail,
			  size_t *len);

/* Makes sure that the next `len` bytes of a message 2 are at `part`. */
int pqmqtt_kem_receive(const struct pqmqtt_handshake *handshake, uint8_t *part, size_t len);

/* What a message 2 agrees, in the order of the key schedule's input. */
struct pqmqtt_agreement {
	uint8_t site[SECRET_BYTES];
	uint8_t ephemeral[SECRET_BYTES];
	uint8_t device[SECRET_BYTES];
	/* Only in a hybrid handshake. */
	uint8_t x25519[SECRET_BYTES];
};

/*
 * Takes a message 2 from its head as far as its tail, and sets the last three secrets. `*at` moves
 * as above. `hash` gets the transcript's, and may be one of the parts.
 */
int pqmqtt_kem_accept(const struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3],
		      uint8_t **at, struct pqmqtt_agreement *secrets, uint8_t hash[HASH_BYTES]);

#endif /* PQMQTT_SRC_HANDSHAKE_KEM_H_ */
