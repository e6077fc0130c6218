/* SPDX-License-Identifier: Apache-2.0 */

#include "clock.h"

#include "drift.h"
#include "units.h"

/* Times between these keep every sum and product below within 63 bits. */
#define UPTIME_LIMIT (UINT64_C(1) << 48)
#define UNIX_LIMIT   (UINT64_C(1) << 60)

/* How far a rate carries a clock, between the best fix and `uptime`. */
static int64_t carried(const struct pqmqtt_clock *clock, uint64_t uptime, int64_t ppb)
{
	int64_t span = (int64_t)LESSER(uptime, UPTIME_LIMIT) - (int64_t)clock->best.uptime;

	return span / 1000 * ppb / 1000000;
}

static int64_t offset_at(const struct pqmqtt_clock *clock, uint64_t uptime)
{
	return clock->best.offset + (PQMQTT_TINY ? 0 : carried(clock, uptime, clock->drift_ppb));
}

void pqmqtt_clock_assume(struct pqmqtt_clock *clock, uint64_t uptime, uint64_t unix_us)
{
	if (!clock->set && uptime < UPTIME_LIMIT && unix_us >= UPTIME_LIMIT &&
	    unix_us < UNIX_LIMIT) {
		clock->best.offset = (int64_t)(unix_us - uptime);
	}
}

uint64_t pqmqtt_clock_time(const struct pqmqtt_clock *clock, uint64_t uptime)
{
	return uptime + (uint64_t)offset_at(clock, uptime);
}

uint32_t pqmqtt_clock_error(const struct pqmqtt_clock *clock, uint64_t uptime)
{
	/* The 3 covers the rounding of this and of the drift's own term. */
	int64_t error =
		clock->best.error + magnitude(carried(clock, uptime, clock->growth_ppb)) + 3;

	return clock->set && error < (int64_t)UINT32_MAX ? (uint32_t)error : UINT32_MAX;
}

/* Not inline: a second copy costs an 8-bit node 600 bytes. */
__attribute__((noinline)) void pqmqtt_clock_observe(struct pqmqtt_clock *clock, uint64_t t1,
						    uint64_t t2, uint64_t t3, uint64_t t4)
{
	if (t1 > t4 || t4 >= UPTIME_LIMIT || t4 - t1 > UINT32_MAX || t2 < UPTIME_LIMIT || t2 > t3 ||
	    t3 >= UNIX_LIMIT) {
		return;
	}

	const uint32_t trip = (uint32_t)(t4 - t1);
	const uint64_t held = t3 - t2;
	/* Half the time on the way, and what the clocks may have drifted meanwhile. */
	const uint32_t error = (trip - (uint32_t)LESSER(held, trip)) / 2 +
			       trip / (UINT32_C(2000000000) / DRIFT_MAX_PPB) + 2;
	const uint64_t middle = t1 + trip / 2;
	const struct pqmqtt_clock_fix fix = {middle, (int64_t)(t2 + held / 2 - middle), error};

	pqmqtt_clock_follow(clock, &fix, offset_at(clock, middle),
			    pqmqtt_clock_error(clock, middle));
}
