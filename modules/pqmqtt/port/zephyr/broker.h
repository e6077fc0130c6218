/* SPDX-License-Identifier: Apache-2.0 */

/** @file One MQTT connection, from CONNECT until it breaks. */

#ifndef PQMQTT_ZEPHYR_BROKER_H_
#define PQMQTT_ZEPHYR_BROKER_H_

#include "exchange.h"

/** Why a connection ended. */
enum broker_end {
	BROKER_UNREACHABLE,
	BROKER_NO_ANSWER,
	BROKER_LOGIN_REFUSED,
	BROKER_CONNECTION_REFUSED,
	BROKER_TOPIC_REFUSED,
	/* These two follow a link that was up. */
	BROKER_CLOSED,
	BROKER_FELL_SILENT,
	/** We ended it, for pqmqtt_exchange_restart(). */
	BROKER_RESTARTED,
};

/** Logs in over the open link, and carries frames while it can. `retain` is the status's. */
enum broker_end pqmqtt_broker_serve(const struct pqmqtt_provision *provision, bool retain);

#endif /* PQMQTT_ZEPHYR_BROKER_H_ */
