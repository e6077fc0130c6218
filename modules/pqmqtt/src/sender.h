/* SPDX-License-Identifier: Apache-2.0 */

/* Which samples go next, and which a receipt frees. sender.c has the rules. */

#ifndef PQMQTT_SRC_SENDER_H_
#define PQMQTT_SRC_SENDER_H_

#include <pqmqtt/publisher.h>

#include "gauge.h"
#include "outbox.h"
#include "units.h"

/* Samples of one boot, with consecutive counts. */
struct pqmqtt_batch {
	struct pqmqtt_sample_id first;
	uint16_t samples;
	/* The bytes of their TLVs. */
	size_t len;
	/* The unsigned first copy of sign-later, which gets no receipt. */
	bool preview;
	/* Its last receipt never came. */
	bool resent;
	/* Batches have just been made smaller. */
	bool shrunk;
	/* It is a single sample, and has just been found not to pass. */
	bool stuck;
};

/* A batch that has been sent. It starts where the one before it ends, or at the outbox's tail. */
struct pqmqtt_flight {
	struct pqmqtt_cursor end;
	struct pqmqtt_sample_id first;
	uint16_t samples;
	/* How many, from the first on, have a receipt. */
	uint16_t covered;
	uint16_t len;
	uint8_t resends;
	pqmqtt_ticks resend_at;
};

/* Samples after `cursor` wait, until `send_at`. */
struct pqmqtt_queue {
	struct pqmqtt_cursor cursor;
	pqmqtt_ticks send_at;
};

struct pqmqtt_sender {
	const struct pqmqtt_settings *settings;
	struct pqmqtt_outbox *outbox;
	struct pqmqtt_queue unsent;
	struct pqmqtt_queue previews;
	struct pqmqtt_flight flights[PQMQTT_FLIGHTS];
	uint8_t flight_count;
	struct pqmqtt_gauge gauge;
};

void pqmqtt_sender_init(struct pqmqtt_sender *sender, const struct pqmqtt_settings *settings,
			struct pqmqtt_outbox *outbox);

/* Call it after each append to the outbox, failed or not. */
void pqmqtt_sender_appended(struct pqmqtt_sender *sender, pqmqtt_ticks due);

void pqmqtt_sender_flush(struct pqmqtt_sender *sender);

/* Makes every flight due again, after a new session. */
void pqmqtt_sender_restart(struct pqmqtt_sender *sender);

/* Likewise after a new link, unless the oldest flight may be what closed the last. */
void pqmqtt_sender_link_up(struct pqmqtt_sender *sender, pqmqtt_ticks now);

pqmqtt_ticks pqmqtt_sender_deadline(const struct pqmqtt_sender *sender);

/* Copies the next batch's TLVs to `out`. Returns 1, 0 if none is due, or -EIO. */
int pqmqtt_sender_take(struct pqmqtt_sender *sender, pqmqtt_ticks now, uint8_t *out, size_t size,
		       struct pqmqtt_batch *batch);

/* Starts the wait for a batch's receipt anew, from when it left. */
void pqmqtt_sender_sent(struct pqmqtt_sender *sender, struct pqmqtt_sample_id first,
			pqmqtt_ticks now);

/* Takes one entry of a receipt. */
void pqmqtt_sender_receipt(struct pqmqtt_sender *sender, uint32_t boot, uint32_t first,
			   uint32_t last);

/* Frees the oldest flight if receipts cover it, and says what it held. False: they do not. */
bool pqmqtt_sender_land(struct pqmqtt_sender *sender, struct pqmqtt_batch *batch);

#endif /* PQMQTT_SRC_SENDER_H_ */
