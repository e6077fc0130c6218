/* SPDX-License-Identifier: Apache-2.0 */

/* The publisher's state, and what core.c offers every file that works on it. */

#ifndef PQMQTT_SRC_CORE_H_
#define PQMQTT_SRC_CORE_H_

#include "contact.h"
#include "control.h"
#include "full/record.h"
#include "handshake.h"
#include "measure/hooks.h"
#include "sender.h"
#include "signer.h"
#include "state.h"

/* Timing reports that can wait for a frame. */
#define TIMINGS_MAX 8U
/* The newest samples whose due time is remembered, for their `queue` stage. */
#define RECENT      16U

/* No true number from the site is higher. It is Unix time in 2105, and leaves 16 million more. */
#define SITE_NUMBER_MAX UINT32_C(0xFF000000)

/* How the core reaches manage/, which is linked only if the configuration names it. */
struct pqmqtt_management {
	/* Replaces the provision with the device's own copy. It writes nothing to flash. */
	int (*load)(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config);
	int (*make_keys)(struct pqmqtt_publisher *publisher);
	uint8_t *(*put_status)(const struct pqmqtt_publisher *publisher, uint8_t *out);
	/* Due at `announce_at`. */
	int (*announce)(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
	/* Due before each message 1, for as long as it writes a frame. */
	int (*introduce)(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
	int (*take_command)(struct pqmqtt_publisher *publisher, struct pqmqtt_span body);
	void (*take_key_receipt)(struct pqmqtt_publisher *publisher, struct pqmqtt_span receipt);
	void (*take_reply)(struct pqmqtt_publisher *publisher, uint64_t t1);
	void (*take_piece)(struct pqmqtt_publisher *publisher, struct pqmqtt_span piece);
	/* Due at `pull_at`. */
	int (*pull)(struct pqmqtt_publisher *publisher, uint8_t *buffer, size_t *len);
	/* As the publisher's own functions of these names. */
	uint64_t (*deadline)(const struct pqmqtt_publisher *publisher);
	bool (*idle)(struct pqmqtt_publisher *publisher);
};

/*
 * Small members that are used often come first: one instruction of ARMv6-M reaches a byte only
 * within 32 bytes, and a word within 128. Members that an 8-bit node lacks are for full/, manage/
 * and measure/ alone.
 */
struct pqmqtt_publisher {
	const struct pqmqtt_platform *platform;
	const struct pqmqtt_provision *provision;
	/* Frames that the port has yet to report as sent. */
	uint8_t unsent_frames;
	bool link_up;
	bool link_was_up;
	bool noise_failed;

#if !PQMQTT_TINY
	uint8_t timing_count;
	/* The length of the last frame of samples that awaits a receipt. */
	uint16_t frame_len;
	/* Of the last sample that a receipt freed. */
	uint32_t delivered_boot;
	/* NULL, or the management and its own state. */
	const struct pqmqtt_management *management;
	struct pqmqtt_manager *manager;
	uint64_t announce_at;
	uint64_t pull_at;
	uint64_t checkpoint_at;
	uint64_t report_at;
#endif

	/* After a failure, nothing is built before this. */
	pqmqtt_ticks build_at;
	size_t uplink_size;
	/* The boot that this session's probes announce, and the highest that any probe has. */
	uint32_t claimed_boot;
	uint32_t announced_boot;
	/* The marks of the last two probes, newest first. A third unanswered one ends a session. */
	uint32_t probes[2];
	/* Holds `boot`, `count` and the counts that no part keeps for itself. */
	struct pqmqtt_status status;
	size_t memory_size;
	uint64_t handshake_sent_us;

	struct pqmqtt_contact contact;
	struct pqmqtt_state state;
	struct pqmqtt_outbox outbox;
	struct pqmqtt_sender sender;
	struct pqmqtt_drbg drbg;
	struct pqmqtt_clock clock;
	struct pqmqtt_session session;
	struct pqmqtt_handshake handshake;

#if !PQMQTT_TINY
	struct pqmqtt_signer signer;
	struct pqmqtt_losses losses;
	size_t manager_size;
	/* Message 2's command counter. */
	uint32_t finished_commands;
	uint32_t settings_errors;
	/* When the link came up, or PQMQTT_NEVER while it is down. */
	uint64_t linked_us;
	/* After a failure, nothing is erased ahead before this. */
	uint64_t erase_at;
	uint64_t due_us[RECENT];
	uint8_t timings[TIMINGS_MAX * TIMING_TLV_BYTES];
	struct pqmqtt_measure measure;
#endif
};

static inline uint64_t pqmqtt_now(const struct pqmqtt_publisher *publisher)
{
	return publisher->platform->uptime_us(publisher->platform->context);
}

static inline pqmqtt_ticks pqmqtt_ticks_now(const struct pqmqtt_publisher *publisher)
{
	return TICKS_OF_US(pqmqtt_now(publisher));
}

/* What is kept of a probe's t1. It is never 0, which stands for no probe. */
static inline uint32_t pqmqtt_probe_mark(uint64_t t1)
{
	return (uint32_t)t1 << 1 | 1;
}

/* Mixes an uptime that the network decided into the generator (docs/design/cryptography.md). */
void pqmqtt_mix_time(struct pqmqtt_publisher *publisher, uint64_t uptime_us);

void pqmqtt_emit(const struct pqmqtt_publisher *publisher, struct pqmqtt_event event);

/* Emits an event that has only a type. */
void pqmqtt_tell(const struct pqmqtt_publisher *publisher, enum pqmqtt_event_type type);

/* Mixes new noise into the generator, by way of `scratch`, and sets `noise_failed`. */
void pqmqtt_gather_noise(struct pqmqtt_publisher *publisher, uint8_t *scratch);

/*
 * Takes the next boot number and seeds the generator. Nothing uses either until both are stored.
 * `seed` is the provision's, in RAM, and may lie in the scratch.
 */
int pqmqtt_begin_boot(struct pqmqtt_publisher *publisher, const uint8_t *seed, uint8_t *scratch);

/* A signed frame's `time`. */
uint32_t pqmqtt_signing_time(const struct pqmqtt_publisher *publisher);

/* In publisher.c. Frees what receipts cover, and reports it and any failure of the flash. */
void pqmqtt_settle(struct pqmqtt_publisher *publisher);

#endif /* PQMQTT_SRC_CORE_H_ */
