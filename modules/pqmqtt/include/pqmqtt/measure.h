/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file What a program adds to be driven by `pqmqtt measure` (docs/reference/protocol.md).
 *
 * Build the core with PQMQTT_MEASURE and PQMQTT_MEASURE_SOURCES. The program gives application
 * commands to pqmqtt_plan_parse(), submits the plan's samples, and flushes after the last. The
 * core acts on the rest of a command that the program has accepted.
 *
 * Such a build can be told to send a sample only once, and to sign with ECDSA: never deploy it.
 */

#ifndef PQMQTT_MEASURE_H_
#define PQMQTT_MEASURE_H_

#include <pqmqtt/publisher.h>
#include <pqmqtt/readings.h>

#define PQMQTT_ECDSA_BYTES 64

/** The samples that a command asks for, and how far they have come. */
struct pqmqtt_plan {
	uint64_t start_us;
	/** 0: as fast as a backlog of under `window` samples allows. */
	uint32_t interval_us;
	uint32_t samples;
	uint32_t taken;
	uint16_t window;
	uint16_t payload;
	uint16_t tag;
	uint8_t flags;
};

enum pqmqtt_measure_signing {
	PQMQTT_MEASURE_PACKED,
	PQMQTT_MEASURE_CACHED,
	PQMQTT_MEASURE_ONLINE,
};

struct pqmqtt_measure_build {
	/** The modem's, or 0 if there is none. */
	uint32_t baud;
	/** The most bytes of readings in a sample. */
	uint16_t sample_size;
	enum pqmqtt_measure_signing signing;
	bool pqclean;
};

/** The program defines this. It runs in the publisher's thread. */
struct pqmqtt_measure_build pqmqtt_measure_build(void);

/** ECDSA P-256 over SHA-256 of the context's length, the context and the message, as r and s. */
int pqmqtt_measure_ecdsa(uint8_t signature[PQMQTT_ECDSA_BYTES], const uint8_t key[PQMQTT_KEY_BYTES],
			 const struct pqc_mldsa_message *message);

/**
 * Reads a command into a plan that starts at @p now_us. A failure leaves the plan as it was.
 *
 * @retval -ENOTSUP It is not a measurement command of this version.
 * @retval -EINVAL It is cut, or asks for what this build cannot do.
 */
PQC_MUST_CHECK int pqmqtt_plan_parse(struct pqmqtt_plan *plan, const uint8_t *data, size_t len,
				     uint64_t now_us);

/** When the next sample is due. PQMQTT_NEVER: there is none, or the backlog must first shrink. */
uint64_t pqmqtt_plan_due(const struct pqmqtt_plan *plan, uint32_t backlog, uint64_t now_us);

/** Writes the next sample into empty readings of the build's `sample_size`, and counts it. */
void pqmqtt_plan_take(struct pqmqtt_plan *plan, uint64_t due_us, struct pqmqtt_readings *readings);

#endif /* PQMQTT_MEASURE_H_ */
