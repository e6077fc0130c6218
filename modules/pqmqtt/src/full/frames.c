/* SPDX-License-Identifier: Apache-2.0 */

/* What signing, timing reports and management add to frames. */

#include "../variant.h"

/* Timing reports go when this many wait, which leaves room for the frames in the port's hands. */
#define TIMINGS_BATCH 6U
#define REPORT_US     (10 * US_PER_S)

bool pqmqtt_variant_has_reports(const struct pqmqtt_publisher *publisher)
{
	return publisher->timing_count > 0;
}

void pqmqtt_variant_flush(struct pqmqtt_publisher *publisher)
{
	if (pqmqtt_variant_has_reports(publisher)) {
		publisher->report_at = 0;
	}
}

pqmqtt_ticks pqmqtt_variant_frame_at(const struct pqmqtt_publisher *publisher)
{
	return LESSER(publisher->report_at, LESSER(publisher->announce_at, publisher->pull_at));
}

uint8_t *pqmqtt_variant_put_reports(struct pqmqtt_publisher *publisher, uint8_t *out)
{
	/* An unconfirmed session may never reach the subscriber, so it carries no report. */
	if (publisher->contact.phase == PHASE_LIVE) {
		out = put_bytes(out, publisher->timings,
				publisher->timing_count * TIMING_TLV_BYTES);
		publisher->timing_count = 0;
		publisher->report_at = PQMQTT_NEVER;
	}
	return out;
}

uint8_t *pqmqtt_variant_put_status(struct pqmqtt_publisher *publisher, uint8_t *health,
				   uint8_t *end)
{
	if (health != end && pqmqtt_gauge_is_stuck(&publisher->sender.gauge)) {
		end = pqmqtt_add_health(health, end, PQMQTT_HEALTH_TOO_LARGE, publisher->frame_len);
	}
	if (measuring != NULL && health != end) {
		end = measuring->extend_health(publisher, health, end);
	}
	return publisher->management != NULL ? publisher->management->put_status(publisher, end)
					     : end;
}

int pqmqtt_variant_introduce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			     size_t *len)
{
	return publisher->management != NULL && now >= publisher->contact.handshake_at
		       ? publisher->management->introduce(publisher, buffer, len)
		       : 0;
}

int pqmqtt_variant_announce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			    size_t *len)
{
	if (now >= publisher->announce_at) {
		return publisher->management->announce(publisher, buffer, len);
	}
	return now >= publisher->pull_at ? publisher->management->pull(publisher, buffer, len) : 0;
}

/* A rotation leaves another key in use. */
int pqmqtt_variant_prepare(struct pqmqtt_publisher *publisher, uint8_t *buffer)
{
	return pqmqtt_signer_init(&publisher->signer, buffer);
}

static uint32_t time_queued(const struct pqmqtt_publisher *publisher, struct pqmqtt_sample_id id,
			    uint64_t now)
{
	const struct pqmqtt_status *status = &publisher->status;

	return id.boot == status->boot && status->count - id.count <= RECENT
		       ? elapsed_us(publisher->due_us[id.count % RECENT], now)
		       : PQMQTT_UNKNOWN_US;
}

static int sign_frame(struct pqmqtt_publisher *publisher, uint8_t *frame,
		      struct pqmqtt_outgoing *outgoing)
{
	const uint32_t time = pqmqtt_signing_time(publisher);

	if (measuring != NULL) {
		return measuring->sign(publisher, time, frame, outgoing);
	}
	return pqmqtt_signer_sign(&publisher->signer, &publisher->drbg, time, frame, &outgoing->len,
				  &outgoing->attempts);
}

/* A frame is ready as soon as the port may begin to send it. */
static int seal_frame(struct pqmqtt_publisher *publisher, uint8_t *frame,
		      struct pqmqtt_outgoing *outgoing)
{
	const struct pqmqtt_platform *platform = publisher->platform;
	const size_t inner_len = outgoing->len;
	uint8_t nonce[PQMQTT_NONCE_BYTES];

