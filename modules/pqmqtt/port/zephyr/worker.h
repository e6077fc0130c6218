/* SPDX-License-Identifier: Apache-2.0 */

/** @file The crypto thread, as the public functions see it. */

#ifndef PQMQTT_ZEPHYR_WORKER_H_
#define PQMQTT_ZEPHYR_WORKER_H_

#include "port.h"

struct sample {
	uint64_t due_us;
	size_t len;
	uint8_t readings[CONFIG_PQMQTT_SAMPLE_SIZE];
};

/** Returns once the core is running, or else an error of pqmqtt_publisher_init(). */
int pqmqtt_worker_start(const struct pqmqtt_provision *provision,
			const struct pqmqtt_platform *hardware,
			const struct pqmqtt_client_config *config);

int pqmqtt_worker_submit(const struct sample *sample, k_timeout_t timeout);
int pqmqtt_worker_flush(k_timeout_t timeout);

/** Whether a session is confirmed, and the subscriber has answered over the present link. */
bool pqmqtt_worker_is_answered(void);

#endif /* PQMQTT_ZEPHYR_WORKER_H_ */
