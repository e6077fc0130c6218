/* SPDX-License-Identifier: Apache-2.0 */

/*
 * An update, from the order to its end. Each step that a reset must not undo is in the settings.
 *
 *   phase        ends when                                      in
 *   downloading  every piece is in, and the image passes        ready, or else refused
 *   ready        the application allows the restart             trial
 *   trial        one of this boot's samples has a receipt       done
 *                its time is up, or the board is reset          reverted, under the old image
 *
 * Flash never says `ready`: after a reset the image's end is fetched, and it is checked again.
 */

#include <errno.h>

#include "../manage/manager.h"
#include "check.h"

#define PIECE_BYTES   2048U
/* counter(4) | offset(4), before a piece's bytes or a pull's length */
#define PIECE_HEADER  8U
/* A reset costs the download at most this much. */
#define SAVE_EVERY    (16U * PIECE_BYTES)
#define DOUBLINGS_MAX 3
#define ORDER_BYTES   8U
#define STORED_BYTES  18U
#define WATCHDOG_BIT  (1U << 4)

_Static_assert(SEALED_HEADER + FRAME_HEADER + TLV_HEADER + PIECE_HEADER + PIECE_BYTES +
			       PQMQTT_TAG_BYTES <=
		       PQMQTT_MANAGED_DOWNLINK_MIN(PQC_MLDSA_44, PQC_MLKEM_512),
	       "a piece fits every managed device");

static struct pqmqtt_update *update_of(const struct pqmqtt_publisher *publisher)
{
	return &publisher->manager->update;
}

static bool draft(struct pqmqtt_publisher *publisher, const struct pqmqtt_order *order)
{
	uint8_t change[TLV_HEADER + STORED_BYTES];
	uint8_t *at = put32(put_header(change, IMAGE_ORDER, STORED_BYTES), order->counter);

	at = put32(put32(put32(at, order->version), order->size), order->received);
	at = put8(at,
		  order->phase == PQMQTT_UPDATE_READY ? PQMQTT_UPDATE_DOWNLOADING : order->phase);
	put8(at, order->fault);
	return pqmqtt_manager_draft(publisher, (struct pqmqtt_span){change, sizeof(change)});
}

/* If it fails, a reset takes up the step before. */
static void save(struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_slot *slot = &publisher->manager->slot;
	struct pqmqtt_update *update = update_of(publisher);

	update->unsaved = false;
	if (draft(publisher, &update->order)) {
		(void)pqmqtt_manager_commit(publisher, slot->counter, slot->outcome);
	}
}

static void tell(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_order *order = &update_of(publisher)->order;

	pqmqtt_emit(publisher, (struct pqmqtt_event){PQMQTT_EVENT_UPDATE, order->version,
						     order->phase, order->fault});
}

static void enter(struct pqmqtt_publisher *publisher, enum pqmqtt_update_phase phase,
		  enum pqmqtt_update_fault fault)
{
	struct pqmqtt_update *update = update_of(publisher);

	update->order.phase = phase;
	update->order.fault = fault;
	update->unsaved = phase >= PQMQTT_UPDATE_DONE;
	update->tries = 0;
	publisher->pull_at = phase == PQMQTT_UPDATE_DOWNLOADING ? 0 : PQMQTT_NEVER;
	pqmqtt_contact_probe_by(&publisher->contact, 0);
	tell(publisher);
}

static void extend_trial(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_update *update = update_of(publisher);

	update->delivered = publisher->status.delivered;
	update->trial_until = pqmqtt_now(publisher) + update->firmware->trial_ms * US_PER_MS +
			      publisher->provision->settings.interval_ms * US_PER_MS;
}

/* The trial was asked for, and this is the old image. */
static void explain_return(struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_platform *platform = publisher->platform;
	struct pqmqtt_update *update = update_of(publisher);
	struct pqmqtt_order *order = &update->order;
	uint32_t cause = 0;

	order->phase = PQMQTT_UPDATE_REVERTED;
	if (order->fault == PQMQTT_FAULT_NO_RECEIPT) {
		return;
	}
	if (!pqmqtt_firmware_is_there(&update->firmware->spare)) {
		order->phase = PQMQTT_UPDATE_REFUSED;
		order->fault = PQMQTT_FAULT_BOOT_LOADER;
	} else if (platform->health != NULL &&
		   platform->health(platform->context, PQMQTT_HEALTH_RESET_CAUSE, &cause) &&
		   (cause & WATCHDOG_BIT) != 0) {
		order->fault = PQMQTT_FAULT_CRASHED;
	} else {
		order->fault = PQMQTT_FAULT_RESET;
	}
}

