/* SPDX-License-Identifier: Apache-2.0 */

/* Where a measurement reaches into the core. */

#ifndef PQMQTT_SRC_MEASURE_HOOKS_H_
#define PQMQTT_SRC_MEASURE_HOOKS_H_

#include <pqmqtt/measure.h>

#include "../sender.h"
#include "../tlv.h"

struct pqmqtt_measure {
	uint8_t ecdsa_key[PQMQTT_KEY_BYTES];
	uint64_t handshake_started_us;
	uint32_t handshake_us;
	/* Samples that the plan has yet to submit. */
	uint32_t left;
	/* The plan under way and the last that ended, or 0. */
	uint16_t running;
	uint16_t ended;
	uint8_t flags;
	bool end_untold;
	/* The batch in hand starts with a sample of the plan, due at these low bits of uptime. */
	bool stamped;
	uint32_t due_us;
};

struct pqmqtt_measuring {
	/* The application has accepted this command. */
	void (*take_command)(struct pqmqtt_publisher *publisher, struct pqmqtt_span command);
	void (*submitted)(struct pqmqtt_publisher *publisher);
	/* Ends the plan once its samples have left the outbox and the port. A probe then says so.
	 */
	void (*progress)(struct pqmqtt_publisher *publisher);
	void (*handshake_starts)(struct pqmqtt_publisher *publisher);
	void (*handshake_ends)(struct pqmqtt_publisher *publisher);
	/* Extends the health TLV that lies from `start` to `end`, and returns its new end. */
	uint8_t *(*extend_health)(struct pqmqtt_publisher *publisher, uint8_t *start, uint8_t *end);
	/* Takes a batch's TLVs before they are protected. */
	void (*take_batch)(struct pqmqtt_publisher *publisher, const struct pqmqtt_batch *batch,
			   const uint8_t *samples);
	/* Gives that batch its `queue` stage, which ended at `now`, however long the backlog is. */
	void (*queued)(const struct pqmqtt_publisher *publisher, struct pqmqtt_stages *stages,
		       uint64_t now);
	/* Signs the plain frame as the plan asks: with ECDSA, or else as the signer would. */
	int (*sign)(struct pqmqtt_publisher *publisher, uint32_t time, uint8_t *frame,
		    struct pqmqtt_outgoing *outgoing);
};

extern const struct pqmqtt_measuring pqmqtt_measuring;

/* A constant, so that other builds hold neither the hooks nor the tests for them. */
#ifdef PQMQTT_MEASURE
static const struct pqmqtt_measuring *const measuring = &pqmqtt_measuring;
#else
static const struct pqmqtt_measuring *const measuring = NULL;
#endif

#endif /* PQMQTT_SRC_MEASURE_HOOKS_H_ */
