/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Trials of network settings, and the second network. That is kept as the changes which lead to it,
 * so it shares whatever it does not name. Once it has worked, the two change places.
 */

#include "../units.h"
#include "manager.h"

#define TRIAL_TIMEOUTS  24U
/* A device that is cut off for this long tries its other network. */
#define SWITCH_TIMEOUTS 12U

#define NETWORK_TAG_FIRST 0x03
#define NETWORK_TAG_LAST  0x08
#define CHANGES_MAX                                                                                \
	(6U * TLV_HEADER + PQMQTT_SSID_MAX + PQMQTT_HOST_MAX + 2U + 3U * PQMQTT_LOGIN_MAX)

static uint64_t after_timeouts(const struct pqmqtt_publisher *publisher, unsigned int timeouts)
{
	return pqmqtt_now(publisher) +
	       publisher->provision->settings.timeout_ms * US_PER_MS * timeouts;
}

static bool only_of_network(struct pqmqtt_span changes)
{
	struct pqmqtt_tlv tlv;
	int ret = changes.len <= CHANGES_MAX ? 1 : -1;

	while (ret > 0 && (ret = pqmqtt_tlv_take(&changes, &tlv)) > 0) {
		ret = pqmqtt_image_access(tlv.tag) == ACCESS_NETWORK ? 1 : -1;
	}
	return ret == 0;
}

enum pqmqtt_second pqmqtt_second_network(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_span second =
		pqmqtt_image_find(publisher->manager->image, IMAGE_SECOND_NETWORK);

	return second.len > 1 ? second.data[0] : SECOND_NONE;
}

/* Drafts the image with the changes made, and their undoing as the second network. */
static bool draft_move(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes,
		       enum pqmqtt_second left_behind)
{
	uint8_t list[2 * CHANGES_MAX + TLV_HEADER + 1];

	if (!only_of_network(changes)) {
		return false;
	}

	uint8_t *second = put_bytes(list, changes.data, changes.len);
	uint8_t *at = put8(second + TLV_HEADER, left_behind);

	for (uint8_t tag = NETWORK_TAG_FIRST; tag <= NETWORK_TAG_LAST; tag++) {
		const struct pqmqtt_span now = pqmqtt_image_find(publisher->manager->image, tag);

		if (pqmqtt_list_find(changes, tag).data != NULL) {
			at = put_header(at, tag, now.len);
			at = now.len > 0 ? put_bytes(at, now.data, now.len) : at;
		}
	}
	put_header(second, IMAGE_SECOND_NETWORK, (size_t)(at - second) - TLV_HEADER);

	const bool drafted =
		pqmqtt_manager_draft(publisher, (struct pqmqtt_span){list, (size_t)(at - list)});

	pqc_wipe(list, sizeof(list));
	return drafted;
}

bool pqmqtt_draft_second_network(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes)
{
	uint8_t change[TLV_HEADER + 1 + CHANGES_MAX];

	/* The move is drafted only to see that it could be made. */
	if (changes.len > 0 && !draft_move(publisher, changes, SECOND_FORMER)) {
		return false;
	}

	const size_t len = changes.len > 0 ? 1 + changes.len : 0;

	put_bytes(put8(put_header(change, IMAGE_SECOND_NETWORK, len), SECOND_NEXT), changes.data,
		  changes.len);

	const bool drafted =
		pqmqtt_manager_draft(publisher, (struct pqmqtt_span){change, TLV_HEADER + len});

	pqc_wipe(change, sizeof(change));
	return drafted;
}

static void change_network(struct pqmqtt_publisher *publisher, const uint8_t *image)
{
	pqmqtt_manager_apply(publisher, image);
	pqmqtt_publisher_link(publisher, false);
	pqmqtt_tell(publisher, PQMQTT_EVENT_SETTINGS);
	pqmqtt_tell(publisher, PQMQTT_EVENT_NETWORK);
}

void pqmqtt_start_trial(struct pqmqtt_publisher *publisher, bool ordered)
{
	publisher->manager->trial_until = after_timeouts(publisher, TRIAL_TIMEOUTS);
	publisher->manager->trial_was_ordered = ordered;
	publisher->manager->switch_at = PQMQTT_NEVER;
	change_network(publisher, publisher->manager->draft);
}

void pqmqtt_end_trial(struct pqmqtt_publisher *publisher, bool answered)
{
	struct pqmqtt_manager *manager = publisher->manager;
	const uint8_t outcome = manager->trial_was_ordered ? OUTCOME_DONE : manager->slot.outcome;

	manager->trial_until = PQMQTT_NEVER;
	if (!answered || pqmqtt_manager_commit(publisher, manager->slot.counter, outcome) != 0) {
		change_network(publisher, manager->image);
		pqc_wipe(manager->draft, manager->image_size);
	}
	pqmqtt_contact_probe_by(&publisher->contact, 0);
}

bool pqmqtt_follow_contact(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_manager *manager = publisher->manager;

	if ((publisher->link_up && publisher->contact.phase == PHASE_LIVE) ||
	    pqmqtt_second_network(publisher) == SECOND_NONE) {
		manager->switch_at = PQMQTT_NEVER;
	} else if (manager->switch_at == PQMQTT_NEVER) {
		manager->switch_at = after_timeouts(publisher, SWITCH_TIMEOUTS);
	} else if (pqmqtt_now(publisher) >= manager->switch_at) {
		const struct pqmqtt_span second =
			pqmqtt_image_find(manager->image, IMAGE_SECOND_NETWORK);

		manager->switch_at = PQMQTT_NEVER;
		if (draft_move(publisher, (struct pqmqtt_span){second.data + 1, second.len - 1},
			       second.data[0] == SECOND_NEXT ? SECOND_FORMER : SECOND_NEXT)) {
			pqmqtt_start_trial(publisher, false);
		} else {
			pqc_wipe(manager->draft, manager->image_size);
		}
		return true;
	}
	return false;
}
