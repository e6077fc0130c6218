/* SPDX-License-Identifier: Apache-2.0 */

/* Arithmetic on times and sizes. */

#ifndef PQMQTT_SRC_UNITS_H_
#define PQMQTT_SRC_UNITS_H_

#include <stdint.h>

#include <pqmqtt/tiny.h>

#define US_PER_MS UINT64_C(1000)
#define US_PER_S  UINT64_C(1000000)

/* The unit of timers: a microsecond, or 65,536 of them, which 31 bits count for four years. */
#if PQMQTT_TINY
typedef uint32_t pqmqtt_ticks;
#define TICK_SHIFT      16
#define TICKS_OF_MS(ms) (((uint32_t)(ms) >> 6) + 1)
#define TICKS_OF_S(s)   ((uint32_t)(s)*61 / 4)
#else
typedef uint64_t pqmqtt_ticks;
#define TICK_SHIFT      0
#define TICKS_OF_MS(ms) ((ms)*US_PER_MS)
#define TICKS_OF_S(s)   ((s)*US_PER_S)
#endif
#define TICKS_OF_US(us) ((pqmqtt_ticks)((us) >> TICK_SHIFT))
#define NEVER           ((pqmqtt_ticks)UINT64_MAX)

/* For what an 8-bit node leaves out: signing, management, timing reports and idle work. */
#if PQMQTT_TINY
#define UNLESS_TINY(...)
#else
#define UNLESS_TINY(...) __VA_ARGS__
#endif

#define LESSER(a, b)  ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* The microseconds from one uptime to another, held within 0 and UINT32_MAX - 1. */
static inline uint32_t elapsed_us(uint64_t from, uint64_t to)
{
	return to > from ? (uint32_t)LESSER(to - from, UINT32_MAX - 1) : 0;
}

#endif /* PQMQTT_SRC_UNITS_H_ */
