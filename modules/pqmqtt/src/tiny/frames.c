/* SPDX-License-Identifier: Apache-2.0 */

/* An 8-bit node only seals its frames, and takes those that come down from the port in parts. */

#include <errno.h>

#include "../variant.h"

int pqmqtt_variant_protect(struct pqmqtt_publisher *publisher, uint8_t *buffer, uint8_t *inner,
			   bool sign, const struct pqmqtt_batch *batch,
			   struct pqmqtt_outgoing *outgoing)
{
	(void)inner, (void)sign, (void)batch;
	return pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer,
				   &outgoing->len);
}

int pqmqtt_variant_fetch(const struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len)
{
	const struct pqmqtt_platform *platform = publisher->platform;

	if (len < FRAME_HEADER ||
	    platform->receive_part(platform->context, frame, FRAME_HEADER) != 0) {
		return -EBADMSG;
	}
	if (frame[0] == FRAME_MESSAGE_2) {
		return get16(frame + 1) == len - FRAME_HEADER ? 1 : -EBADMSG;
	}
	if (len > publisher->uplink_size ||
	    platform->receive_part(platform->context, frame + FRAME_HEADER, len - FRAME_HEADER) !=
		    0) {
		return -EMSGSIZE;
	}
	return 0;
}

/* It has no reports, no signing key and no management, so the rest do nothing. */

bool pqmqtt_variant_has_reports(const struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return false;
}

void pqmqtt_variant_flush(struct pqmqtt_publisher *publisher)
{
	(void)publisher;
}

pqmqtt_ticks pqmqtt_variant_frame_at(const struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return NEVER;
}

uint8_t *pqmqtt_variant_put_reports(struct pqmqtt_publisher *publisher, uint8_t *out)
{
	(void)publisher;
	return out;
}

uint8_t *pqmqtt_variant_put_status(struct pqmqtt_publisher *publisher, uint8_t *health,
				   uint8_t *end)
{
	(void)publisher, (void)health;
	return end;
}

int pqmqtt_variant_introduce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			     size_t *len)
{
	(void)publisher, (void)now, (void)buffer, (void)len;
	return 0;
}

int pqmqtt_variant_announce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			    size_t *len)
{
	(void)publisher, (void)now, (void)buffer, (void)len;
	return 0;
}

int pqmqtt_variant_prepare(struct pqmqtt_publisher *publisher, uint8_t *buffer)
{
	(void)publisher, (void)buffer;
	return 0;
}

void pqmqtt_variant_sent(struct pqmqtt_publisher *publisher, struct pqmqtt_outgoing *outgoing,
			 uint64_t sent_us)
{
	(void)publisher, (void)outgoing, (void)sent_us;
}

void pqmqtt_variant_welcome(struct pqmqtt_publisher *publisher, uint32_t command_counter)
{
	(void)publisher, (void)command_counter;
}

void pqmqtt_variant_reply(struct pqmqtt_publisher *publisher, uint64_t t1)
{
	(void)publisher, (void)t1;
}

const struct pqmqtt_management *pqmqtt_variant_management(const struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return NULL;
}
