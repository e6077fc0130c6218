/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file One TCP connection through an ESP-AT modem, of AT 1.6 or later (docs/guide/network.md).
 *
 * It does no I/O. The caller starts an operation, and carries out what pqmqtt_esp_next() says until
 * that is ESP_DONE. Before each such call it passes on all that the modem has said. Every operation
 * ends, whatever the modem does. Times are microseconds, on a clock that never goes back.
 */

#ifndef PQMQTT_ESP_CLIENT_H_
#define PQMQTT_ESP_CLIENT_H_

#include "esp_words.h"

#include <pqmqtt/provision.h>

/** The most bytes in one AT+CIPSEND: on any modem, and from ESP-AT 2.4, which no ESP8266 has. */
#define ESP_PIECE_MAX          2048
#define ESP_LONG_PIECE_MAX     8192
#define ESP_LONG_PIECE_VERSION 204
/** As ESP_VERSION counts. */
#define ESP_OLDEST_VERSION     106
/** The longest command joins a network, with every character of its name and password escaped. */
#define ESP_COMMAND_SIZE                                                                           \
	(sizeof("AT+CWJAP_CUR=\"\",\"\"\r\n") + 2 * (size_t)(PQMQTT_SSID_MAX + PQMQTT_LOGIN_MAX))

struct esp_config {
	/** In baud: the modem's rate after a reset, and the one to move to. */
	uint32_t start_rate;
	uint32_t rate;
	/** Keep to `rate` even if bytes are lost. */
	bool fixed_rate;
	bool flow_control;
	/** Holds the broker's bytes until they are read. AT 1.6 cannot be made to wait for room. */
	uint8_t *buffer;
	size_t buffer_size;
};

enum esp_action_type {
	/** No operation is under way. Call again by `until_us`, or when the modem has said more. */
	ESP_DONE,
	/** Call again by `until_us`, or when the modem has said more. */
	ESP_WAIT,
	/** Write `len` bytes of `text`. They may hold a password, which the next call wipes. */
	ESP_WRITE,
	/** Write the `len` bytes that pqmqtt_esp_send() announced. */
	ESP_WRITE_PIECE,
	/** Set the UART to `rate`. */
	ESP_SET_RATE,
	/** Drive the modem's reset pin, if one is wired, and let it go. */
	ESP_HOLD_RESET,
	ESP_RELEASE_RESET,
};

struct esp_action {
	enum esp_action_type type;
	const char *text;
	size_t len;
	uint32_t rate;
	uint64_t until_us;
	/** With ESP_WAIT: the answer may be slow, and will fit a FIFO of 32 bytes. */
	bool brief;
};

struct esp_client {
	/** The caller may read these. The last operation's, once it is done: 0 or a negative errno.
	 */
	int result;
	/** As ESP_VERSION counts, or 0 if the modem did not say. */
	uint16_t version;
	/** In dBm, or 0 if it is not known. */
	int16_t rssi;
	/** The UART's, and the one that the next connection will have. */
	uint32_t rate;
	uint32_t wanted_rate;
	/** The modem is set up, and has answered every command since. */
	bool trusted;
	bool joined;
	/** The modem holds the broker's bytes until it is asked. Else they can come at any time. */
	bool passive;
	/** 0 while the connection is open. Else why not: -EIO for lost bytes, -ENOBUFS for no room.
	 */
	int broken;

	/* The rest is the client's own. */
	struct esp_config config;
	struct esp_parser parser;
	const struct pqmqtt_provision *provision;
	/* The operation's present step, in its list, and how far that has got. */
	const uint8_t *step;
	uint64_t deadline_us;
	uint64_t asked_us;
	/* The words since the last command. */
	uint16_t heard;
	uint8_t stage;
	bool setting_up;
	/* The rate that the modem was last told, or 0. */
	uint32_t told_rate;
	uint64_t raise_rate_us;
	/* Bytes that the present step has to write or asks for, and that the modem says it took. */
	size_t len;
	size_t taken;
	/* The modem may still wait for bytes of a piece. */
	bool starved;
	/* It may wait for a long one: it takes them, or has let a reset pass. */
	bool long_fill;
	/* Opens in a row that have failed. */
	uint8_t failures;
	/* Bytes may wait in the modem, and when to suppose so though no notice came. */
	bool unread;
	uint64_t unread_us;
	/* The broker's bytes that are yet to come, when the last did, and whether a CR must follow.
	 */
	size_t incoming;
	uint64_t incoming_us;
	bool after_data;
	/* What is yet to be read from the buffer. */
	size_t start;
	size_t end;
	char address[ESP_ADDRESS_SIZE];
	char command[ESP_COMMAND_SIZE];
};

/** The UART must be at the start rate. */
void pqmqtt_esp_init(struct esp_client *esp, const struct esp_config *config);

/** Takes bytes from the modem. */
void pqmqtt_esp_hear(struct esp_client *esp, const uint8_t *data, size_t len, uint64_t now_us);

struct esp_action pqmqtt_esp_next(struct esp_client *esp, uint64_t now_us);

/**
 * Starts to connect, after resetting the modem and joining the network if that is needed.
 * @p provision must last until it is done. Its results:
 *
 * @retval -ENODEV The modem does not answer.
 * @retval -ENOTSUP Its version is too old.
 * @retval -EIO It does not answer at the faster rate.
 * @retval -ENOENT No network is provisioned.
 * @retval -ENETDOWN It cannot join.
 * @retval -ENXIO The broker's name has no address.
 * @retval -ECONNREFUSED No connection came about.
 */
void pqmqtt_esp_open(struct esp_client *esp, const struct pqmqtt_provision *provision);

/** Starts to close. It follows each open that succeeded, however the connection ended. */
void pqmqtt_esp_close(struct esp_client *esp);

/** Long pieces need a fast line, so that none holds it longer than a short one at 115,200 baud. */
static inline size_t pqmqtt_esp_longest_piece(const struct esp_client *esp)
{
	return esp->version >= ESP_LONG_PIECE_VERSION && esp->rate >= 460800 ? ESP_LONG_PIECE_MAX
									     : ESP_PIECE_MAX;
}

/** Starts to send a piece, of at least 1 byte and at most that many. After a failure, close. */
void pqmqtt_esp_send(struct esp_client *esp, size_t len);

/** Starts to fetch what waits in the modem, if anything may and the buffer is empty. */
void pqmqtt_esp_fetch(struct esp_client *esp, uint64_t now_us);

/** Starts to measure the signal. It also tries a faster rate, an hour after bytes were lost. */
void pqmqtt_esp_tend(struct esp_client *esp, uint64_t now_us);

/** Whether a read would not give -EAGAIN. */
bool pqmqtt_esp_is_readable(const struct esp_client *esp);

/** Takes bytes from the buffer. With none, returns -EAGAIN, or `broken` if no more will come. */
int pqmqtt_esp_read(struct esp_client *esp, uint8_t *data, size_t len);

/** Makes the next open join the network afresh. */
static inline void pqmqtt_esp_forget_network(struct esp_client *esp)
{
	esp->joined = false;
}

/** Makes the next open reset the modem. */
static inline void pqmqtt_esp_distrust(struct esp_client *esp)
{
	esp->trusted = false;
}

#endif /* PQMQTT_ESP_CLIENT_H_ */
