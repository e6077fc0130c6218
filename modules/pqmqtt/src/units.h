/* SPDX-License-Identifier: Apache-2.0 */

/* Arithmetic on times and sizes. */

#ifndef PQMQTT_SRC_UNITS_H_
#define PQMQTT_SRC_UNITS_H_

#include <stdint.h>

#include <pqmqtt/tiny.h>

#define US_PER_MS UINT64_C(1000)
#define US_PER_S  UINT64_C(1000000)

/*
 * The core's own types that an 8-bit node narrows; pqmqtt/tiny.h has the public ones. Ticks are the
 * unit of timers: a microsecond, or 65,536 of them, which 31 bits count for four years. A place is
 * described in ring.h.
 */
#if PQMQTT_TINY
typedef uint32_t pqmqtt_ticks;
#define TICK_SHIFT      16
#define TICKS_OF_MS(ms) (((uint32_t)(ms) >> 6) + 1)
#define TICKS_OF_S(s)   ((uint32_t)(s)*61 / 4)
typedef uint32_t pqmqtt_place;
#define PLACE_SHIFT 10
#else
typedef uint64_t pqmqtt_ticks;
#define TICK_SHIFT      0
#define TICKS_OF_MS(ms) ((ms)*US_PER_MS)
#define TICKS_OF_S(s)   ((s)*US_PER_S)
typedef uint64_t pqmqtt_place;
#define PLACE_SHIFT     32
#endif
#define TICKS_OF_US(us) ((pqmqtt_ticks)((us) >> TICK_SHIFT))
#define NEVER           ((pqmqtt_ticks)UINT64_MAX)

#define LESSER(a, b)  ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* The microseconds from one uptime to another, held within 0 and UINT32_MAX - 1. */
static inline uint32_t elapsed_us(uint64_t from, uint64_t to)
{
	return to > from ? (uint32_t)LESSER(to - from, UINT32_MAX - 1) : 0;
}

#endif /* PQMQTT_SRC_UNITS_H_ */
