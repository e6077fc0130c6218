/* SPDX-License-Identifier: Apache-2.0 */

/* Seals and opens frames under one session's keys. */

#ifndef PQMQTT_SRC_SESSION_H_
#define PQMQTT_SRC_SESSION_H_

#include "frame.h"

struct pqmqtt_session {
	/* These four are in the order of the key schedule. */
	uint8_t up_key[PQMQTT_KEY_BYTES];
	uint8_t down_key[PQMQTT_KEY_BYTES];
	uint8_t id[SESSION_BYTES];
	uint8_t exported[PQMQTT_KEY_BYTES];
	uint64_t next_counter;
	/* Bit n of the window: the counter `highest - n` has been accepted. */
	uint64_t highest;
	uint64_t window;
};

/*
 * Seals the frame of `*len` bytes at `frame + SEALED_HEADER` in place, and sets `*len` to the whole
 * length. The counter is spent even if it fails.
 */
int pqmqtt_session_seal(struct pqmqtt_session *session, const struct pqmqtt_crypto *crypto,
			uint8_t *frame, size_t *len);

/* All of that but the encryption, for which it gives the nonce. */
void pqmqtt_session_put_header(struct pqmqtt_session *session, uint8_t *frame, size_t *len,
			       uint8_t nonce[PQMQTT_NONCE_BYTES]);

/*
 * Opens in place a sealed frame that pqmqtt_frame_parse() accepted.
 * -ENOTCONN: another session's. -EALREADY: replayed. -EBADMSG: forged, or malformed inside.
 */
int pqmqtt_session_open(struct pqmqtt_session *session, const struct pqmqtt_crypto *crypto,
			uint8_t *frame, size_t len, struct pqmqtt_frame *inner);

#endif /* PQMQTT_SRC_SESSION_H_ */
