/* SPDX-License-Identifier: Apache-2.0 */

/* Checks and obeys the site's commands. */

#include <errno.h>

#include "../units.h"
#include "manager.h"

#define OPERATION_SET         0x01
#define OPERATION_ROTATE      0x02
#define OPERATION_APPLICATION 0x03
#define OPERATION_UPDATE      0x04
#define OPERATION_RESTART     0x05
#define OPERATION_NEXT        0x06

/* counter(4) | operation(1) */
#define COMMAND_HEADER 5U
#define ARGUMENT_MAX   1024U

/* What a `set` reaches beyond the settings themselves. */
struct reach {
	bool network;
	bool site_ek;
};

static struct pqmqtt_span site_key(const struct pqmqtt_publisher *publisher)
{
	return pqmqtt_image_find(publisher->manager->image, IMAGE_SITE_MLDSA_KEY);
}

/* The body is that of a signed frame which has been parsed, so its trailer follows it. */
static bool is_from_site(const struct pqmqtt_publisher *publisher, struct pqmqtt_span body)
{
	const enum pqc_mldsa_set set = publisher->provision->mldsa;
	const struct pqmqtt_span key = site_key(publisher);
	const uint8_t *trailer = body.data + body.len;
	uint8_t context[CONTEXT_MAX];
	const struct pqc_mldsa_message message = {
		body.data - FRAME_HEADER, FRAME_HEADER + body.len + SIGNED_TRAILER, context,
		pqmqtt_write_context(context, "down", publisher->provision->name)};

	return key.data != NULL && key.data[0] == set &&
	       memcmp(trailer, key.data, KEY_HEADER) == 0 &&
	       pqc_mldsa_verify(set, key.data + KEY_HEADER, &message, trailer + SIGNED_TRAILER,
				PQC_MLDSA_SIG_BYTES(set)) == 0;
}

static bool is_next_site_key(const struct pqmqtt_publisher *publisher, struct pqmqtt_tlv key)
{
	const uint8_t *held = site_key(publisher).data;

	if (key.tag == IMAGE_SITE_MLKEM_KEY) {
		return pqc_mlkem_check_ek(publisher->provision->mlkem, key.value.data,
					  key.value.len) == 0;
	}
	return key.value.len > KEY_HEADER && key.value.data[0] == held[0] &&
	       get16(key.value.data + 1) > get16(held + 1);
}

static enum pqmqtt_outcome draft_settings(struct pqmqtt_publisher *publisher,
					  struct pqmqtt_span changes, struct reach *reach)
{
	struct pqmqtt_span rest = changes;
	struct pqmqtt_tlv tlv;

	while (pqmqtt_tlv_take(&rest, &tlv) > 0) {
		const enum image_access access = pqmqtt_image_access(tlv.tag);
		const bool key =
			(tlv.tag == IMAGE_SITE_MLKEM_KEY || tlv.tag == IMAGE_SITE_MLDSA_KEY) &&
			changes.len == TLV_HEADER + tlv.value.len &&
			is_next_site_key(publisher, tlv);

		if (!key && (changes.len > ARGUMENT_MAX || access == ACCESS_FIXED)) {
			return OUTCOME_INVALID;
		}
		if (tlv.tag == IMAGE_MODE && tlv.value.len == 1 &&
		    tlv.value.data[0] < PQMQTT_MODE_COUNT &&
		    (publisher->provision->modes >> tlv.value.data[0] & 1) == 0) {
			return OUTCOME_MODE_NOT_ALLOWED;
		}
		reach->network |= access == ACCESS_NETWORK;
		reach->site_ek |= tlv.tag == IMAGE_SITE_MLKEM_KEY;
	}
	return pqmqtt_manager_draft(publisher, changes) ? OUTCOME_DONE : OUTCOME_INVALID;
}

static int set(struct pqmqtt_publisher *publisher, uint32_t counter, struct pqmqtt_span changes)
{
	struct reach reach = {false, false};
	const enum pqmqtt_outcome outcome = draft_settings(publisher, changes, &reach);
	int ret;

	if (outcome != OUTCOME_DONE) {
		return pqmqtt_manager_record(publisher, counter, outcome);
	}
	if (reach.network) {
		/* Flash says that the trial failed until it succeeds, so a reset rolls back too. */
		ret = pqmqtt_manager_record(publisher, counter, OUTCOME_ROLLED_BACK);
		if (ret == 0 && pqmqtt_manager_draft(publisher, changes)) {
			pqmqtt_start_trial(publisher, true);
		}
		return ret;
	}
	ret = pqmqtt_manager_commit(publisher, counter, OUTCOME_DONE);
	if (ret == 0) {
		if (reach.site_ek) {
			pqmqtt_manager_rekey(publisher);
		}
		pqmqtt_tell(publisher, PQMQTT_EVENT_SETTINGS);
	}
	return ret;
}

