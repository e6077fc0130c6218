/* SPDX-License-Identifier: Apache-2.0 */

/** @file The core's status, as the crypto thread shares it with others. */

#ifndef PQMQTT_ZEPHYR_STATUS_H_
#define PQMQTT_ZEPHYR_STATUS_H_

#include "port.h"

/** The worst first. Each lasts until its own step works again. */
enum problem_kind {
	PROBLEM_STORE,
	PROBLEM_FRAME,
	PROBLEM_SESSION,
	PROBLEM_SIZE,
	PROBLEM_COUNT
};

/* For the crypto thread. */

/** Logs a problem once, and keeps it. NULL ends it. */
void pqmqtt_status_report(enum problem_kind kind, const char *problem);

/** Lets other threads see the status and the worst problem, and ends the flushes that are over. */
void pqmqtt_status_share(const struct pqmqtt_publisher *publisher);

/** Starts a flush, if this request is a new one. */
void pqmqtt_status_take_flush(struct pqmqtt_publisher *publisher, atomic_val_t request);

/* For other threads. */

/** Gives the core's status as it last was, and returns its problem, or NULL. */
const char *pqmqtt_status_get(struct pqmqtt_status *status);

/** Waits until that request's samples have all left the outbox. Returns 0 or -ETIMEDOUT. */
int pqmqtt_status_await_flush(atomic_val_t request, k_timeout_t timeout);

#endif /* PQMQTT_ZEPHYR_STATUS_H_ */