	if (platform->sealed == NULL || platform->seal_in_parts == NULL) {
		const int ret = pqmqtt_session_seal(&publisher->session, platform->crypto, frame,
						    &outgoing->len);

		outgoing->ready_us = pqmqtt_now(publisher);
		return ret;
	}
	pqmqtt_session_put_header(&publisher->session, frame, &outgoing->len, nonce);
	outgoing->ready_us = pqmqtt_now(publisher);
	platform->sealed(platform->context, frame + SEALED_HEADER);
	return platform->seal_in_parts(publisher->session.up_key, nonce, frame, SEALED_HEADER,
				       frame + SEALED_HEADER, inner_len, platform->sealed,
				       platform->context);
}

static void add_statements(const struct pqmqtt_publisher *publisher, const uint8_t *buffer,
			   uint8_t *frame, struct pqmqtt_sample_id first, size_t *len)
{
	const size_t after = SIGNED_TRAILER + PQC_MLDSA_SIG_BYTES(publisher->provision->mldsa) +
			     (frame == buffer ? 0 : PQMQTT_TAG_BYTES);
	const uint8_t *end = pqmqtt_put_statements(
		frame + *len, buffer + publisher->uplink_size - after, &publisher->losses,
		&publisher->outbox, first, publisher->sender.unsent.cursor.place);

	*len = (size_t)(end - frame);
	put_header(frame, FRAME_PLAIN, *len - FRAME_HEADER);
}

static void report_size(struct pqmqtt_publisher *publisher, const struct pqmqtt_batch *batch,
			size_t frame_len)
{
	if (!batch->preview) {
		publisher->frame_len = (uint16_t)frame_len;
	}
	if (batch->shrunk || batch->stuck) {
		pqmqtt_emit(publisher,
			    (struct pqmqtt_event){batch->shrunk ? PQMQTT_EVENT_FRAMES_SHRUNK
								: PQMQTT_EVENT_TOO_LARGE,
						  batch->first.boot, batch->first.count,
						  batch->samples});
	}
}

int pqmqtt_variant_protect(struct pqmqtt_publisher *publisher, uint8_t *buffer, uint8_t *inner,
			   bool sign, const struct pqmqtt_batch *batch,
			   struct pqmqtt_outgoing *outgoing)
{
	const uint64_t start = pqmqtt_now(publisher);
	uint64_t signed_at = start;
	int ret = 0;

	if (sign) {
		add_statements(publisher, buffer, inner, batch->first, &outgoing->len);
		ret = sign_frame(publisher, inner, outgoing);
		signed_at = pqmqtt_now(publisher);
	}
	outgoing->ready_us = signed_at;
	if (ret == 0 && inner != buffer) {
		ret = seal_frame(publisher, buffer, outgoing);
	}
	outgoing->stages = (struct pqmqtt_stages){
		.queue_us = time_queued(publisher, batch->first, start),
		.sign_us = elapsed_us(start, signed_at),
		.seal_us = elapsed_us(signed_at, outgoing->ready_us),
	};
	if (measuring != NULL) {
		measuring->queued(publisher, &outgoing->stages, start);
	}
	report_size(publisher, batch, outgoing->len);
	return ret;
}

void pqmqtt_variant_sent(struct pqmqtt_publisher *publisher, struct pqmqtt_outgoing *outgoing,
			 uint64_t sent_us)
{
	outgoing->stages.send_us = elapsed_us(outgoing->ready_us, sent_us);
	if (publisher->timing_count < TIMINGS_MAX) {
		pqmqtt_put_timing(publisher->timings + publisher->timing_count++ * TIMING_TLV_BYTES,
				  outgoing);
	}
	publisher->report_at = publisher->timing_count >= TIMINGS_BATCH
				       ? 0
				       : LESSER(publisher->report_at, sent_us + REPORT_US);
}

/* The port has read all of it. */
int pqmqtt_variant_fetch(const struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len)
{
	(void)publisher, (void)frame, (void)len;
	return 0;
}

void pqmqtt_variant_welcome(struct pqmqtt_publisher *publisher, uint32_t command_counter)
{
	publisher->finished_commands = command_counter;
	if (command_counter > SITE_NUMBER_MAX) {
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_COMMANDS_USED_UP,
							     .count = command_counter});
	}
}

void pqmqtt_variant_reply(struct pqmqtt_publisher *publisher, uint64_t t1)
{
	publisher->sender.gauge.heard = true;
	if (publisher->management != NULL) {
		publisher->management->take_reply(publisher, t1);
	}
}

const struct pqmqtt_management *pqmqtt_variant_management(const struct pqmqtt_publisher *publisher)
{
	return publisher->management;
}
