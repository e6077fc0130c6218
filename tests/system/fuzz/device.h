/* SPDX-License-Identifier: Apache-2.0 */

/* One real publisher, and as much of a subscriber as it takes to send it authentic frames. */

#ifndef TESTS_FUZZ_DEVICE_H_
#define TESTS_FUZZ_DEVICE_H_

#include "core.h"
#include "flash.h"

#define MESSAGE_2_MAX PQMQTT_DOWNLINK_MIN(PQC_MLKEM_1024)
#define UNIX_NOW_US   UINT64_C(1800000000000000)

/* Its pointers lead into itself, so a copy that is assigned back to `device` restores it. */
struct device {
	union {
		struct pqmqtt_publisher publisher;
		uint8_t memory[PQMQTT_MEMORY_BYTES(PQC_MLKEM_1024,
						   PQMQTT_SIGN_PACKED_BYTES(PQC_MLDSA_44))];
	};
	struct pqmqtt_provision provision;
	struct pqmqtt_platform platform;
	struct flash state;
	struct flash outbox;
	uint64_t now;
	uint64_t noise;
	uint8_t site_ek[PQC_MLKEM_EK_BYTES(PQC_MLKEM_1024)];
};

extern struct device device;

/* A message 2 whose last 32 bytes are yet to be sealed, and the keys that it agrees. */
struct answer {
	uint8_t frame[MESSAGE_2_MAX];
	size_t len;
	struct {
		uint8_t reply[32];
		uint8_t up[32];
		uint8_t down[32];
		uint8_t id[8];
		uint8_t exported[32];
	} keys;
};

/* A blank device in mode `sealed`, with three samples to a frame. */
void device_provision(enum pqc_mlkem_set set, bool hybrid);

/* Without management. */
struct pqmqtt_config device_config(void);

/* Starts it, or starts it again, with the link up. */
void device_start(void);

/* Takes every frame that is due, as a network that loses them would. */
void device_drain(void);

/* Waits for a message 1, and answers it. */
void device_answer(struct answer *answer);

/* Seals the 16 bytes of `welcome` into the end of a copy of an answer's frame. */
void seal_welcome(const struct answer *answer, uint8_t *frame, const uint8_t *welcome);

/* Takes the device through a handshake as far as message 2. */
void device_welcome(uint32_t highest_boot);

/* Seals a frame under the device's present keys, even if they are zeroes. */
struct block device_seal(uint64_t counter, struct pqmqtt_span inner);

/* Whether a publisher differs from an earlier copy in no more than its count of dropped frames. */
bool device_only_dropped(struct pqmqtt_publisher *before);

#endif /* TESTS_FUZZ_DEVICE_H_ */
