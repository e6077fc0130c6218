/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The outbox, from its tail, is a few flights and then the unsent samples. Only the oldest flight
 * can land, so the tail is all that flash has to remember, and RAM holds nothing for each sample.
 *
 * A queue is due once enough samples wait, or the oldest is old enough, and stays due until it is
 * empty. Each batch takes all that fits, so a backlog goes out under few signatures.
 */

#include "sender.h"

#include <errno.h>

#define DOUBLINGS_MAX 4

/* An 8-bit node signs nothing, and all its frames are smaller than its message 1. */
#define HAS_PREVIEWS (!PQMQTT_TINY)
#define HAS_GAUGE    (!PQMQTT_TINY)

static bool signs_later(const struct pqmqtt_sender *sender)
{
	return HAS_PREVIEWS && sender->settings->mode == PQMQTT_MODE_SIGN_LATER;
}

static bool suspects_size(const struct pqmqtt_sender *sender)
{
	return HAS_GAUGE && sender->flight_count > 0 && pqmqtt_gauge_suspects(&sender->gauge);
}

static pqmqtt_offset waiting(const struct pqmqtt_sender *sender, const struct pqmqtt_queue *queue)
{
	return pqmqtt_outbox_after(sender->outbox, queue->cursor);
}

static void skip_to(const struct pqmqtt_sender *sender, struct pqmqtt_queue *queue,
		    struct pqmqtt_cursor cursor)
{
	if (queue->cursor.place < cursor.place) {
		queue->cursor = cursor;
	}
	if (waiting(sender, queue) == 0) {
		queue->send_at = NEVER;
	}
}

static void skip_previews_to(struct pqmqtt_sender *sender, struct pqmqtt_cursor cursor)
{
	if (HAS_PREVIEWS) {
		skip_to(sender, &sender->previews, cursor);
	}
}

static void remove_oldest(struct pqmqtt_sender *sender)
{
	sender->flight_count--;
	memmove(sender->flights, sender->flights + 1,
		sender->flight_count * sizeof(sender->flights[0]));
}

/* Lets go of whatever the outbox no longer holds. */
static void follow_tail(struct pqmqtt_sender *sender)
{
	const struct pqmqtt_cursor tail = sender->outbox->tail;

	while (sender->flight_count > 0 && sender->flights[0].end.place <= tail.place) {
		remove_oldest(sender);
	}
	skip_to(sender, &sender->unsent, tail);
	skip_previews_to(sender, sender->unsent.cursor);
}

void pqmqtt_sender_init(struct pqmqtt_sender *sender, const struct pqmqtt_settings *settings,
			struct pqmqtt_outbox *outbox)
{
	*sender = (struct pqmqtt_sender){.settings = settings,
					 .outbox = outbox,
					 .unsent = {outbox->tail, 0},
					 .previews = {outbox->end, 0}};
	follow_tail(sender);
}

static void schedule(const struct pqmqtt_sender *sender, struct pqmqtt_queue *queue,
		     pqmqtt_ticks due, uint16_t count, uint32_t age_ms)
{
	if (waiting(sender, queue) >= count) {
		queue->send_at = 0;
	} else if (waiting(sender, queue) > 0) {
		queue->send_at = LESSER(queue->send_at, due + TICKS_OF_MS(age_ms));
	}
}

void pqmqtt_sender_appended(struct pqmqtt_sender *sender, pqmqtt_ticks due)
{
	const struct pqmqtt_settings *settings = sender->settings;

	follow_tail(sender);
	if (signs_later(sender)) {
		schedule(sender, &sender->unsent, due, settings->sign_later_count,
			 settings->sign_later_age_ms);
		schedule(sender, &sender->previews, due, settings->batch_count,
			 settings->batch_age_ms);
	} else {
		schedule(sender, &sender->unsent, due, settings->batch_count,
			 settings->batch_age_ms);
	}
	/* A backlog is signed at once, so a preview of it would only take the link's time. */
	if (!signs_later(sender) ||
	    waiting(sender, &sender->previews) > settings->sign_later_count) {
		skip_previews_to(sender, sender->outbox->end);
	}
}

void pqmqtt_sender_flush(struct pqmqtt_sender *sender)
{
	sender->unsent.send_at = 0;
	follow_tail(sender);
}