static int start(struct pqmqtt_publisher *publisher, const struct pqmqtt_firmware *firmware)
{
	const struct pqmqtt_span stored = pqmqtt_image_find(publisher->manager->image, IMAGE_ORDER);
	struct pqmqtt_update *update = update_of(publisher);
	struct pqmqtt_order *order = &update->order;

	if (firmware == NULL || publisher->platform->restart == NULL ||
	    firmware->spare.write_size == 0 || PIECE_BYTES % firmware->spare.write_size != 0 ||
	    firmware->spare.write_size > PQMQTT_FLASH_WRITE_SIZE_MAX ||
	    firmware->spare.sector_size == 0 ||
	    firmware->capacity > firmware->spare.sector_size * firmware->spare.sector_count ||
	    strlen(firmware->board) > PQMQTT_BOARD_MAX) {
		return -EINVAL;
	}
	*update = (struct pqmqtt_update){.firmware = firmware, .trial_until = PQMQTT_NEVER};
	if (stored.len >= STORED_BYTES) {
		*order = (struct pqmqtt_order){get32(stored.data),     get32(stored.data + 4),
					       get32(stored.data + 8), get32(stored.data + 12),
					       stored.data[16],        stored.data[17]};
	}

	const bool under_way =
		order->phase >= PQMQTT_UPDATE_DOWNLOADING && order->phase <= PQMQTT_UPDATE_TRIAL;

	if (firmware->on_trial) {
		/* Something else may have installed it. */
		if (order->version != firmware->version) {
			*order = (struct pqmqtt_order){.version = firmware->version};
		}
		order->phase = PQMQTT_UPDATE_TRIAL;
		order->fault = PQMQTT_FAULT_NONE;
		extend_trial(publisher);
	} else if (!under_way) {
		return 0;
	} else if (order->version == firmware->version) {
		order->phase = PQMQTT_UPDATE_DONE;
		order->fault = PQMQTT_FAULT_NONE;
	} else if (order->phase == PQMQTT_UPDATE_TRIAL) {
		explain_return(publisher);
	} else if (order->size > firmware->capacity || order->received > order->size) {
		order->phase = PQMQTT_UPDATE_REFUSED;
		order->fault = PQMQTT_FAULT_TOO_LARGE;
	} else {
		/* What follows in that sector may be torn, so all of it is fetched again. */
		order->received -= order->received % firmware->spare.sector_size;
		order->phase = PQMQTT_UPDATE_DOWNLOADING;
		publisher->pull_at = 0;
	}
	update->unsaved = order->phase >= PQMQTT_UPDATE_DONE;
	tell(publisher);
	return 0;
}

static int take_order(struct pqmqtt_publisher *publisher, uint32_t counter,
		      struct pqmqtt_span argument)
{
	struct pqmqtt_update *update = update_of(publisher);

	if (argument.len < ORDER_BYTES) {
		return pqmqtt_manager_record(publisher, counter, OUTCOME_INVALID);
	}

	struct pqmqtt_order order = {.counter = counter,
				     .version = get32(argument.data),
				     .size = get32(argument.data + 4),
				     .phase = PQMQTT_UPDATE_REFUSED};

	if (order.version <= update->firmware->version) {
		order.fault = PQMQTT_FAULT_NOT_NEWER;
	} else if (order.size > update->firmware->capacity) {
		order.fault = PQMQTT_FAULT_TOO_LARGE;
	} else {
		order.phase = PQMQTT_UPDATE_DOWNLOADING;
	}
	if (!draft(publisher, &order)) {
		return pqmqtt_manager_record(publisher, counter, OUTCOME_INVALID);
	}

