/* SPDX-License-Identifier: Apache-2.0 */

/* What the files of this folder share (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_MANAGE_MANAGER_H_
#define PQMQTT_SRC_MANAGE_MANAGER_H_

#include <pqmqtt/management.h>

#include "../core.h"
#include "edit.h"
#include "slots.h"

#define NEXT_KEYS_BYTES (PQC_MLDSA_SEED_BYTES + PQC_MLKEM_SEED_BYTES)

enum pqmqtt_outcome {
	OUTCOME_DONE = 0,
	OUTCOME_UNKNOWN = 1,
	OUTCOME_INVALID = 2,
	OUTCOME_MODE_NOT_ALLOWED = 3,
	OUTCOME_ROLLED_BACK = 4,
	OUTCOME_TRYING = 5,
	OUTCOME_REFUSED = 6,
	OUTCOME_INTERRUPTED = 7,
};

/* Small members come first: ARMv6-M reaches a byte in one instruction only within 32 bytes. */
struct pqmqtt_manager {
	/* The header that goes with `image`, and the slot that has them. */
	struct pqmqtt_slot slot;
	uint8_t slot_index;
	/* Frames of new keys sent since the last receipt. The new key signs the odd ones. */
	uint8_t announcements;
	/* The coming message 1 has had its introduction. */
	bool introduced;
	/* The settings in force after a reset. */
	uint8_t *image;
	uint8_t *draft;
	size_t image_size;
	/* The whole publisher reads this. It is parsed from `image`, or on trial from `draft`. */
	struct pqmqtt_provision provision;
};

static inline bool pqmqtt_is_on_trial(const struct pqmqtt_publisher *publisher)
{
	return publisher->trial_until != PQMQTT_NEVER;
}

/* manager.c */

/* Makes the draft: the image with these changes. False: the result is no valid image. */
bool pqmqtt_manager_draft(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes);

/* Stores the draft as the image. After -EIO nothing has changed, though it may at a reset. */
int pqmqtt_manager_commit(struct pqmqtt_publisher *publisher, uint32_t counter,
			  enum pqmqtt_outcome outcome);

/* Puts the image or the draft in force. */
void pqmqtt_manager_apply(struct pqmqtt_publisher *publisher, const uint8_t *image);

/* Loads the handshake's keys again, and shakes hands. */
void pqmqtt_manager_rekey(struct pqmqtt_publisher *publisher);

/* commands.c */
int pqmqtt_take_command(struct pqmqtt_publisher *publisher, struct pqmqtt_span body);
void pqmqtt_end_trial(struct pqmqtt_publisher *publisher, bool answered);
uint8_t *pqmqtt_put_command_status(const struct pqmqtt_publisher *publisher, uint8_t *out);

/* keys.c */
int pqmqtt_make_first_keys(struct pqmqtt_publisher *publisher);
enum pqmqtt_outcome pqmqtt_draft_next_keys(struct pqmqtt_publisher *publisher);
void pqmqtt_plan_announcement(struct pqmqtt_publisher *publisher);
int pqmqtt_announce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
int pqmqtt_introduce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
void pqmqtt_take_key_receipt(struct pqmqtt_publisher *publisher, struct pqmqtt_span receipt);

#endif /* PQMQTT_SRC_MANAGE_MANAGER_H_ */