static bool is_covered(const struct pqmqtt_flight *flight)
{
	return flight->covered == flight->samples;
}

void pqmqtt_sender_restart(struct pqmqtt_sender *sender)
{
	for (uint8_t i = 0; i < sender->flight_count; i++) {
		sender->flights[i].resends = 0;
		sender->flights[i].resend_at = 0;
	}
}

void pqmqtt_sender_link_up(struct pqmqtt_sender *sender, pqmqtt_ticks now)
{
	struct pqmqtt_flight *oldest = &sender->flights[0];

	sender->gauge.heard = true;
	if (suspects_size(sender)) {
		/* Probes, health and commands get a time-out's use of the link first. */
		oldest->resend_at =
			GREATER(oldest->resend_at, now + TICKS_OF_MS(sender->settings->timeout_ms));
	} else {
		pqmqtt_sender_restart(sender);
	}
}

static bool has_free_flight(const struct pqmqtt_sender *sender)
{
	return sender->flight_count < PQMQTT_FLIGHTS && !suspects_size(sender);
}

pqmqtt_ticks pqmqtt_sender_deadline(const struct pqmqtt_sender *sender)
{
	pqmqtt_ticks deadline = HAS_PREVIEWS ? sender->previews.send_at : NEVER;

	if (has_free_flight(sender)) {
		deadline = LESSER(deadline, sender->unsent.send_at);
	}
	for (uint8_t i = 0; i < sender->flight_count; i++) {
		if (!is_covered(&sender->flights[i])) {
			deadline = LESSER(deadline, sender->flights[i].resend_at);
		}
	}
	return deadline;
}

/* Reads a batch from `*cursor` to at most `limit`, and moves the cursor past it. */
static int gather(const struct pqmqtt_sender *sender, struct pqmqtt_cursor *cursor,
		  pqmqtt_place limit, uint8_t *out, size_t size, struct pqmqtt_batch *batch)
{
	const size_t most =
		HAS_GAUGE && sender->gauge.limit != 0 ? LESSER(size, sender->gauge.limit) : size;

	*batch = (struct pqmqtt_batch){0};
	while (cursor->place < limit && batch->samples < sender->settings->batch_max) {
		struct pqmqtt_cursor after = *cursor;
		struct pqmqtt_sample_id id;
		const size_t room = size - batch->len;
		const int len =
			pqmqtt_outbox_read(sender->outbox, &after, &id, out + batch->len, room);

		if (len < 0) {
			return len;
		}
		if (len > 0 && batch->samples > 0 &&
		    (batch->len + (size_t)len > most || id.boot != batch->first.boot ||
		     id.count != batch->first.count + batch->samples)) {
			break;
		}
		/* Submit stores no sample that is too large for a frame of its own. */
		if (len > 0 && (size_t)len <= room) {
			batch->first = batch->samples == 0 ? id : batch->first;
			batch->samples++;
			batch->len += (size_t)len;
		}
		*cursor = after;
	}
	return 0;
}

static pqmqtt_ticks patience(const struct pqmqtt_sender *sender, const struct pqmqtt_flight *flight)
{
	return TICKS_OF_MS(sender->settings->timeout_ms) << flight->resends;
}

/* Judges the oldest flight as it is about to leave. Returns whether batches have shrunk. */
static inline bool gauge_oldest(struct pqmqtt_sender *sender)
{
	const bool heard = sender->gauge.heard;
	size_t largest = 0;

	pqmqtt_gauge_leaves(&sender->gauge, sender->flight_count > 0,
			    sender->flights[0].resends > 0);
	/* A later flight that closes the connection takes the oldest's receipt with it. */
	for (uint8_t i = 0; i < sender->flight_count; i++) {
		const struct pqmqtt_flight *flight = &sender->flights[i];

		if (flight->samples > 1 && !is_covered(flight)) {
			largest = GREATER(largest, flight->len);
		}
	}
	if (!heard || !suspects_size(sender) || largest == 0) {
		return false;
	}
	pqmqtt_gauge_shrink(&sender->gauge, largest);
	return true;
}

