/* SPDX-License-Identifier: Apache-2.0 */

/* The control TLVs of sealed frames (docs/reference/protocol.md). Each put returns its end. */

#ifndef PQMQTT_SRC_CONTROL_H_
#define PQMQTT_SRC_CONTROL_H_

#include <pqmqtt/publisher.h>

#include "clock.h"
#include "outbox.h"

#define TAG_PROBE   0x03
#define TAG_REPLY   0x04
#define TAG_RECEIPT 0x05
#define TAG_GAP     0x06
#define TAG_TIMING  0x07
#define TAG_HEALTH  0x08

#define TAG_COMMAND     0x09
#define TAG_STATUS      0x0A
#define TAG_NEW_KEYS    0x0B
#define TAG_KEY_RECEIPT 0x0C
#define TAG_PULL        0x60
#define TAG_PIECE       0x61

#define REPLY_BYTES      24U
#define RECEIPT_ENTRY    12U
#define TIMING_TLV_BYTES (TLV_HEADER + 31U)

uint8_t *pqmqtt_put_probe(uint8_t *out, uint64_t now, uint32_t boot,
			  const struct pqmqtt_clock *clock);
uint8_t *pqmqtt_put_gap(uint8_t *out, const struct pqmqtt_gap *gap);
uint8_t *pqmqtt_put_timing(uint8_t *out, const struct pqmqtt_outgoing *frame);
uint8_t *pqmqtt_put_health(uint8_t *out, uint64_t now, const struct pqmqtt_status *status,
			   const struct pqmqtt_platform *platform);
/* Adds a field to the health TLV that lies from `health` to `end`. */
uint8_t *pqmqtt_add_health(uint8_t *health, uint8_t *end, uint8_t field, uint32_t value);

/* Checks the lengths of a downlink body's control TLVs. Returns 0 or -EBADMSG. */
int pqmqtt_check_downlink(struct pqmqtt_span body);

#endif /* PQMQTT_SRC_CONTROL_H_ */
