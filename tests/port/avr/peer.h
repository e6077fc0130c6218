/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The other end of board.h, for the clients on a host. It gives each AT command its usual answer,
 * and time passes only while it has nothing to say.
 */

#ifndef TESTS_AVR_PEER_H_
#define TESTS_AVR_PEER_H_

#include "mqtt.h"
#include "tlv.h"

struct peer {
	/* What the broker sends, and the most of it that one read gives. */
	struct pqmqtt_span stream;
	size_t piece;
	/* The answer with this number, from 1, is replaced. Optional settings are not counted. */
	unsigned int odd_turn;
	struct pqmqtt_span odd_answer;
	bool lacks_optional_settings;

	/* The starts of what the modem, and the broker, have been sent. */
	char commands[1024];
	uint8_t sent[1024];
	size_t sent_len;
	unsigned int resets;
};

extern struct peer peer;

/* Its texts hold every character that an AT command must escape. */
extern const struct pqmqtt_provision peer_provision;

/* Makes the client forget the last modem, and starts afresh with this one. */
void peer_start(struct peer settings);

#endif /* TESTS_AVR_PEER_H_ */