/* Fills flight `index`, which is either due again or the first free one. */
static int launch(struct pqmqtt_sender *sender, uint8_t index, pqmqtt_ticks now, uint8_t *out,
		  size_t size, struct pqmqtt_batch *batch)
{
	struct pqmqtt_flight *flight = &sender->flights[index];
	const bool again = index < sender->flight_count;
	struct pqmqtt_cursor cursor = index > 0 ? flight[-1].end : sender->outbox->tail;
	const bool was_stuck = HAS_GAUGE && pqmqtt_gauge_is_stuck(&sender->gauge);
	const bool shrunk = HAS_GAUGE && index == 0 && gauge_oldest(sender);
	int ret = gather(sender, &cursor, (again ? flight->end : sender->outbox->end).place, out,
			 size, batch);

	if (ret != 0) {
		return ret;
	}
	/* A new flight is the last one. So is an old one that now ends elsewhere, or goes alone. */
	if (!again || cursor.place != flight->end.place || suspects_size(sender)) {
		sender->flight_count = index + 1;
		sender->unsent = (struct pqmqtt_queue){cursor, 0};
	}
	batch->resent = again && flight->resend_at != 0;
	*flight = (struct pqmqtt_flight){
		.end = cursor,
		.first = batch->first,
		.samples = batch->samples,
		.resends =
			batch->resent && !shrunk ? LESSER(flight->resends + 1, DOUBLINGS_MAX) : 0,
	};
	if (HAS_GAUGE) {
		flight->len = (uint16_t)batch->len;
		batch->shrunk = shrunk;
		batch->stuck = !was_stuck && pqmqtt_gauge_is_stuck(&sender->gauge);
	}
	flight->resend_at = now + patience(sender, flight);
	return 0;
}

int pqmqtt_sender_take(struct pqmqtt_sender *sender, pqmqtt_ticks now, uint8_t *out, size_t size,
		       struct pqmqtt_batch *batch)
{
	uint8_t index = 0;
	int ret = 0;

	*batch = (struct pqmqtt_batch){0};
	follow_tail(sender);
	while (index < sender->flight_count &&
	       (is_covered(&sender->flights[index]) || now < sender->flights[index].resend_at)) {
		index++;
	}
	if (HAS_PREVIEWS && now >= sender->previews.send_at) {
		ret = gather(sender, &sender->previews.cursor, sender->outbox->end.place, out, size,
			     batch);
		batch->preview = true;
	} else if (index < sender->flight_count ||
		   (has_free_flight(sender) && now >= sender->unsent.send_at)) {
		ret = launch(sender, index, now, out, size, batch);
	}
	/* Samples that damage has taken leave an empty flight, which lands like any other. */
	skip_to(sender, &sender->unsent, sender->unsent.cursor);
	skip_previews_to(sender, sender->unsent.cursor);
	return ret != 0 ? ret : batch->samples > 0;
}

void pqmqtt_sender_sent(struct pqmqtt_sender *sender, struct pqmqtt_sample_id first,
			pqmqtt_ticks now)
{
	for (uint8_t i = 0; i < sender->flight_count; i++) {
		struct pqmqtt_flight *flight = &sender->flights[i];

		if (flight->first.boot == first.boot && flight->first.count == first.count &&
		    flight->resend_at != 0) {
			flight->resend_at = now + patience(sender, flight);
		}
	}
}

void pqmqtt_sender_receipt(struct pqmqtt_sender *sender, uint32_t boot, uint32_t first,
			   uint32_t last)
{
	for (uint8_t i = 0; i < sender->flight_count; i++) {
		struct pqmqtt_flight *flight = &sender->flights[i];
		const uint32_t owed = flight->first.count + flight->covered;

		if (!is_covered(flight) && flight->first.boot == boot && first <= owed &&
		    owed <= last) {
			flight->covered =
				(uint16_t)LESSER(last - flight->first.count, flight->samples - 1U) +
				1;
		}
	}
}

bool pqmqtt_sender_land(struct pqmqtt_sender *sender, struct pqmqtt_batch *batch)
{
	const struct pqmqtt_flight *oldest = &sender->flights[0];

	if (sender->flight_count == 0 || !is_covered(oldest)) {
		return false;
	}
	*batch = (struct pqmqtt_batch){.first = oldest->first, .samples = oldest->samples};
	if (HAS_GAUGE) {
		pqmqtt_gauge_landed(&sender->gauge, oldest->len);
	}
	pqmqtt_outbox_release(sender->outbox, oldest->end);
	remove_oldest(sender);
	return true;
}
