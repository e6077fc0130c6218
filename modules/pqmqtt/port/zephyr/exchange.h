/* SPDX-License-Identifier: Apache-2.0 */

/** @file What passes between the crypto thread and the network thread. */

#ifndef PQMQTT_ZEPHYR_EXCHANGE_H_
#define PQMQTT_ZEPHYR_EXCHANGE_H_

#include "port.h"

struct uplink {
	void *fifo_reserved;
	struct pqmqtt_outgoing outgoing;
	/** When the last byte left, or PQMQTT_NEVER if it did not. */
	uint64_t sent_us;
	uint8_t data[CONFIG_PQMQTT_UPLINK_SIZE];
};

struct downlink {
	/** Set: the crypto thread owns the rest. Clear: the network thread does. */
	atomic_t full;
	/** As announced. The data of a message that does not fit is meaningless. */
	size_t len;
	uint64_t arrived_us;
	uint8_t data[DOWNLINK_SIZE];
};

struct exchange {
	atomic_t restarts;
	/** The last restart before the present attempt. It changes only while the link is down. */
	atomic_t restart_served;
	struct k_fifo to_send;
	struct k_fifo returned;
	/** Counts the link's changes, so it is odd while the link is up. */
	atomic_t link;
	/** The cause and the remedy of the link being down, or NULL. */
	atomic_ptr_t problem;
	struct downlink downlink;
};

extern struct exchange pqmqtt_exchange;

/** Ends the crypto thread's sleep, or its next. Any thread may call it. */
void pqmqtt_exchange_wake(void);
void pqmqtt_exchange_sleep(k_timeout_t timeout);

/**
 * Lets the link have a frame that is being sealed, up to @p end, or with NULL all of it. Returns
 * whether any was held back before.
 */
bool pqmqtt_exchange_release(const uint8_t *end);

/** Waits until these bytes are released. A link asks for a frame's bytes in order. */
void pqmqtt_exchange_await(const uint8_t *data, size_t len);

/** Drops the link, and tries at once with the settings now shared. Returns the restart's number. */
atomic_val_t pqmqtt_exchange_restart(void);

/** False from a restart until the link from before it is down. */
bool pqmqtt_exchange_is_current(void);

#endif /* PQMQTT_ZEPHYR_EXCHANGE_H_ */
