/* SPDX-License-Identifier: Apache-2.0 */

#include "session.h"

#include <errno.h>

#define WINDOW_FRAMES 64

static void make_nonce(uint8_t nonce[PQMQTT_NONCE_BYTES], uint64_t counter)
{
	put64(put32(nonce, 0), counter);
}

void pqmqtt_session_put_header(struct pqmqtt_session *session, uint8_t *frame, size_t *len,
			       uint8_t nonce[PQMQTT_NONCE_BYTES])
{
	const uint64_t counter = session->next_counter++;

	*len += SEALED_HEADER + PQMQTT_TAG_BYTES;
	put64(put_bytes(put_header(frame, FRAME_SEALED, *len - FRAME_HEADER), session->id,
			SESSION_BYTES),
	      counter);
	make_nonce(nonce, counter);
}

int pqmqtt_session_seal(struct pqmqtt_session *session, const struct pqmqtt_crypto *crypto,
			uint8_t *frame, size_t *len)
{
	const size_t inner_len = *len;
	uint8_t nonce[PQMQTT_NONCE_BYTES];

	pqmqtt_session_put_header(session, frame, len, nonce);
	return crypto->seal(session->up_key, nonce, frame, SEALED_HEADER, frame + SEALED_HEADER,
			    inner_len);
}

static bool is_fresh(const struct pqmqtt_session *session, uint64_t counter)
{
	uint64_t age = session->highest - counter;

	return counter > session->highest ||
	       (age < WINDOW_FRAMES && (session->window >> age & 1) == 0);
}

static void mark_seen(struct pqmqtt_session *session, uint64_t counter)
{
	if (counter > session->highest) {
		uint64_t step = counter - session->highest;

		session->window = step < WINDOW_FRAMES ? session->window << step : 0;
		session->highest = counter;
	}
	session->window |= UINT64_C(1) << (session->highest - counter);
}

int pqmqtt_session_open(struct pqmqtt_session *session, const struct pqmqtt_crypto *crypto,
			uint8_t *frame, size_t len, struct pqmqtt_frame *inner)
{
	const uint64_t counter = get64(frame + FRAME_HEADER + SESSION_BYTES);
	const size_t inner_len = len - SEALED_HEADER - PQMQTT_TAG_BYTES;
	uint8_t nonce[PQMQTT_NONCE_BYTES];

	if (memcmp(frame + FRAME_HEADER, session->id, SESSION_BYTES) != 0) {
		return -ENOTCONN;
	}
	if (!is_fresh(session, counter)) {
		return -EALREADY;
	}
	make_nonce(nonce, counter);

	int ret = crypto->open(session->down_key, nonce, frame, SEALED_HEADER,
			       frame + SEALED_HEADER, inner_len);

	if (ret != 0) {
		return ret;
	}
	mark_seen(session, counter);
	ret = pqmqtt_frame_parse(inner, frame + SEALED_HEADER, inner_len);
	return ret == 0 && inner->type > FRAME_SIGNED ? -EBADMSG : ret;
}
