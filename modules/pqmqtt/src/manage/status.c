/* SPDX-License-Identifier: Apache-2.0 */

/* The status that goes beside each probe (docs/reference/protocol.md). */

#include "../units.h"
#include "manager.h"

#define CAN_RESTART 0x01

uint8_t *pqmqtt_put_command_status(const struct pqmqtt_publisher *publisher, uint8_t *out)
{
	const struct pqmqtt_manager *manager = publisher->manager;
	const struct pqmqtt_settings *settings = &publisher->provision->settings;
	const struct pqmqtt_span key = pqmqtt_image_find(manager->image, IMAGE_SITE_MLDSA_KEY);
	const bool trying = pqmqtt_is_on_trial(publisher);
	const uint64_t now = pqmqtt_now(publisher);

	if (key.data == NULL) {
		return out;
	}

	uint8_t *at = put32(out + TLV_HEADER, manager->slot.counter);

	at = put8(at,
		  trying && manager->trial_was_ordered ? OUTCOME_TRYING : manager->slot.outcome);
	at = put_bytes(put_bytes(at, key.data + 1, 2), publisher->handshake.site_hash, 4);
	at = put8(put8(put16(at, publisher->provision->key_id), settings->mode), settings->qos);
	at = put16(put32(at, settings->interval_ms), settings->batch_count);

	at = put8(at, publisher->platform->restart != NULL ? CAN_RESTART : 0);
	at = put8(at, pqmqtt_second_network(publisher));
	at = put16(at, trying && manager->trial_until > now
			       ? (uint16_t)((manager->trial_until - now + US_PER_S - 1) / US_PER_S)
			       : 0);
	if (manager->reply_len > 0) {
		at = put_bytes(put_header(at, STATUS_REPLY, manager->reply_len), manager->reply,
			       manager->reply_len);
	}
	if (manager->updating != NULL) {
		at = manager->updating->put_report(publisher, at);
	}
	put_header(out, TAG_STATUS, (size_t)(at - out) - TLV_HEADER);
	return at;
}
