/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The build option for an 8-bit node (docs/guide/avr.md).
 *
 * Built from PQMQTT_TINY_SOURCES, with PQMQTT_TINY defined as 1 in every file, the publisher sends
 * in the mode `sealed` alone, streams its handshakes, and keeps its timers and flash offsets in
 * narrower types.
 */

#ifndef PQMQTT_TINY_H_
#define PQMQTT_TINY_H_

#include <stdint.h>

#ifndef PQMQTT_TINY
#define PQMQTT_TINY 0
#endif

/** Text that stays in the provisioning image, with no NUL. */
struct pqmqtt_text {
	const uint8_t *data;
	uint8_t len;
};

/* The public sizes and types that depend on it. The headers that use them say what they are. */
#if PQMQTT_TINY
/** A region of flash is under 32 KB, and a sector at most 512 bytes. */
typedef uint16_t pqmqtt_offset;
#define PQMQTT_READINGS_MAX                     160
#define PQMQTT_CORE_BYTES                       (sizeof(void *) == 2 ? 824U : 1024U)
#define PQMQTT_KEYS_BYTES(mlkem, signing_bytes) 0U
#define PQMQTT_NETWORK_TEXT(name, most)         struct pqmqtt_text name
#else
typedef uint32_t pqmqtt_offset;
#define PQMQTT_READINGS_MAX                     950
#define PQMQTT_CORE_BYTES                       2048U
#define PQMQTT_KEYS_BYTES(mlkem, signing_bytes) (2U * PQC_MLKEM_DK_BYTES(mlkem) + (signing_bytes))
#define PQMQTT_NETWORK_TEXT(name, most)         char name[(most) + 1]
#endif

/** Keeps a constant out of RAM, on a core whose plain pointers do not reach its flash. */
#ifdef __FLASH
#define PQMQTT_ROM __flash
#else
#define PQMQTT_ROM
#endif

#endif /* PQMQTT_TINY_H_ */
