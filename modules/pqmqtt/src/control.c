/* SPDX-License-Identifier: Apache-2.0 */

#include "control.h"

#include <errno.h>

#include "units.h"

/* Fills in the header of the TLV at `start`, whose value ends at `end`. */
static uint8_t *finish(uint8_t *start, uint8_t tag, uint8_t *end)
{
	put_header(start, tag, (size_t)(end - start) - TLV_HEADER);
	return end;
}

uint8_t *pqmqtt_put_probe(uint8_t *out, uint64_t now, uint32_t boot,
			  const struct pqmqtt_clock *clock)
{
	uint8_t *at = put32(put64(out + TLV_HEADER, now), boot);

	at = put32(put32(at, pqmqtt_clock_error(clock, now)), clock->growth_ppb);
	return finish(out, TAG_PROBE, put32(at, (uint32_t)clock->drift_ppb));
}

uint8_t *pqmqtt_put_gap(uint8_t *out, const struct pqmqtt_gap *gap)
{
	return finish(out, TAG_GAP, pqmqtt_gap_put(out + TLV_HEADER, gap));
}

uint8_t *pqmqtt_put_timing(uint8_t *out, const struct pqmqtt_outgoing *frame)
{
	const struct pqmqtt_stages *stages = &frame->stages;
	uint8_t *at = put32(put32(out + TLV_HEADER, frame->boot), frame->count);

	at = put16(put16(at, frame->samples), (uint16_t)frame->len);
	at = put8(put8(put8(at, frame->mode), frame->qos), frame->attempts);
	at = put32(put32(at, stages->queue_us), stages->sign_us);
	return finish(out, TAG_TIMING, put32(put32(at, stages->seal_us), stages->send_us));
}

static uint8_t *put_field(uint8_t *out, uint8_t field, uint32_t value)
{
	return put32(put8(out, field), value);
}

uint8_t *pqmqtt_put_health(uint8_t *out, uint64_t now, const struct pqmqtt_status *status,
			   const struct pqmqtt_platform *platform)
{
	static const uint8_t from_port[] = {
		PQMQTT_HEALTH_RESET_CAUSE,          PQMQTT_HEALTH_RSSI,
		PQMQTT_HEALTH_STACK_CRYPTO,         PQMQTT_HEALTH_STACK_NETWORK,
		PQMQTT_HEALTH_STACK_APPLICATION,    PQMQTT_HEALTH_STACK_MODEM_RX,
		PQMQTT_HEALTH_STACK_MODEM_WORK,     PQMQTT_HEALTH_VERSION,
		PQMQTT_HEALTH_SECOND_CORE_FAILURES,
	};
	uint8_t *at = put_field(out + TLV_HEADER, PQMQTT_HEALTH_BACKLOG, status->backlog);
	uint32_t value;

	at = put_field(at, PQMQTT_HEALTH_RECONNECTS, status->reconnects);
	at = put_field(at, PQMQTT_HEALTH_DOWNLINKS_DROPPED, status->downlinks_dropped);
	at = put_field(at, PQMQTT_HEALTH_FLASH_ERRORS, status->flash_errors);
	at = put_field(at, PQMQTT_HEALTH_SESSIONS, status->sessions);
	at = put_field(at, PQMQTT_HEALTH_NOISE_FAILURES, status->noise_failures);
	at = put_field(at, PQMQTT_HEALTH_UPTIME, (uint32_t)(now / US_PER_S));
	at = put_field(at, PQMQTT_HEALTH_REFUSED, status->refused);
	for (size_t i = 0; i < sizeof(from_port) && platform->health != NULL; i++) {
		if (platform->health(platform->context, from_port[i], &value)) {
			at = put_field(at, from_port[i], value);
		}
	}
	return finish(out, TAG_HEALTH, at);
}

uint8_t *pqmqtt_add_health(uint8_t *health, uint8_t *end, uint8_t field, uint32_t value)
{
	return finish(health, TAG_HEALTH, put_field(end, field, value));
}

int pqmqtt_check_downlink(struct pqmqtt_span body)
{
	struct pqmqtt_tlv tlv;
	int ret;

	while ((ret = pqmqtt_tlv_take(&body, &tlv)) > 0) {
		if ((tlv.tag == TAG_REPLY && tlv.value.len < REPLY_BYTES) ||
		    (tlv.tag == TAG_KEY_RECEIPT && tlv.value.len < 2) ||
		    (tlv.tag == TAG_GAP && tlv.value.len < GAP_BYTES) ||
		    (tlv.tag == TAG_RECEIPT && tlv.value.len % RECEIPT_ENTRY != 0)) {
			return -EBADMSG;
		}
	}
	return ret;
}
