/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The build option for an 8-bit node (docs/guide/avr.md).
 *
 * With PQMQTT_TINY defined as 1 in every file, the publisher sends in the mode `sealed` alone,
 * streams its handshakes, and keeps its timers and flash offsets in narrower types.
 */

#ifndef PQMQTT_TINY_H_
#define PQMQTT_TINY_H_

#ifndef PQMQTT_TINY
#define PQMQTT_TINY 0
#endif

/** Keeps a constant out of RAM, on a core whose plain pointers do not reach its flash. */
#ifdef __FLASH
#define PQMQTT_ROM __flash
#else
#define PQMQTT_ROM
#endif

#endif /* PQMQTT_TINY_H_ */
