/* SPDX-License-Identifier: Apache-2.0 */

/* Finds the size of batch that a broker lets through. gauge.c has the rules. */

#ifndef PQMQTT_SRC_GAUGE_H_
#define PQMQTT_SRC_GAUGE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeroes. */
struct pqmqtt_gauge {
	/* The most bytes of samples in a batch of several, or 0 for no limit. */
	uint16_t limit;
	/* The limit doubles once `passed` batches near it have reached `wanted`. */
	uint16_t passed;
	uint16_t wanted;
	/* The evidence that the oldest flight is too large. */
	uint8_t strikes;
	/* A reply or a new link has come since that flight last left. */
	bool heard;
};

/* The oldest flight leaves. It has left `before`, and has `timed_out` on this link before. */
void pqmqtt_gauge_leaves(struct pqmqtt_gauge *gauge, bool before, bool timed_out);

/* Halves the limit, from the length of a batch that does not pass. */
void pqmqtt_gauge_shrink(struct pqmqtt_gauge *gauge, size_t len);

/* The oldest flight, of `len` bytes, has its receipt. */
void pqmqtt_gauge_landed(struct pqmqtt_gauge *gauge, size_t len);

/* The oldest flight seems too large. It goes alone, and smaller if it can. */
bool pqmqtt_gauge_suspects(const struct pqmqtt_gauge *gauge);

/* It can be no smaller, and still does not pass. */
bool pqmqtt_gauge_is_stuck(const struct pqmqtt_gauge *gauge);

#endif /* PQMQTT_SRC_GAUGE_H_ */
