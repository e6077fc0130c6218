/* SPDX-License-Identifier: Apache-2.0 */

/* How a clock takes a fix. full/drift.c measures its drift, and tiny/drift.c only bounds it. */

#ifndef PQMQTT_SRC_DRIFT_H_
#define PQMQTT_SRC_DRIFT_H_

#include "clock.h"

/* Assumed: the two clocks' rates differ by less than this, and change by less than that. */
#define DRIFT_MAX_PPB UINT32_C(500000)
#define WANDER_PPB    UINT32_C(10000)

static inline int64_t magnitude(int64_t value)
{
	return value < 0 ? -value : value;
}

/* At the fix's uptime, the clock had the offset `expected`, to within `bound`. */
void pqmqtt_clock_follow(struct pqmqtt_clock *clock, const struct pqmqtt_clock_fix *fix,
			 int64_t expected, uint32_t bound);

#endif /* PQMQTT_SRC_DRIFT_H_ */
