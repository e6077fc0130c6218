/* SPDX-License-Identifier: Apache-2.0 */

/** @file Acts on the core's events, and calls the application, all in the crypto thread. */

#ifndef PQMQTT_ZEPHYR_EVENTS_H_
#define PQMQTT_ZEPHYR_EVENTS_H_

#include "port.h"

/** Keeps the application's callbacks, and gives the platform its `event` and `command`. */
void pqmqtt_events_init(struct pqmqtt_platform *platform,
			const struct pqmqtt_client_config *config);

/** Shares these settings with other threads, now and whenever the core changes them. */
void pqmqtt_events_follow(const struct pqmqtt_provision *provision);

void pqmqtt_events_tell(const struct pqmqtt_client_event *event);

/** True once for each new session, of which the application has yet to be told. */
bool pqmqtt_events_take_session(void);

#endif /* PQMQTT_ZEPHYR_EVENTS_H_ */
