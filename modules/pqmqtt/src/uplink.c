/* SPDX-License-Identifier: Apache-2.0 */

/* Builds the frames that go up. Keeping contact comes first, then reports, then samples. */

#include "core.h"

#include "units.h"

/* Timing reports go when this many wait, which leaves room for the frames in the port's hands. */
#define TIMINGS_BATCH 6U
#define REPORT_US     (10 * US_PER_S)

static int build_message_1(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len)
{
	struct pqmqtt_handshake_random random;

	if (publisher->handshake.pending) {
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_NO_ANSWER});
	}
	WHEN_MEASURING(pqmqtt_measure_handshake_starts(publisher));
	pqmqtt_gather_noise(publisher, buffer);
	pqmqtt_mix_time(publisher, pqmqtt_now(publisher));
	pqmqtt_drbg_generate(&publisher->drbg, &random, sizeof(random));

	int ret = pqmqtt_handshake_start(&publisher->handshake, &random, buffer, len);

	pqc_wipe(&random, sizeof(random));
	publisher->handshake_sent_us = pqmqtt_now(publisher);
	if (PQMQTT_TINY) {
		/* It has left already. */
		*len = 0;
	}
	return ret;
}

static int build_control(struct pqmqtt_publisher *publisher, bool probe, uint8_t *buffer,
			 size_t *len)
{
	uint8_t *inner = buffer + SEALED_HEADER;
	uint8_t *at = inner + FRAME_HEADER;

#if !PQMQTT_TINY
	/* An unconfirmed session may never reach the subscriber, so it carries no report. */
	if (publisher->contact.phase == PHASE_LIVE) {
		at = put_bytes(at, publisher->timings, publisher->timing_count * TIMING_TLV_BYTES);
		publisher->timing_count = 0;
		publisher->report_at = PQMQTT_NEVER;
	}
#endif
	if (probe && publisher->outbox.gap.dropped > 0) {
		at = pqmqtt_put_gap(at, &publisher->outbox.gap);
	}
	if (probe && pqmqtt_contact_is_settled(&publisher->contact)) {
		struct pqmqtt_status status;

		pqmqtt_publisher_status(publisher, &status);

		uint8_t *end =
			pqmqtt_put_health(at, pqmqtt_now(publisher), &status, publisher->platform);

#if !PQMQTT_TINY
		if (pqmqtt_gauge_is_stuck(&publisher->sender.gauge)) {
			end = pqmqtt_add_health(at, end, PQMQTT_HEALTH_TOO_LARGE,
						publisher->frame_len);
		}
#endif
		WHEN_MEASURING(end = pqmqtt_measure_put_health(publisher, at, end));
		at = end;
	}
#if !PQMQTT_TINY
	if (probe && publisher->management != NULL) {
		at = publisher->management->put_status(publisher, at);
	}
#endif
	if (probe) {
		const uint64_t t1 = pqmqtt_now(publisher);

		at = pqmqtt_put_probe(at, t1, publisher->claimed_boot, &publisher->clock);
		publisher->probes[1] = publisher->probes[0];
		publisher->probes[0] = pqmqtt_probe_mark(t1);
		publisher->announced_boot = publisher->claimed_boot;
	}
	*len = (size_t)(at - inner);
	put_header(inner, FRAME_PLAIN, *len - FRAME_HEADER);
	return pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer, len);
}

#if PQMQTT_TINY

static int protect(struct pqmqtt_publisher *publisher, uint8_t *buffer, const uint8_t *inner,
		   bool sign, struct pqmqtt_outgoing *outgoing)
{
	(void)inner, (void)sign;
	return pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer,
				   &outgoing->len);
}

#else

static uint32_t time_queued(const struct pqmqtt_publisher *publisher, struct pqmqtt_sample_id id,
			    uint64_t now)
{
	const struct pqmqtt_status *status = &publisher->status;

	return id.boot == status->boot && status->count - id.count <= RECENT
		       ? elapsed_us(publisher->due_us[id.count % RECENT], now)
		       : PQMQTT_UNKNOWN_US;
}

uint32_t pqmqtt_signing_time(const struct pqmqtt_publisher *publisher)
{
	const uint64_t time = pqmqtt_clock_time(&publisher->clock, pqmqtt_now(publisher));

	return publisher->clock.set ? (uint32_t)(time / US_PER_S) : 0;
}

/* Signs and seals, as asked, the plain frame at `inner`, and times both. */
static int protect(struct pqmqtt_publisher *publisher, uint8_t *buffer, uint8_t *inner, bool sign,
		   struct pqmqtt_outgoing *outgoing)
{
	const uint64_t start = pqmqtt_now(publisher);
	uint64_t signed_at = start;
	int ret = 0;

	if (sign) {
#ifdef PQMQTT_MEASURE
		ret = pqmqtt_measure_sign(publisher, inner, outgoing);
#else
		ret = pqmqtt_signer_sign(&publisher->signer, &publisher->drbg,
					 pqmqtt_signing_time(publisher), inner, &outgoing->len,
					 &outgoing->attempts);
#endif
		signed_at = pqmqtt_now(publisher);
	}
	outgoing->ready_us = signed_at;
	if (ret == 0 && inner != buffer) {
		ret = pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer,
					  &outgoing->len);
		outgoing->ready_us = pqmqtt_now(publisher);
	}
	outgoing->stages = (struct pqmqtt_stages){
		.queue_us = time_queued(publisher,
					(struct pqmqtt_sample_id){outgoing->boot, outgoing->count},
					start),
		.sign_us = elapsed_us(start, signed_at),
		.seal_us = elapsed_us(signed_at, outgoing->ready_us),
	};
	WHEN_MEASURING(pqmqtt_measure_queued(publisher, &outgoing->stages, start));
	return ret;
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

