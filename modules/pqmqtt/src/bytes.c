/* SPDX-License-Identifier: Apache-2.0 */

#include "bytes.h"

uint32_t pqmqtt_get32(const uint8_t *in)
{
	return (uint32_t)get16(in) << 16 | get16(in + 2);
}

uint64_t pqmqtt_get64(const uint8_t *in)
{
	return (uint64_t)get32(in) << 32 | get32(in + 4);
}

uint8_t *pqmqtt_put32(uint8_t *out, uint32_t value)
{
	return put16(put16(out, (uint16_t)(value >> 16)), (uint16_t)value);
}

uint8_t *pqmqtt_put64(uint8_t *out, uint64_t value)
{
	return put32(put32(out, (uint32_t)(value >> 32)), (uint32_t)value);
}
