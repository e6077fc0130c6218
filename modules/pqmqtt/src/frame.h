/* SPDX-License-Identifier: Apache-2.0 */

/* The outer form of frames (docs/reference/protocol.md). */

#ifndef PQMQTT_SRC_FRAME_H_
#define PQMQTT_SRC_FRAME_H_

#include <pqmqtt/platform.h>

#include "tlv.h"

#define FRAME_PLAIN        0x00
#define FRAME_SIGNED       0x01
#define FRAME_SEALED       0x02
#define FRAME_MESSAGE_1    0x10
#define FRAME_MESSAGE_2    0x11
#define FRAME_INTRODUCTION 0x12

/* A measurement baseline. */
#define ALG_ECDSA_P256 0x25

#define FRAME_HEADER   3U
#define SESSION_BYTES  8U
#define SEALED_HEADER  (FRAME_HEADER + SESSION_BYTES + 8U)
/* alg(1) | key_id(2) | time(4) | sig_len(2) */
#define SIGNED_TRAILER 9U

struct pqmqtt_frame {
	uint8_t type;
	/* What the frame's length field counts. */
	struct pqmqtt_span body;
};

/* Checks a frame's form, and the body of a plain or signed one. Returns 0 or -EBADMSG. */
int pqmqtt_frame_parse(struct pqmqtt_frame *frame, const uint8_t *data, size_t len);

#endif /* PQMQTT_SRC_FRAME_H_ */
