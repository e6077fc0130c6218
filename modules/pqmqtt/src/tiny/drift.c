/* SPDX-License-Identifier: Apache-2.0 */

#include "../drift.h"

/* With no drift measured the bound grows fast, so a stepped clock is soon followed too. */
void pqmqtt_clock_follow(struct pqmqtt_clock *clock, const struct pqmqtt_clock_fix *fix,
			 int64_t expected, uint32_t bound)
{
	(void)expected;
	if (fix->error <= bound) {
		clock->set = true;
		clock->best = *fix;
		clock->growth_ppb = DRIFT_MAX_PPB;
	}
}
