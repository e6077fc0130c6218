/* SPDX-License-Identifier: Apache-2.0 */

/* The layout of a measurement command and of its samples (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_MEASURE_PLAN_H_
#define PQMQTT_SRC_MEASURE_PLAN_H_

#include <pqmqtt/measure.h>

#include "../tlv.h"

#define PLAN_VERSION 1U
/* An ECDSA key may follow. */
#define PLAN_BYTES   20U

#define PLAN_NO_RESEND 0x01U
#define PLAN_ECDSA     0x02U
#define PLAN_HANDSHAKE 0x04U

/* tag(2) | index(4) | due(4) */
#define STAMP_BYTES 10U
#define STAMP_DUE   6U

#endif /* PQMQTT_SRC_MEASURE_PLAN_H_ */
