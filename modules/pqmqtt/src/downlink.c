/* SPDX-License-Identifier: Apache-2.0 */

/* Acts on the frames that come down. */

#include "variant.h"

#include <errno.h>

#include "units.h"

/* Room for boots that the subscriber has forgotten, as after restoring a backup. */
#define BOOT_MARGIN UINT32_C(1024)

/* The boot to announce in a new session, or 0 if the numbers are used up. */
static uint32_t choose_boot(const struct pqmqtt_publisher *publisher, uint32_t highest_seen)
{
	const uint32_t boot = publisher->status.boot;

	/* If the subscriber knows our boot and not from us, the state has been rolled back. */
	if (boot > highest_seen ||
	    (boot != 0 && boot == highest_seen && boot == publisher->announced_boot)) {
		return boot;
	}
	highest_seen = GREATER(highest_seen, publisher->outbox.highest_boot);
	return highest_seen > SITE_NUMBER_MAX ? 0 : highest_seen + BOOT_MARGIN;
}

static int take_message_2(struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len,
			  uint64_t arrived_us)
{
	struct pqmqtt_welcome welcome;
	struct pqmqtt_session session;
	int ret = pqmqtt_handshake_finish(&publisher->handshake, frame, len, &session, &welcome);

	if (ret != 0) {
		return ret;
	}

	const uint32_t boot = choose_boot(publisher, welcome.highest_boot);

	if (boot != 0) {
		publisher->claimed_boot = boot;
		publisher->session = session;
		memset(publisher->probes, 0, sizeof(publisher->probes));
		pqmqtt_mix_time(publisher, arrived_us);
		pqmqtt_clock_observe(&publisher->clock, publisher->handshake_sent_us,
				     welcome.time_us, welcome.time_us, arrived_us);
		pqmqtt_contact_welcome(&publisher->contact);
	}
	pqc_wipe(&session, sizeof(session));
	if (boot == 0) {
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_BOOTS_USED_UP,
							     .boot = welcome.highest_boot});
		return -EOVERFLOW;
	}
	pqmqtt_variant_welcome(publisher, welcome.command_counter);
	return 0;
}

/* The subscriber has committed the claimed boot, so it is ours once it is in flash. */
static int adopt_boot(struct pqmqtt_publisher *publisher)
{
	if (publisher->claimed_boot == publisher->status.boot) {
		return 0;
	}
	publisher->state.boot = publisher->claimed_boot;

	int ret = pqmqtt_state_store(&publisher->state);

	if (ret == 0) {
		publisher->status.boot = publisher->claimed_boot;
		publisher->status.count = 0;
	}
	return ret;
}

static void take_reply(struct pqmqtt_publisher *publisher, const uint8_t *reply,
		       uint64_t arrived_us)
{
	const bool confirms = publisher->contact.phase == PHASE_CONFIRMING;
	const uint32_t mark = pqmqtt_probe_mark(get64(reply));

	/* If the generator has repeated, so have the keys, and a recorded reply is authentic. */
	if (mark != publisher->probes[0] && mark != publisher->probes[1]) {
		return;
	}
	pqmqtt_mix_time(publisher, arrived_us);
	pqmqtt_clock_observe(&publisher->clock, get64(reply), get64(reply + 8), get64(reply + 16),
			     arrived_us);
	if (confirms && adopt_boot(publisher) != 0) {
		return;
	}
	pqmqtt_contact_reply(&publisher->contact, TICKS_OF_US(arrived_us));
	pqmqtt_variant_reply(publisher, get64(reply));
	if (confirms) {
		if (measuring != NULL) {
			measuring->handshake_ends(publisher);
		}
		publisher->status.sessions++;
		pqmqtt_sender_restart(&publisher->sender);
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_SESSION,
							     .boot = publisher->status.boot});
	}
}

static void take_receipt(struct pqmqtt_publisher *publisher, struct pqmqtt_span list)
{
	for (const uint8_t *at = list.data; at < list.data + list.len; at += RECEIPT_ENTRY) {
		pqmqtt_sender_receipt(&publisher->sender, get32(at), get32(at + 4), get32(at + 8));
	}
	pqmqtt_contact_receipt(&publisher->contact);
}

static int take_sealed(struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len,
		       uint64_t arrived_us)
{
	const struct pqmqtt_management *management = pqmqtt_variant_management(publisher);
	struct pqmqtt_frame inner;
	struct pqmqtt_tlv tlv;

	/* With no session the keys are zeroes, which anyone could seal under. */
	if (publisher->contact.phase == PHASE_NONE) {
		return -ENOTCONN;
	}

	int ret = pqmqtt_session_open(&publisher->session, publisher->platform->crypto, frame, len,
				      &inner);

	if (ret == 0 && inner.type == FRAME_SIGNED) {
		return management != NULL ? management->take_command(publisher, inner.body)
					  : -ENOTSUP;
	}
	if (ret == 0) {
		ret = pqmqtt_check_downlink(inner.body);
	}
	while (ret == 0 && pqmqtt_tlv_take(&inner.body, &tlv) > 0) {
		if (tlv.tag == TAG_REPLY) {
			take_reply(publisher, tlv.value.data, arrived_us);
		} else if (tlv.tag == TAG_RECEIPT) {
			take_receipt(publisher, tlv.value);
		} else if (tlv.tag == TAG_KEY_RECEIPT && management != NULL) {
			management->take_key_receipt(publisher, tlv.value);
		} else if (tlv.tag == TAG_PIECE && management != NULL) {
			management->take_piece(publisher, tlv.value);
		} else if (tlv.tag == TAG_GAP) {
			const struct pqmqtt_gap echoed = pqmqtt_gap_get(tlv.value.data);

			pqmqtt_outbox_close_gap(&publisher->outbox, &echoed);
		}
	}
	if (ret == 0 && publisher->outbox.gap.dropped > 0) {
		pqmqtt_contact_probe_by(
			&publisher->contact,
			TICKS_OF_US(arrived_us) +
				TICKS_OF_MS(publisher->provision->settings.timeout_ms));
	}
	return ret;
}

/* Returns 0 for a sealed frame or a message 2 of good form. */
static int admit(const struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len)
{
	struct pqmqtt_frame outer;
	const int ret = pqmqtt_variant_fetch(publisher, frame, len);

	if (ret != 0) {
		return LESSER(ret, 0);
	}
	/* No time goes to checking a body that anyone could have written. */
	return len > 0 && frame[0] != FRAME_SEALED && frame[0] != FRAME_MESSAGE_2
		       ? -EPERM
		       : pqmqtt_frame_parse(&outer, frame, len);
}

int pqmqtt_publisher_receive(struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len,
			     uint64_t arrived_us)
{
	int ret = admit(publisher, frame, len);

	if (ret == 0) {
		ret = frame[0] == FRAME_SEALED ? take_sealed(publisher, frame, len, arrived_us)
					       : take_message_2(publisher, frame, len, arrived_us);
	}
	publisher->status.downlinks_dropped += ret != 0;
	pqmqtt_settle(publisher);
	return ret;
}