static int rotate(struct pqmqtt_publisher *publisher, uint32_t counter)
{
	const enum pqmqtt_outcome outcome = pqmqtt_draft_next_keys(publisher);
	const int ret = outcome == OUTCOME_DONE
				? pqmqtt_manager_commit(publisher, counter, outcome)
				: pqmqtt_manager_record(publisher, counter, outcome);

	pqmqtt_plan_announcement(publisher);
	return ret;
}

static int hand_over(struct pqmqtt_publisher *publisher, uint32_t counter,
		     struct pqmqtt_span argument)
{
	const struct pqmqtt_platform *platform = publisher->platform;

	if (platform->command == NULL || argument.len > ARGUMENT_MAX) {
		return pqmqtt_manager_record(publisher, counter,
					     platform->command == NULL ? OUTCOME_UNKNOWN
								       : OUTCOME_INVALID);
	}

	/* The counter goes to flash first, so that no reset can make the application act twice. */
	const int ret = pqmqtt_manager_record(publisher, counter, OUTCOME_INTERRUPTED);

	if (ret == 0) {
		const int answer =
			platform->command(platform->context, argument.data, argument.len);

		publisher->manager->slot.outcome = answer == 0          ? OUTCOME_DONE
						   : answer == -ENOTSUP ? OUTCOME_UNKNOWN
									: OUTCOME_REFUSED;
		if (platform->reply != NULL) {
			publisher->manager->reply_len = (uint8_t)platform->reply(
				platform->context, publisher->manager->reply);
		}
		if (measuring != NULL && answer == 0) {
			measuring->take_command(publisher, argument);
		}
	}
	return ret;
}

static int restart(struct pqmqtt_publisher *publisher, uint32_t counter)
{
	if (publisher->platform->restart == NULL) {
		return pqmqtt_manager_record(publisher, counter, OUTCOME_UNKNOWN);
	}

	const int ret = pqmqtt_manager_record(publisher, counter, OUTCOME_DONE);

	if (ret == 0) {
		pqmqtt_plan_restart(publisher);
	}
	return ret;
}

static int obey(struct pqmqtt_publisher *publisher, uint32_t counter, uint8_t operation,
		struct pqmqtt_span argument)
{
	const struct pqmqtt_updating *updating = publisher->manager->updating;

	switch (operation) {
	case OPERATION_SET:
		return set(publisher, counter, argument);
	case OPERATION_ROTATE:
		return argument.len == 0
			       ? rotate(publisher, counter)
			       : pqmqtt_manager_record(publisher, counter, OUTCOME_INVALID);
	case OPERATION_APPLICATION:
		return hand_over(publisher, counter, argument);
	case OPERATION_UPDATE:
		return updating != NULL
			       ? updating->take_order(publisher, counter, argument)
			       : pqmqtt_manager_record(publisher, counter, OUTCOME_UNKNOWN);
	case OPERATION_RESTART:
		return restart(publisher, counter);
	case OPERATION_NEXT:
		return pqmqtt_draft_second_network(publisher, argument)
			       ? pqmqtt_manager_commit(publisher, counter, OUTCOME_DONE)
			       : pqmqtt_manager_record(publisher, counter, OUTCOME_INVALID);
	default:
		return pqmqtt_manager_record(publisher, counter, OUTCOME_UNKNOWN);
	}
}

int pqmqtt_take_command(struct pqmqtt_publisher *publisher, struct pqmqtt_span body)
{
	struct pqmqtt_span rest = body;
	struct pqmqtt_tlv command;

	if (pqmqtt_tlv_take(&rest, &command) <= 0 || rest.len != 0 || command.tag != TAG_COMMAND ||
	    command.value.len < COMMAND_HEADER) {
		return -EBADMSG;
	}

	const uint32_t counter = get32(command.value.data);
	const uint8_t operation = command.value.data[4];
	const struct pqmqtt_span argument = {command.value.data + COMMAND_HEADER,
					     command.value.len - COMMAND_HEADER};

	if (publisher->contact.phase != PHASE_LIVE || pqmqtt_is_on_trial(publisher)) {
		return -EBUSY;
	}
	/* On trial, an update would overwrite the image to go back to, and a restart go back to it.
	 */
	if (publisher->manager->update.order.phase == PQMQTT_UPDATE_TRIAL &&
	    (operation == OPERATION_UPDATE || operation == OPERATION_RESTART)) {
		return -EBUSY;
	}
	/* A repeat means that the status was lost. */
	pqmqtt_contact_probe_by(&publisher->contact, 0);
	if (counter <= GREATER(publisher->manager->slot.counter, publisher->finished_commands)) {
		return -EALREADY;
	}
	if (!is_from_site(publisher, body)) {
		return -EBADMSG;
	}
	return obey(publisher, counter, operation, argument);
}
