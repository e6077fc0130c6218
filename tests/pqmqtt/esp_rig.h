/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Runs the ESP-AT client against a modem that answers at once, and can lose bytes or say something
 * odd. The virtual Pico has the model with timing.
 */

#ifndef TESTS_PQMQTT_ESP_RIG_H_
#define TESTS_PQMQTT_ESP_RIG_H_

#include "link/esp_client.h"

#define START_RATE 115200
#define FAST_RATE  921600
#define SECOND     UINT64_C(1000000)

struct rig {
	struct esp_client esp;
	uint64_t now_us;
	uint32_t line_rate;

	/* The modem, as a test sets it up. */
	uint16_t version;
	/* It passes its bytes on in runs of this length, or all at once for 0. */
	size_t run;
	/* It misses so many of the next piece's bytes, and leaves so many out of the next data. */
	size_t lose_sent;
	size_t lose_received;
	/* Its answer number `odd_turn`, or that to the next command with `odd_start`, is `odd`. */
	unsigned int odd_turn;
	const char *odd_start;
	const uint8_t *odd;
	size_t odd_len;

	uint32_t modem_rate;
	unsigned int turn;
	bool passive;
	size_t announced;
	size_t awaited;
	const uint8_t *held;
	size_t held_len;
	char line[ESP_COMMAND_SIZE];
	size_t line_len;
	/* Each command that it understood, and a bar. */
	char commands[2048];
};

extern struct rig rig;

/* The client keeps @p buffer, which has @p size bytes. */
void rig_start(uint16_t version, bool fixed_rate, uint8_t *buffer, size_t size);

/* The client starts afresh, and the modem stays as it is. */
void rig_restart_board(void);

/* Carries out the operation that has been started, and returns its result. */
int rig_run(void);

/* The modem says this unasked. */
void rig_say(const void *bytes, size_t len);

/* Bytes from the broker reach the modem. They must last until they are fetched. */
void rig_arrive(const uint8_t *bytes, size_t len);

/* Fetches and reads until there is no more. Returns the count, and leaves the last read's error. */
size_t rig_read(uint8_t *out, size_t size, int *error);

#endif /* TESTS_PQMQTT_ESP_RIG_H_ */
