/* SPDX-License-Identifier: Apache-2.0 */

/* The work that can wait until no frame is due. */

#include "../core.h"

#define ERASE_RETRY_US (60 * US_PER_S)

/* An erase stops a microcontroller for tens of milliseconds, so it waits until nothing travels. */
static bool is_quiet(const struct pqmqtt_publisher *publisher)
{
	return !publisher->link_up ||
	       (publisher->contact.phase == PHASE_LIVE && publisher->contact.unanswered == 0 &&
		!publisher->handshake.pending && publisher->unsent_frames == 0 &&
		publisher->sender.flight_count == 0);
}

static bool may_commit(const struct pqmqtt_publisher *publisher)
{
	const uint8_t mode = publisher->provision->settings.mode;

	/* It needs fresh entropy, and a session that answered this boot's own probe. */
	return publisher->contact.phase == PHASE_LIVE && !publisher->noise_failed &&
	       mode != PQMQTT_MODE_SEALED && mode != PQMQTT_MODE_PLAIN;
}

bool pqmqtt_publisher_idle(struct pqmqtt_publisher *publisher)
{
	const uint64_t now = pqmqtt_now(publisher);

	if (publisher->management != NULL && publisher->management->idle(publisher)) {
		pqmqtt_settle(publisher);
		return true;
	}
	if (now >= publisher->checkpoint_at) {
		publisher->checkpoint_at = PQMQTT_NEVER;
		pqmqtt_outbox_checkpoint(&publisher->outbox);
	} else if (now >= publisher->erase_at && is_quiet(publisher) &&
		   pqmqtt_outbox_wants_erase(&publisher->outbox)) {
		if (pqmqtt_outbox_erase_ahead(&publisher->outbox) != 0) {
			publisher->erase_at = now + ERASE_RETRY_US;
		}
	} else {
		return may_commit(publisher) &&
		       pqmqtt_signer_commit(&publisher->signer, &publisher->drbg,
					    publisher->status.boot, publisher->session.exported);
	}
	pqmqtt_settle(publisher);
	return true;
}
