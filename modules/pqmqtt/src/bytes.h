/* SPDX-License-Identifier: Apache-2.0 */

/* Big-endian integers. Each put returns the byte after what it wrote. */

#ifndef PQMQTT_SRC_BYTES_H_
#define PQMQTT_SRC_BYTES_H_

#include <stdint.h>
#include <string.h>

/* These are too long for each file of a small image to have its own copy. */
uint32_t pqmqtt_get32(const uint8_t *in);
uint64_t pqmqtt_get64(const uint8_t *in);
uint8_t *pqmqtt_put32(uint8_t *out, uint32_t value);
uint8_t *pqmqtt_put64(uint8_t *out, uint64_t value);

#define get32 pqmqtt_get32
#define get64 pqmqtt_get64
#define put32 pqmqtt_put32
#define put64 pqmqtt_put64

static inline uint16_t get16(const uint8_t *in)
{
	return (uint16_t)((uint16_t)in[0] << 8 | in[1]);
}

static inline uint8_t *put8(uint8_t *out, uint8_t value)
{
	*out = value;
	return out + 1;
}

static inline uint8_t *put16(uint8_t *out, uint16_t value)
{
	return put8(put8(out, (uint8_t)(value >> 8)), (uint8_t)value);
}

static inline uint8_t *put_bytes(uint8_t *out, const void *data, size_t len)
{
	memcpy(out, data, len);
	return out + len;
}

#endif /* PQMQTT_SRC_BYTES_H_ */
