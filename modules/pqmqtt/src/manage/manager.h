/* SPDX-License-Identifier: Apache-2.0 */

/* What the files of this folder share (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_MANAGE_MANAGER_H_
#define PQMQTT_SRC_MANAGE_MANAGER_H_

#include <pqmqtt/update.h>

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

/* The TLVs that end a status. */
#define STATUS_REPLY    0x01
#define STATUS_FIRMWARE 0x02

/* What the network that is not in use is. */
enum pqmqtt_second {
	SECOND_NONE = 0,
	SECOND_NEXT = 1,
	SECOND_FORMER = 2,
};

/* The last update that the site ordered, by the command with this counter. */
struct pqmqtt_order {
	uint32_t counter;
	uint32_t version;
	uint32_t size;
	uint32_t received;
	uint8_t phase;
	uint8_t fault;
};

struct pqmqtt_update {
	const struct pqmqtt_firmware *firmware;
	struct pqmqtt_order order;
	bool unsaved;
	bool flushed;
	/* Pulls since the last piece. */
	uint8_t tries;
	/* The count of delivered samples when the image's trial was last extended. */
	uint32_t delivered;
	uint64_t trial_until;
};

/* How this folder reaches update/, which is linked only if the configuration names it. */
struct pqmqtt_updating {
	/* It writes nothing to flash. */
	int (*start)(struct pqmqtt_publisher *publisher, const struct pqmqtt_firmware *firmware);
	int (*take_order)(struct pqmqtt_publisher *publisher, uint32_t counter,
			  struct pqmqtt_span argument);
	void (*take_piece)(struct pqmqtt_publisher *publisher, struct pqmqtt_span piece);
	int (*pull)(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
	uint8_t *(*put_report)(const struct pqmqtt_publisher *publisher, uint8_t *out);
	/* These three need the draft, so none is called while a network is on trial. */
	void (*install)(struct pqmqtt_publisher *publisher);
	uint64_t (*deadline)(const struct pqmqtt_publisher *publisher);
	bool (*idle)(struct pqmqtt_publisher *publisher);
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
	/* The network on trial is a command's, and not the second one. */
	bool trial_was_ordered;
	uint8_t reply_len;
	/* The settings in force after a reset. */
	uint8_t *image;
	uint8_t *draft;
	size_t image_size;
	const struct pqmqtt_updating *updating;
	uint64_t trial_until;
	uint64_t switch_at;
	uint64_t restart_at;
	/* PQMQTT_NEVER once a later probe has its reply. */
	uint64_t restart_planned_us;
	struct pqmqtt_update update;
	/* The application's, to the last command. */
	uint8_t reply[PQMQTT_REPLY_MAX];
	/* The whole publisher reads this. It is parsed from `image`, or on trial from `draft`. */
	struct pqmqtt_provision provision;
};

static inline bool pqmqtt_is_on_trial(const struct pqmqtt_publisher *publisher)
{
	return publisher->manager->trial_until != PQMQTT_NEVER;
}

/* manager.c */

/* Makes the draft: the image with these changes. False: the result is no valid image. */
bool pqmqtt_manager_draft(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes);

/* Stores the draft as the image. After -EIO nothing has changed, though it may at a reset. */
int pqmqtt_manager_commit(struct pqmqtt_publisher *publisher, uint32_t counter,
			  enum pqmqtt_outcome outcome);

/* Spends a counter on a command that changes no setting. */
int pqmqtt_manager_record(struct pqmqtt_publisher *publisher, uint32_t counter,
			  enum pqmqtt_outcome outcome);

/* Puts the image or the draft in force. */
void pqmqtt_manager_apply(struct pqmqtt_publisher *publisher, const uint8_t *image);

/* Loads the handshake's keys again, and shakes hands. */
void pqmqtt_manager_rekey(struct pqmqtt_publisher *publisher);

/* commands.c */
int pqmqtt_take_command(struct pqmqtt_publisher *publisher, struct pqmqtt_span body);

/* status.c */
uint8_t *pqmqtt_put_command_status(const struct pqmqtt_publisher *publisher, uint8_t *out);

/* networks.c */

/* Connects with the draft's settings, and holds the draft until the trial ends. */
void pqmqtt_start_trial(struct pqmqtt_publisher *publisher, bool ordered);
void pqmqtt_end_trial(struct pqmqtt_publisher *publisher, bool answered);
enum pqmqtt_second pqmqtt_second_network(const struct pqmqtt_publisher *publisher);

/* No changes leave no second network. False: they are not allowed, or do not fit. */
bool pqmqtt_draft_second_network(struct pqmqtt_publisher *publisher, struct pqmqtt_span changes);

/* Tries the other network if the device has been cut off for long. False: there was no work. */
bool pqmqtt_follow_contact(struct pqmqtt_publisher *publisher);

/* restart.c */
void pqmqtt_plan_restart(struct pqmqtt_publisher *publisher);

/* Due at `restart_at`. Asks the application first, and installs an image that is ready. */
void pqmqtt_try_restart(struct pqmqtt_publisher *publisher);
void pqmqtt_restart_now(struct pqmqtt_publisher *publisher);

/* keys.c */
int pqmqtt_make_first_keys(struct pqmqtt_publisher *publisher);
enum pqmqtt_outcome pqmqtt_draft_next_keys(struct pqmqtt_publisher *publisher);
void pqmqtt_plan_announcement(struct pqmqtt_publisher *publisher);
int pqmqtt_announce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
int pqmqtt_introduce_keys(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
void pqmqtt_take_key_receipt(struct pqmqtt_publisher *publisher, struct pqmqtt_span receipt);

#endif /* PQMQTT_SRC_MANAGE_MANAGER_H_ */
