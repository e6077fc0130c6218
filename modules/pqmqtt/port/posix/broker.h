/* SPDX-License-Identifier: Apache-2.0 */

/* Keeps a publisher connected to its broker, through libmosquitto. */

#ifndef PQMQTT_POSIX_BROKER_H_
#define PQMQTT_POSIX_BROKER_H_

#include <poll.h>

#include <pqmqtt/publisher.h>

#include "sieve.h"

struct broker {
	const struct pqmqtt_provision *provision;
	struct pqmqtt_publisher *publisher;
	struct mosquitto *client;
	/* Open while there is a client. */
	struct sieve sieve;
	/* Why the broker has turned this connection down, or NULL. */
	const char *refusal;
	/* When to connect, or to give up on an attempt. */
	uint64_t act_at;
	/* The last thing said about the broker, so that retries do not repeat it. */
	const char *trouble;
	/* From this uptime on, the connection counts as one that has lasted. */
	uint64_t lasted_at;
	/* Attempts that failed, and connections in a row that ended, since one last lasted. */
	unsigned int failures;
	unsigned int brief;
	unsigned int unacknowledged;
	bool up;
	/* This connection asks the broker to retain nothing. */
	bool unretained;
};

/* Connects, reads and writes as far as that is possible without waiting. */
void broker_serve(struct broker *broker);

/* What to wait for, and until which uptime, before serving again. */
struct pollfd broker_wait(const struct broker *broker, uint64_t *until);

bool broker_has_room(const struct broker *broker);

/* Returns false if the connection failed. */
bool broker_publish(struct broker *broker, const uint8_t *frame, size_t len, int qos);

/* Leaves the broker, and connects at once with the provision's settings. */
void broker_reconnect(struct broker *broker);

void broker_close(struct broker *broker);

#endif /* PQMQTT_POSIX_BROKER_H_ */
