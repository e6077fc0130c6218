/* SPDX-License-Identifier: Apache-2.0 */

/* Builds the frames that go up. Keeping contact comes first, then reports, then samples. */

#include "variant.h"

#include "units.h"

/* Not inlined, so that its randomness and a signature share the stack. */
static __attribute__((noinline)) int build_message_1(struct pqmqtt_publisher *publisher,
						     uint8_t *buffer, size_t *len)
{
	struct pqmqtt_handshake_random random;

	if (publisher->handshake.pending) {
		pqmqtt_tell(publisher, PQMQTT_EVENT_NO_ANSWER);
	}
	if (measuring != NULL) {
		measuring->handshake_starts(publisher);
	}
	pqmqtt_gather_noise(publisher, buffer);
	pqmqtt_mix_time(publisher, pqmqtt_now(publisher));
	pqmqtt_drbg_generate(&publisher->drbg, &random, sizeof(random));

	int ret = pqmqtt_handshake_start(&publisher->handshake, &random, buffer, len);

	pqc_wipe(&random, sizeof(random));
	publisher->handshake_sent_us = pqmqtt_now(publisher);
	return ret;
}

/* Writes a probe, after the TLVs that travel with it. */
static uint8_t *put_probe(struct pqmqtt_publisher *publisher, uint8_t *at)
{
	if (publisher->outbox.gap.dropped > 0) {
		at = pqmqtt_put_gap(at, &publisher->outbox.gap);
	}

	uint8_t *health = at;

	if (pqmqtt_contact_is_settled(&publisher->contact)) {
		struct pqmqtt_status status;

		pqmqtt_publisher_status(publisher, &status);
		at = pqmqtt_put_health(at, pqmqtt_now(publisher), &status, publisher->platform);
	}
	at = pqmqtt_variant_put_status(publisher, health, at);

	const uint64_t t1 = pqmqtt_now(publisher);

	publisher->probes[1] = publisher->probes[0];
	publisher->probes[0] = pqmqtt_probe_mark(t1);
	publisher->announced_boot = publisher->claimed_boot;
	return pqmqtt_put_probe(at, t1, publisher->claimed_boot, &publisher->clock);
}

static int build_control(struct pqmqtt_publisher *publisher, bool probe, uint8_t *buffer,
			 size_t *len)
{
	uint8_t *inner = buffer + SEALED_HEADER;
	uint8_t *at = pqmqtt_variant_put_reports(publisher, inner + FRAME_HEADER);

	if (probe) {
		at = put_probe(publisher, at);
	}
	*len = (size_t)(at - inner);
	put_header(inner, FRAME_PLAIN, *len - FRAME_HEADER);
	return pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer, len);
}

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
	int ret = pqmqtt_variant_prepare(publisher, buffer);

	if (ret != 0) {
		return ret;
	}
	if (mode == PQMQTT_MODE_SIGN_LATER) {
		samples = put_header(samples, TAG_SIGN_LATER, 0);
	}

	size_t room = publisher->uplink_size - (size_t)(samples - buffer) - after;

	/* In the least buffer the largest sample comes first, and statements take what is left. */
	if (sign && room >= TLV_HEADER + SAMPLE_HEADER + PQMQTT_READINGS_MAX + STATEMENTS_BYTES) {
		room -= STATEMENTS_BYTES;
	}
	ret = pqmqtt_sender_take(&publisher->sender, now, samples, room, &batch);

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
	if (measuring != NULL) {
		measuring->take_batch(publisher, &batch, samples);
	}
	return pqmqtt_variant_protect(publisher, buffer, inner, sign && !batch.preview, &batch,
				      outgoing);
}

static int build(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
		 struct pqmqtt_outgoing *outgoing)
{
	int ret = pqmqtt_variant_introduce(publisher, now, buffer, &outgoing->len);

	if (ret != 0 || outgoing->len != 0) {
		return ret;
	}

	enum pqmqtt_step step = pqmqtt_contact_step(&publisher->contact, now);

	if (step == STEP_END) {
		pqc_wipe(&publisher->session, sizeof(publisher->session));
		pqmqtt_tell(publisher, PQMQTT_EVENT_NO_ANSWER);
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
	if (now < pqmqtt_variant_frame_at(publisher)) {
		return build_samples(publisher, now, buffer, outgoing);
	}
	ret = pqmqtt_variant_announce(publisher, now, buffer, &outgoing->len);
	if (ret != 0 || outgoing->len != 0) {
		return ret;
	}
	return build_control(publisher, false, buffer, &outgoing->len);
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
	if (measuring != NULL) {
		pqmqtt_settle(publisher);
	}
	if (outgoing->samples == 0) {
		return;
	}
	pqmqtt_sender_sent(&publisher->sender,
			   (struct pqmqtt_sample_id){outgoing->boot, outgoing->count},
			   TICKS_OF_US(sent_us));
	pqmqtt_variant_sent(publisher, outgoing, sent_us);
}
