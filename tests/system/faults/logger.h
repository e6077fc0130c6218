/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A device cut down to its storage: the real outbox and state on modelled flash, beside a ledger of
 * all that they have promised. A broken promise ends the program with status 1.
 */

#ifndef TESTS_FAULTS_LOGGER_H_
#define TESTS_FAULTS_LOGGER_H_

#include "outbox.h"
#include "state.h"
#include "support/nor.h"

#define LEDGER_MAX 4096U

struct geometry {
	uint32_t sector_size;
	uint32_t state_sectors;
	uint32_t outbox_sectors;
	uint8_t write_size;
	bool refuse_when_full;
};

enum fate {
	/* Its append failed or was cut, so it may or may not turn up. */
	FATE_UNSURE,
	FATE_OWED,
	/* Delivered, or within a gap that the subscriber has heard of. */
	FATE_SETTLED,
};

struct entry {
	struct pqmqtt_sample_id id;
	uint8_t fate;
};

struct logger {
	struct geometry geometry;
	struct nor *chip;
	struct pqmqtt_flash state_flash;
	struct pqmqtt_flash outbox_flash;

	struct pqmqtt_state state;
	struct pqmqtt_outbox outbox;
	struct pqmqtt_sample_id next;

	/* The flash has been given a fault other than a power cut, so calls may fail. */
	bool ailing;
	/* Each store of the state has a number: the last begun, and the last that succeeded. */
	uint32_t stores_begun;
	uint32_t store_promised;
	uint32_t entries;
	struct entry ledger[LEDGER_MAX];
};

/* Says where the run is, for the message of a failure. */
extern char logger_context[160];

struct logger *logger_create(const struct geometry *geometry, uint64_t seed);
void logger_destroy(struct logger *logger);

/* Both must have been created with one geometry. A copy runs only once it is copied back. */
void logger_copy(struct logger *to, const struct logger *from);

/* Mounts both partitions, checks every promise, and stores the next boot. False: it did not. */
bool logger_boot(struct logger *logger);

/* Each stops keeping the ledger when the power fails. */
bool logger_append(struct logger *logger);
bool logger_store_state(struct logger *logger);
void logger_deliver(struct logger *logger, uint32_t samples);
void logger_report_gap(struct logger *logger);
void logger_idle(struct logger *logger);

#endif /* TESTS_FAULTS_LOGGER_H_ */
