/* SPDX-License-Identifier: Apache-2.0 */

#include "clock.h"

#include "units.h"

/* Assumed: the two clocks' rates differ by less than this, and change by less than that. */
#define DRIFT_MAX_PPB UINT32_C(500000)
#define WANDER_PPB    UINT32_C(10000)

/* An anchor gives way to a tighter fix while it is this young, and to any when it is that old. */
#define ANCHOR_YOUNG_US (US_PER_S / 2)
#define ANCHOR_OLD_US   (900 * US_PER_S)

/* Times between these keep every sum and product below within 63 bits. */
#define UPTIME_LIMIT (UINT64_C(1) << 48)
#define UNIX_LIMIT   (UINT64_C(1) << 60)

static int64_t magnitude(int64_t value)
{
	return value < 0 ? -value : value;
}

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

#if !PQMQTT_TINY
static void measure_drift(struct pqmqtt_clock *clock, struct pqmqtt_clock_fix fix)
{
	const struct pqmqtt_clock_fix *anchor = &clock->anchor;

	if (fix.uptime < anchor->uptime + ANCHOR_YOUNG_US) {
		clock->anchor = fix.error < anchor->error ? fix : *anchor;
		return;
	}

	const bool old = fix.uptime - anchor->uptime > ANCHOR_OLD_US;
	const int64_t span_ms = (int64_t)((fix.uptime - anchor->uptime) / US_PER_MS);
	const int64_t growth =
		((int64_t)fix.error + anchor->error) * 1000000 / span_ms + WANDER_PPB;
	const int64_t change = fix.offset - anchor->offset;

	/* A change of over a microsecond a millisecond is a step, and no drift. */
	if (growth < (int64_t)(old ? DRIFT_MAX_PPB : clock->growth_ppb) &&
	    magnitude(change) < span_ms) {
		clock->drift_ppb = (int32_t)(change * 1000000 / span_ms);
		clock->growth_ppb = (uint32_t)growth;
	}
	if (old) {
		clock->anchor = fix;
	}
}
#endif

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
	const uint32_t bound = pqmqtt_clock_error(clock, middle);

#if PQMQTT_TINY
	/* With no drift measured the bound grows fast, so a stepped clock is soon followed too. */
	if (error <= bound) {
		clock->set = true;
		clock->best = fix;
		clock->growth_ppb = DRIFT_MAX_PPB;
	}
#else
	/* Two bounds that do not meet mean that the subscriber's clock was stepped. */
	if (!clock->set ||
	    magnitude(fix.offset - offset_at(clock, middle)) > (int64_t)bound + fix.error) {
		*clock = (struct pqmqtt_clock){
			.set = true, .best = fix, .anchor = fix, .growth_ppb = DRIFT_MAX_PPB};
	} else if (fix.error <= bound) {
		clock->best = fix;
		measure_drift(clock, fix);
	}
#endif
}