	const int ret = pqmqtt_manager_commit(publisher, counter,
					      order.fault == PQMQTT_FAULT_NONE ? OUTCOME_DONE
									       : OUTCOME_REFUSED);

	if (ret == 0) {
		update->order = order;
		enter(publisher, order.phase, order.fault);
		update->unsaved = false;
	}
	return ret;
}

/* Each sector is erased as the first piece reaches it. The signatures catch a bad write. */
static bool program(const struct pqmqtt_flash *slot, uint32_t offset, struct pqmqtt_span data)
{
	const uint32_t sector = slot->sector_size;
	const size_t whole = data.len - data.len % slot->write_size;
	uint8_t last[PQMQTT_FLASH_WRITE_SIZE_MAX];

	for (uint32_t at = (offset + sector - 1) / sector * sector; at < offset + data.len;
	     at += sector) {
		if (slot->erase(slot->context, at) != 0) {
			return false;
		}
	}
	memset(last, 0xFF, sizeof(last));
	memcpy(last, data.data + whole, data.len - whole);
	return (whole == 0 || slot->write(slot->context, offset, data.data, whole) == 0) &&
	       (whole == data.len ||
		slot->write(slot->context, offset + whole, last, slot->write_size) == 0);
}

static size_t piece_len(const struct pqmqtt_order *order)
{
	return LESSER(PIECE_BYTES, order->size - order->received);
}

static void take_piece(struct pqmqtt_publisher *publisher, struct pqmqtt_span piece)
{
	struct pqmqtt_update *update = update_of(publisher);
	struct pqmqtt_order *order = &update->order;

	if (order->phase != PQMQTT_UPDATE_DOWNLOADING || piece.len < PIECE_HEADER ||
	    get32(piece.data) != order->counter || get32(piece.data + 4) != order->received) {
		return;
	}

	const struct pqmqtt_span data = {piece.data + PIECE_HEADER, piece.len - PIECE_HEADER};

	if (data.len == 0) {
		enter(publisher, PQMQTT_UPDATE_REFUSED, PQMQTT_FAULT_WITHDRAWN);
	} else if (data.len != piece_len(order)) {
		return;
	} else if (!program(&update->firmware->spare, order->received, data)) {
		publisher->settings_errors++;
		enter(publisher, PQMQTT_UPDATE_REFUSED, PQMQTT_FAULT_FLASH);
	} else {
		order->received += data.len;
		update->unsaved |= order->received % SAVE_EVERY < data.len;
		update->tries = 0;
		publisher->pull_at = 0;
	}
}

/* Not inlined, so that a pull takes little stack. */
static __attribute__((noinline)) enum pqmqtt_update_fault check(struct pqmqtt_publisher *publisher,
								uint8_t *scratch)
{
	const struct pqmqtt_update *update = update_of(publisher);
	const struct pqmqtt_firmware *firmware = update->firmware;
	struct pqmqtt_firmware_facts facts;
	const enum pqmqtt_update_fault fault = pqmqtt_firmware_check(
		firmware, update->order.size, scratch, publisher->uplink_size, &facts);

	if (fault != PQMQTT_FAULT_NONE) {
		return fault;
	}
	if (facts.version <= firmware->version) {
		return PQMQTT_FAULT_NOT_NEWER;
	}
	if (facts.version != update->order.version) {
		return PQMQTT_FAULT_MALFORMED;
	}

	const int ret = firmware->check_ecdsa(&firmware->spare, &facts.ecdsa);

	if (ret != 0) {
		return ret == -EIO ? PQMQTT_FAULT_FLASH : PQMQTT_FAULT_BAD_ECDSA;
	}
	return PQMQTT_FAULT_NONE;
}

