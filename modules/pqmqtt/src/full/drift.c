/* SPDX-License-Identifier: Apache-2.0 */

#include "../drift.h"

#include "../units.h"

/* An anchor gives way to a tighter fix while it is this young, and to any when it is that old. */
#define ANCHOR_YOUNG_US (US_PER_S / 2)
#define ANCHOR_OLD_US   (900 * US_PER_S)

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

void pqmqtt_clock_follow(struct pqmqtt_clock *clock, const struct pqmqtt_clock_fix *fix,
			 int64_t expected, uint32_t bound)
{
	/* Two bounds that do not meet mean that the subscriber's clock was stepped. */
	if (!clock->set || magnitude(fix->offset - expected) > (int64_t)bound + fix->error) {
		*clock = (struct pqmqtt_clock){
			.set = true, .best = *fix, .anchor = *fix, .growth_ppb = DRIFT_MAX_PPB};
	} else if (fix->error <= bound) {
		clock->best = *fix;
		measure_drift(clock, *fix);
	}
}