#endif /* PQMQTT_TINY */

static int build_samples(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			 struct pqmqtt_outgoing *outgoing)
{
	const struct pqmqtt_settings *settings = &publisher->provision->settings;
	const uint8_t mode = PQMQTT_TINY ? PQMQTT_MODE_SEALED : settings->mode;
	const bool seal = mode != PQMQTT_MODE_SIGNED && mode != PQMQTT_MODE_PLAIN;
	const bool sign = mode != PQMQTT_MODE_SEALED && mode != PQMQTT_MODE_PLAIN;
	const size_t after =
		(seal ? PQMQTT_TAG_BYTES : 0) +
		(sign ? SIGNED_TRAILER + PQC_MLDSA_SIG_BYTES(publisher->provision->mldsa) : 0);
	uint8_t *inner = seal ? buffer + SEALED_HEADER : buffer;
	uint8_t *samples = inner + FRAME_HEADER;
	struct pqmqtt_batch batch;
	int ret = 0;

	/* A rotation leaves another key in use. This is the last moment that the buffer is free. */
	UNLESS_TINY(ret = pqmqtt_signer_init(&publisher->signer, buffer));
	if (ret != 0) {
		return ret;
	}
	if (mode == PQMQTT_MODE_SIGN_LATER) {
		samples = put_header(samples, TAG_SIGN_LATER, 0);
	}
	ret = pqmqtt_sender_take(&publisher->sender, now, samples,
				 publisher->uplink_size - (size_t)(samples - buffer) - after,
				 &batch);

	pqmqtt_settle(publisher);
	if (ret <= 0) {
		return ret;
	}
	if (batch.resent) {
		pqmqtt_contact_probe_by(&publisher->contact, now);
	}
	*outgoing = (struct pqmqtt_outgoing){.len = (size_t)(samples - inner) + batch.len,
					     .qos = settings->qos,
					     .samples = batch.samples,
					     .boot = batch.first.boot,
					     .count = batch.first.count,
					     .mode = mode};
	put_header(inner, FRAME_PLAIN, outgoing->len - FRAME_HEADER);
	WHEN_MEASURING(pqmqtt_measure_batch(publisher, &batch, samples));
	ret = protect(publisher, buffer, inner, sign && !batch.preview, outgoing);
	UNLESS_TINY(report_size(publisher, &batch, outgoing->len));
	return ret;
}

static int build(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
		 struct pqmqtt_outgoing *outgoing)
{
#if !PQMQTT_TINY
	if (publisher->management != NULL && now >= publisher->contact.handshake_at) {
		const int ret = publisher->management->introduce(publisher, buffer, &outgoing->len);

		if (ret != 0 || outgoing->len != 0) {
			return ret;
		}
	}
#endif

	enum pqmqtt_step step = pqmqtt_contact_step(&publisher->contact, now);

	if (step == STEP_END) {
		pqc_wipe(&publisher->session, sizeof(publisher->session));
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_NO_ANSWER});
		step = pqmqtt_contact_step(&publisher->contact, now);
	}
	if (step == STEP_HANDSHAKE) {
		return build_message_1(publisher, buffer, &outgoing->len);
	}
	if (step == STEP_PROBE) {
		return build_control(publisher, true, buffer, &outgoing->len);
	}
	if (publisher->contact.phase != PHASE_LIVE) {
		return 0;
	}
#if !PQMQTT_TINY
	if (now >= publisher->announce_at) {
		return publisher->management->announce(publisher, buffer, &outgoing->len);
	}
	if (now >= publisher->report_at) {
		return build_control(publisher, false, buffer, &outgoing->len);
	}
#endif
	return build_samples(publisher, now, buffer, outgoing);
}

int pqmqtt_publisher_next(struct pqmqtt_publisher *publisher, uint8_t *buffer,
			  struct pqmqtt_outgoing *outgoing)
{
	const pqmqtt_ticks now = pqmqtt_ticks_now(publisher);

	*outgoing = (struct pqmqtt_outgoing){0};
	if (!publisher->link_up || now < publisher->build_at) {
		return 0;
	}

	int ret = build(publisher, now, buffer, outgoing);

	if (ret != 0) {
		pqc_wipe(buffer, publisher->uplink_size);
		*outgoing = (struct pqmqtt_outgoing){0};
		publisher->build_at = now + TICKS_OF_MS(publisher->provision->settings.timeout_ms);
		return ret;
	}
	if (outgoing->len == 0) {
		return 0;
	}
	publisher->unsent_frames += publisher->unsent_frames < UINT8_MAX;
	return 1;
}

void pqmqtt_publisher_sent(struct pqmqtt_publisher *publisher, struct pqmqtt_outgoing *outgoing,
			   uint64_t sent_us)
{
	publisher->unsent_frames -= publisher->unsent_frames > 0;
	WHEN_MEASURING(pqmqtt_settle(publisher));
	if (outgoing->samples == 0) {
		return;
	}
	pqmqtt_sender_sent(&publisher->sender,
			   (struct pqmqtt_sample_id){outgoing->boot, outgoing->count},
			   TICKS_OF_US(sent_us));
#if !PQMQTT_TINY
	outgoing->stages.send_us = elapsed_us(outgoing->ready_us, sent_us);
	if (publisher->timing_count < TIMINGS_MAX) {
		pqmqtt_put_timing(publisher->timings + publisher->timing_count++ * TIMING_TLV_BYTES,
				  outgoing);
	}
	publisher->report_at = publisher->timing_count >= TIMINGS_BATCH
				       ? 0
				       : LESSER(publisher->report_at, sent_us + REPORT_US);
#endif
}