static int pull(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len)
{
	struct pqmqtt_update *update = update_of(publisher);
	const struct pqmqtt_order *order = &update->order;
	const uint64_t timeout = publisher->provision->settings.timeout_ms * US_PER_MS;

	if (order->received == order->size) {
		const enum pqmqtt_update_fault fault = check(publisher, buffer);

		enter(publisher,
		      fault == PQMQTT_FAULT_NONE ? PQMQTT_UPDATE_READY : PQMQTT_UPDATE_REFUSED,
		      fault);
		if (fault == PQMQTT_FAULT_NONE) {
			pqmqtt_plan_restart(publisher);
		}
		return 0;
	}

	uint8_t *at =
		put_header(buffer + SEALED_HEADER, FRAME_PLAIN, TLV_HEADER + PIECE_HEADER + 2);

	at = put32(put32(put_header(at, TAG_PULL, PIECE_HEADER + 2), order->counter),
		   order->received);
	*len = (size_t)(put16(at, (uint16_t)piece_len(order)) - buffer) - SEALED_HEADER;
	/* No answer may mean that the session is gone. */
	if (update->tries > 0) {
		pqmqtt_contact_probe_by(&publisher->contact, 0);
	}
	publisher->pull_at = pqmqtt_now(publisher) + (timeout << update->tries);
	update->tries += update->tries < DOUBLINGS_MAX;
	return pqmqtt_session_seal(&publisher->session, publisher->platform->crypto, buffer, len);
}

/* In this order, a cut between the two finds the new image on trial, or the download unfinished. */
static void install(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_update *update = update_of(publisher);

	if (update->order.phase != PQMQTT_UPDATE_READY) {
		return;
	}
	if (update->firmware->request_trial(publisher->platform->context) == 0) {
		update->order.phase = PQMQTT_UPDATE_TRIAL;
	} else {
		enter(publisher, PQMQTT_UPDATE_REFUSED, PQMQTT_FAULT_FLASH);
	}
	save(publisher);
}

static bool has_proved_itself(const struct pqmqtt_publisher *publisher)
{
	return update_of(publisher)->trial_until != PQMQTT_NEVER && publisher->status.boot != 0 &&
	       publisher->delivered_boot == publisher->status.boot;
}

static uint64_t deadline(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_update *update = update_of(publisher);

	return update->unsaved || has_proved_itself(publisher) ? 0 : update->trial_until;
}

static void fail_trial(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_update *update = update_of(publisher);

	update->order.fault = PQMQTT_FAULT_NO_RECEIPT;
	update->trial_until = PQMQTT_NEVER;
	save(publisher);
	pqmqtt_restart_now(publisher);
}

static bool idle(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_update *update = update_of(publisher);

	/* The first sample does not wait for a batch to fill. */
	if (update->trial_until != PQMQTT_NEVER && publisher->status.count > 0 &&
	    !update->flushed) {
		update->flushed = true;
		pqmqtt_sender_flush(&publisher->sender);
	} else if (pqmqtt_now(publisher) < deadline(publisher)) {
		return false;
	} else if (update->unsaved) {
		save(publisher);
	} else if (!has_proved_itself(publisher)) {
		/* Its own samples wait behind a backlog, for as long as that is being delivered. */
		if (update->delivered != publisher->status.delivered) {
			extend_trial(publisher);
		} else {
			fail_trial(publisher);
		}
	} else if (update->firmware->confirm(publisher->platform->context) == 0) {
		update->trial_until = PQMQTT_NEVER;
		enter(publisher, PQMQTT_UPDATE_DONE, PQMQTT_FAULT_NONE);
	} else {
		/* The next receipt brings another try. */
		publisher->settings_errors++;
		publisher->delivered_boot = 0;
	}
	return true;
}

static uint8_t *put_report(const struct pqmqtt_publisher *publisher, uint8_t *out)
{
	const struct pqmqtt_firmware *firmware = update_of(publisher)->firmware;
	const struct pqmqtt_order *order = &update_of(publisher)->order;
	uint8_t *at = put32(out + TLV_HEADER, firmware->version);

	at = put32(put32(put_bytes(at, firmware->fingerprint, 4), firmware->capacity),
		   order->counter);
	at = put8(put8(put32(at, order->version), order->phase), order->fault);
	at = put_bytes(at, firmware->board, strlen(firmware->board));
	put_header(out, STATUS_FIRMWARE, (size_t)(at - out) - TLV_HEADER);
	return at;
}

const struct pqmqtt_updating pqmqtt_updating = {
	.start = start,
	.take_order = take_order,
	.take_piece = take_piece,
	.pull = pull,
	.install = install,
	.deadline = deadline,
	.idle = idle,
	.put_report = put_report,
};
