/* SPDX-License-Identifier: Apache-2.0 */

/* Unix time from uptime and the subscriber's replies, with a bound on its error. */

#ifndef PQMQTT_SRC_CLOCK_H_
#define PQMQTT_SRC_CLOCK_H_

#include <stdbool.h>
#include <stdint.h>

/* At `uptime`, Unix time was within `error` of `uptime + offset`. All are microseconds. */
struct pqmqtt_clock_fix {
	uint64_t uptime;
	int64_t offset;
	uint32_t error;
};

/* Starts as zeroes. */
struct pqmqtt_clock {
	bool set;
	struct pqmqtt_clock_fix best;
	/* An earlier fix, from which the drift is measured. */
	struct pqmqtt_clock_fix anchor;
	int32_t drift_ppb;
	/* How fast the error's bound grows. */
	uint32_t growth_ppb;
};

/* A probe left at uptime t1, was held from Unix time t2 to t3, and its reply came at uptime t4. */
void pqmqtt_clock_observe(struct pqmqtt_clock *clock, uint64_t t1, uint64_t t2, uint64_t t3,
			  uint64_t t4);

/* Takes a time with no bound on its error, which serves until the clock is set. */
void pqmqtt_clock_assume(struct pqmqtt_clock *clock, uint64_t uptime, uint64_t unix_us);

/* Unix microseconds, or the uptime itself while no time is set or assumed. */
uint64_t pqmqtt_clock_time(const struct pqmqtt_clock *clock, uint64_t uptime);

/* The bound, or UINT32_MAX. */
uint32_t pqmqtt_clock_error(const struct pqmqtt_clock *clock, uint64_t uptime);

#endif /* PQMQTT_SRC_CLOCK_H_ */
