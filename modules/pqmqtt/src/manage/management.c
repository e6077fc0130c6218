/* SPDX-License-Identifier: Apache-2.0 */

/* Finds the settings in force at the start, and offers the core this folder's functions. */

#include "manager.h"

#include <errno.h>

#include <pqcrypto/sha3.h>

#include "../units.h"

#define OWN_BYTES                                                                                  \
	(PQMQTT_MANAGEMENT_BYTES(0, 0) - 2U * (PQMQTT_SETTINGS_BYTES(0, 0) + PQMQTT_SETTINGS_EXTRA))

_Static_assert(sizeof(struct pqmqtt_manager) <= OWN_BYTES, "the manager fits its memory");

/* Takes a slot in place of the image, if it is ours, committed and newer. */
static int consider(struct pqmqtt_publisher *publisher, unsigned int index)
{
	struct pqmqtt_manager *manager = publisher->manager;
	const struct pqmqtt_state *state = &publisher->state;
	struct pqmqtt_provision found;
	struct pqmqtt_slot slot;
	const int ret = pqmqtt_slot_read(&publisher->platform->settings, index, &slot,
					 manager->draft, manager->image_size);

	if (ret > 0 && memcmp(slot.origin, manager->slot.origin, SLOT_ORIGIN) == 0 &&
	    slot.generation > manager->slot.generation &&
	    (slot.generation <= state->settings_generation || pqmqtt_state_is_blank(state)) &&
	    pqmqtt_provision_parse(&found, manager->draft, manager->image_size) == 0 &&
	    found.mldsa == publisher->provision->mldsa &&
	    found.mlkem == publisher->provision->mlkem) {
		memcpy(manager->image, manager->draft, manager->image_size);
		manager->slot = slot;
		manager->slot_index = (uint8_t)index;
	}
	pqc_wipe(&found, sizeof(found));
	pqc_wipe(manager->draft, manager->image_size);
	return LESSER(ret, 0);
}

static int load(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
{
	const struct pqmqtt_provision *given = config->provision;
	const size_t size = PQMQTT_SETTINGS_BYTES(given->mldsa, given->mlkem);
	const size_t stride = size + PQMQTT_SETTINGS_EXTRA;
	const struct pqmqtt_flash *flash = &config->platform->settings;
	const size_t len = pqmqtt_image_len(given->image);
	struct pqmqtt_manager *manager = config->management_memory;
	struct pqmqtt_state *state = &publisher->state;
	uint8_t hash[HASH_BYTES];

	if ((uintptr_t)manager % _Alignof(struct pqmqtt_manager) != 0 ||
	    !pqmqtt_slots_fit(flash, size - SLOT_HEADER)) {
		return -EINVAL;
	}
	if (config->management_size < PQMQTT_MANAGEMENT_BYTES(given->mldsa, given->mlkem) ||
	    config->uplink_size < PQMQTT_MANAGED_UPLINK_MIN(given->mldsa, given->mlkem) ||
	    len > size - SLOT_HEADER) {
		return -ENOMEM;
	}
	*manager = (struct pqmqtt_manager){
		.image = (uint8_t *)manager + OWN_BYTES,
		.draft = (uint8_t *)manager + OWN_BYTES + stride,
		.image_size = (pqmqtt_slots_fit(flash, stride - SLOT_HEADER) ? stride : size) -
			      SLOT_HEADER,
		.updating = config->updating,
		.trial_until = PQMQTT_NEVER,
		.switch_at = PQMQTT_NEVER,
		.restart_at = PQMQTT_NEVER,
		.restart_planned_us = PQMQTT_NEVER};
	publisher->manager = manager;
	publisher->manager_size = config->management_size;
	memcpy(manager->image, given->image, len);
	pqc_sha3_256(hash, given->image, len);
	memcpy(manager->slot.origin, hash, SLOT_ORIGIN);

	int ret = consider(publisher, 0);

	if (ret == 0) {
		ret = consider(publisher, 1);
	}
	if (ret == 0) {
		ret = pqmqtt_provision_parse(&manager->provision, manager->image,
					     manager->image_size);
	}
	if (ret == 0) {
		state->settings_generation =
			GREATER(state->settings_generation, manager->slot.generation);
		publisher->provision = &manager->provision;
		publisher->outbox.refuse_when_full = manager->provision.settings.refuse_when_full;
		pqmqtt_plan_announcement(publisher);
	}
	return ret == 0 && manager->updating != NULL
		       ? manager->updating->start(publisher, config->firmware)
		       : ret;
}

static void take_reply(struct pqmqtt_publisher *publisher, uint64_t t1)
{
	struct pqmqtt_manager *manager = publisher->manager;

	/* Only a probe that left over the new link shows that the link works. */
	if (pqmqtt_is_on_trial(publisher) && t1 >= publisher->linked_us) {
		pqmqtt_end_trial(publisher, true);
	}
	if (t1 >= manager->restart_planned_us && manager->restart_at != PQMQTT_NEVER) {
		manager->restart_planned_us = PQMQTT_NEVER;
		manager->restart_at = 0;
	}
}

static void take_piece(struct pqmqtt_publisher *publisher, struct pqmqtt_span piece)
{
	if (publisher->manager->updating != NULL) {
		publisher->manager->updating->take_piece(publisher, piece);
	}
}

static int pull(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len)
{
	return publisher->manager->updating->pull(publisher, buffer, len);
}

static uint64_t deadline(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_manager *manager = publisher->manager;

	if (pqmqtt_is_on_trial(publisher)) {
		return manager->trial_until;
	}

	const uint64_t update_at =
		manager->updating != NULL ? manager->updating->deadline(publisher) : PQMQTT_NEVER;

	return LESSER(update_at, LESSER(manager->switch_at, manager->restart_at));
}

static bool idle(struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_manager *manager = publisher->manager;
	const uint64_t now = pqmqtt_now(publisher);

	if (pqmqtt_is_on_trial(publisher)) {
		if (now < manager->trial_until) {
			return false;
		}
		pqmqtt_end_trial(publisher, false);
	} else if (now >= manager->restart_at) {
		pqmqtt_try_restart(publisher);
	} else {
		return (manager->updating != NULL && manager->updating->idle(publisher)) ||
		       pqmqtt_follow_contact(publisher);
	}
	return true;
}

const struct pqmqtt_management pqmqtt_management = {
	.load = load,
	.make_keys = pqmqtt_make_first_keys,
	.put_status = pqmqtt_put_command_status,
	.announce = pqmqtt_announce_keys,
	.introduce = pqmqtt_introduce_keys,
	.take_command = pqmqtt_take_command,
	.take_key_receipt = pqmqtt_take_key_receipt,
	.take_reply = take_reply,
	.take_piece = take_piece,
	.pull = pull,
	.deadline = deadline,
	.idle = idle,
};
