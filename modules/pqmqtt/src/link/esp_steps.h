/* SPDX-License-Identifier: Apache-2.0 */

/** @file The steps of the ESP-AT client: each one's command, and what it waits for. */

#ifndef PQMQTT_ESP_STEPS_H_
#define PQMQTT_ESP_STEPS_H_

#include "esp_client.h"

/** Those after GREET need a modem that is trusted. */
enum step {
	END,
	PING,
	HOLD,
	TUNE,
	FILL,
	RESTART,
	RELEASE,
	GREET,
	NO_ECHO,
	VERSION,
	NO_STORE,
	STATION,
	NO_SLEEP,
	LINKS,
	NO_SENDER,
	PASSIVE,
	RATE,
	RETUNE,
	CHECK,
	JOIN,
	LOOK_UP,
	NO_DELAY,
	CONNECT,
	SIGNAL,
	ANNOUNCE,
	PIECE,
	SENT,
	FETCH,
	FEED,
	SETTLE,
	CLOSE,
};

/* When a step is taken. */
#define IN_SETUP 0x01
#define ON_2X    0x02
/* A refusal is no failure. */
#define OPTIONAL 0x04
/* Nor is silence. */
#define UNHEEDED 0x08
#define BRIEF    0x10

#define ANSWER (ESP_OK | ESP_REFUSED)

struct esp_step {
	/** The command, or its start. */
	const char *text;
	/** Any of these words ends the step, and so does this much time. */
	uint16_t words;
	uint16_t ms;
	uint8_t flags;
};

extern const struct esp_step pqmqtt_esp_steps[];

static inline bool is_2x(const struct esp_client *esp)
{
	return esp->version >= 200;
}

/** Whether the provisioned text that a step needs can stand in its command. */
bool pqmqtt_esp_can_compose(const struct esp_client *esp, enum step step);

/** Writes the step's command, with its line end, to `command`. Returns its length. */
size_t pqmqtt_esp_compose(struct esp_client *esp, enum step step);

#endif /* PQMQTT_ESP_STEPS_H_ */
