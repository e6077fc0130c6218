/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A managed device's settings are a provisioning image of its own, which starts as a copy of the
 * provisioned one. A change is drafted, checked by the same parser, written to the spare slot, and
 * committed by one record in the state.
 */

#include "manager.h"

#include <errno.h>

bool pqmqtt_manager_draft(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes)
{
	struct pqmqtt_manager *manager = publisher->manager;
	struct pqmqtt_provision trial;
	const bool valid =
		pqmqtt_image_edit(manager->draft, manager->image_size, manager->image, changes) &&
		pqmqtt_provision_parse(&trial, manager->draft, manager->image_size) == 0;

	pqc_wipe(&trial, sizeof(trial));
	return valid;
}

int pqmqtt_manager_commit(struct pqmqtt_publisher *publisher, uint32_t counter,
			  enum pqmqtt_outcome outcome)
{
	struct pqmqtt_manager *manager = publisher->manager;
	struct pqmqtt_state *state = &publisher->state;
	const uint32_t before = state->settings_generation;
	struct pqmqtt_slot slot = manager->slot;
	uint8_t *stored = manager->draft;

	slot.generation = before + 1;
	slot.counter = counter;
	slot.outcome = outcome;

	int ret = pqmqtt_slot_write(&publisher->platform->settings, !manager->slot_index, &slot,
				    stored);

	publisher->settings_errors += ret != 0;
	if (ret == 0) {
		/* This stays even if it fails, so that no generation is ever written twice. */
		state->settings_generation = slot.generation;
		ret = pqmqtt_state_store(state);
	}
	if (ret == 0) {
		manager->draft = manager->image;
		manager->image = stored;
		manager->reply_len = counter == manager->slot.counter ? manager->reply_len : 0;
		manager->slot = slot;
		manager->slot_index = !manager->slot_index;
		pqmqtt_manager_apply(publisher, stored);
	}
	pqc_wipe(manager->draft, manager->image_size);
	return ret;
}

int pqmqtt_manager_record(struct pqmqtt_publisher *publisher, uint32_t counter,
			  enum pqmqtt_outcome outcome)
{
	return pqmqtt_manager_draft(publisher, (struct pqmqtt_span){NULL, 0})
		       ? pqmqtt_manager_commit(publisher, counter, outcome)
		       : -EIO;
}

void pqmqtt_manager_apply(struct pqmqtt_publisher *publisher, const uint8_t *image)
{
	struct pqmqtt_provision *provision = &publisher->manager->provision;
	const struct pqmqtt_settings *settings = &provision->settings;
	const uint8_t mode = settings->mode;

	if (pqmqtt_provision_parse(provision, image, pqmqtt_image_len(image)) != 0) {
		/* It passed as a draft, so RAM has been corrupted. */
		__builtin_trap();
	}
	publisher->outbox.refuse_when_full = settings->refuse_when_full;
	/* What was planned for one mode must not go out in another. */
	if (settings->mode != mode) {
		pqmqtt_sender_init(&publisher->sender, settings, &publisher->outbox);
	}
}

void pqmqtt_manager_rekey(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_handshake *handshake = &publisher->handshake;

	/* It cannot fail: the algorithms are the same, and a new site key has been checked. */
	(void)pqmqtt_handshake_init(handshake, publisher->provision, handshake->crypto,
				    handshake->static_dk);
	pqmqtt_contact_renew(&publisher->contact);
}
