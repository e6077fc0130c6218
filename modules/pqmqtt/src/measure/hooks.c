/* SPDX-License-Identifier: Apache-2.0 */

#include "../core.h"
#include "../units.h"
#include "plan.h"

#define HEALTH_BUILD     0x40
#define HEALTH_BAUD      0x41
#define HEALTH_PAYLOAD   0x42
#define HEALTH_HANDSHAKE 0x43
#define HEALTH_ENDED     0x44

static void clear_plan(struct pqmqtt_measure *measure)
{
	pqc_wipe(measure->ecdsa_key, sizeof(measure->ecdsa_key));
	measure->running = 0;
	measure->flags = 0;
}

static void take_command(struct pqmqtt_publisher *publisher, struct pqmqtt_span command)
{
	struct pqmqtt_measure *measure = &publisher->measure;
	struct pqmqtt_plan plan;

	if (pqmqtt_plan_parse(&plan, command.data, command.len, 0) != 0) {
		return;
	}
	clear_plan(measure);
	memcpy(measure->ecdsa_key, command.data + PLAN_BYTES, command.len - PLAN_BYTES);
	measure->running = plan.tag;
	measure->left = plan.samples;
	measure->flags = plan.flags;
	if ((plan.flags & PLAN_HANDSHAKE) != 0) {
		pqmqtt_contact_renew(&publisher->contact);
	}
}

static void submitted(struct pqmqtt_publisher *publisher)
{
	publisher->measure.left -= publisher->measure.left > 0;
}

static void progress(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_measure *measure = &publisher->measure;

	if (measure->running != 0 && measure->left == 0 && publisher->unsent_frames == 0 &&
	    (measure->flags & PLAN_HANDSHAKE) == 0 &&
	    pqmqtt_outbox_after(&publisher->outbox, publisher->outbox.tail) == 0) {
		measure->ended = measure->running;
		measure->end_untold = true;
		clear_plan(measure);
	}
	if (measure->end_untold) {
		pqmqtt_contact_probe_by(&publisher->contact, 0);
	}
}

static void handshake_starts(struct pqmqtt_publisher *publisher)
{
	publisher->measure.handshake_started_us = pqmqtt_now(publisher);
}

static void handshake_ends(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_measure *measure = &publisher->measure;

	measure->handshake_us = elapsed_us(measure->handshake_started_us, pqmqtt_now(publisher));
	measure->flags &= (uint8_t)~PLAN_HANDSHAKE;
}

static uint8_t *extend_health(struct pqmqtt_publisher *publisher, uint8_t *start, uint8_t *end)
{
	const struct pqmqtt_measure_build build = pqmqtt_measure_build();
	struct pqmqtt_measure *measure = &publisher->measure;

	end = put16(put8(end, HEALTH_BUILD), PLAN_VERSION);
	end = put8(put8(end, build.pqclean), (uint8_t)build.signing);
	end = put32(put8(end, HEALTH_BAUD), build.baud);
	end = put32(put8(end, HEALTH_PAYLOAD), build.sample_size - PQMQTT_OPAQUE_BYTES(0U));
	end = put32(put8(end, HEALTH_HANDSHAKE), measure->handshake_us);
	end = put32(put8(end, HEALTH_ENDED), measure->ended);
	put_header(start, TAG_HEALTH, (size_t)(end - start) - TLV_HEADER);
	measure->end_untold = false;
	return end;
}

static void take_batch(struct pqmqtt_publisher *publisher, const struct pqmqtt_batch *batch,
		       const uint8_t *samples)
{
	struct pqmqtt_measure *measure = &publisher->measure;
	const uint8_t *reading = samples + TLV_HEADER + SAMPLE_HEADER;

	measure->stamped = measure->running != 0 &&
			   get16(samples + 1) >= SAMPLE_HEADER + TLV_HEADER + STAMP_BYTES &&
			   reading[0] == TAG_OPAQUE &&
			   get16(reading + TLV_HEADER) == measure->running;
	if (!measure->stamped) {
		return;
	}
	measure->due_us = get32(reading + TLV_HEADER + STAMP_DUE);
	/* The device writes its own receipt, so the batch is freed whatever becomes of it. */
	if ((measure->flags & PLAN_NO_RESEND) != 0 && !batch->preview) {
		pqmqtt_sender_receipt(&publisher->sender, batch->first.boot, batch->first.count,
				      batch->first.count + batch->samples - 1);
	}
}

static void queued(const struct pqmqtt_publisher *publisher, struct pqmqtt_stages *stages,
		   uint64_t now)
{
	if (publisher->measure.stamped) {
		stages->queue_us = (uint32_t)now - publisher->measure.due_us;
	}
}

static int sign(struct pqmqtt_publisher *publisher, uint32_t time, uint8_t *frame,
		struct pqmqtt_outgoing *outgoing)
{
	const struct pqmqtt_measure *measure = &publisher->measure;

	if (!measure->stamped || (measure->flags & PLAN_ECDSA) == 0) {
		return pqmqtt_signer_sign(&publisher->signer, &publisher->drbg, time, frame,
					  &outgoing->len, &outgoing->attempts);
	}

	uint8_t context[CONTEXT_MAX];
	const struct pqc_mldsa_message message = {
		frame, outgoing->len + SIGNED_TRAILER, context,
		pqmqtt_write_context(context, "up", publisher->provision->name)};
	uint8_t *at = put16(put8(frame + outgoing->len, ALG_ECDSA_P256), 0);

	frame[0] = FRAME_SIGNED;
	at = put16(put32(at, time), PQMQTT_ECDSA_BYTES);
	outgoing->len = message.len + PQMQTT_ECDSA_BYTES;
	return pqmqtt_measure_ecdsa(at, measure->ecdsa_key, &message);
}

const struct pqmqtt_measuring pqmqtt_measuring = {
	.take_command = take_command,
	.submitted = submitted,
	.progress = progress,
	.handshake_starts = handshake_starts,
	.handshake_ends = handshake_ends,
	.extend_health = extend_health,
	.take_batch = take_batch,
	.queued = queued,
	.sign = sign,
};
