/* SPDX-License-Identifier: Apache-2.0 */

/** @file What an ESP-AT modem says, in the forms of AT 1.6, 1.7 and 2.x alike. */

#ifndef PQMQTT_ESP_WORDS_H_
#define PQMQTT_ESP_WORDS_H_

#include <stdbool.h>
#include <stdint.h>

/** Room for the longest line that matters: the network's name and the signal's strength. */
#define ESP_LINE_SIZE    112
#define ESP_ADDRESS_SIZE sizeof("255.255.255.255")

/** Each is a bit, so that a set of them is a number. */
enum esp_word {
	ESP_NOTHING = 0,
	ESP_OK = 1 << 0,
	/** `ERROR`, `FAIL` or `SEND FAIL`. */
	ESP_REFUSED = 1 << 1,
	/** The modem has ignored a command. */
	ESP_BUSY = 1 << 2,
	ESP_PROMPT = 1 << 3,
	/** It has `number` bytes to send. */
	ESP_TAKEN = 1 << 4,
	ESP_SENT = 1 << 5,
	ESP_READY = 1 << 6,
	ESP_CLOSED = 1 << 7,
	ESP_WIFI_LEFT = 1 << 8,
	/** Bytes wait in the modem. */
	ESP_NOTICE = 1 << 9,
	/** The next `number` bytes are the broker's, and not for the parser. */
	ESP_DATA = 1 << 10,
	/** `number` is 100 times the major version, plus the minor one. */
	ESP_VERSION = 1 << 11,
	/** `line` is an IPv4 address, which fits ESP_ADDRESS_SIZE. */
	ESP_ADDRESS = 1 << 12,
	/** The signal's strength is minus `number` dBm. */
	ESP_SIGNAL = 1 << 13,
	/** A control character, which no word has. */
	ESP_NOISE = 1 << 14,
};

/** It starts as zeroes. A word's `number` and `line` last until the next byte. */
struct esp_parser {
	char line[ESP_LINE_SIZE];
	uint8_t len;
	uint16_t number;
};

/** Takes one byte, and returns the word that it completes. */
enum esp_word pqmqtt_esp_parse(struct esp_parser *parser, uint8_t byte);

/** Whether @p text has only an address's digits and dots, and fits ESP_ADDRESS_SIZE. */
bool pqmqtt_esp_is_address(const char *text);

#endif /* PQMQTT_ESP_WORDS_H_ */
