/* SPDX-License-Identifier: Apache-2.0 */

/** @file The link, as Zephyr's MQTT library sees it. */

#ifndef PQMQTT_ZEPHYR_TRANSPORT_H_
#define PQMQTT_ZEPHYR_TRANSPORT_H_

#include <zephyr/kernel.h>

/** The client's custom_transport_data. */
struct transport {
	/** A write that has not ended by then fails with -ETIMEDOUT. */
	k_timepoint_t deadline;
	/** When the last write's last byte left. */
	uint64_t sent_us;
	/** When bytes last came, on the kernel's clock. */
	int64_t heard_ms;
};

#endif /* PQMQTT_ZEPHYR_TRANSPORT_H_ */
