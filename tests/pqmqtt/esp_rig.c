/* SPDX-License-Identifier: Apache-2.0 */

#include "esp_rig.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK      "\r\nOK\r\n"
#define SEGMENT 1460

/* No operation takes more actions than this. */
#define ACTIONS_MAX 2000

struct rig rig;

void rig_say(const void *bytes, size_t len)
{
	const uint8_t *at = bytes;

	while (len > 0 && rig.line_rate == rig.modem_rate) {
		const size_t run = rig.run > 0 && rig.run < len ? rig.run : len;

		pqmqtt_esp_hear(&rig.esp, at, run, rig.now_us);
		at += run;
		len -= run;
	}
}

static void say(const char *text)
{
	rig_say(text, strlen(text));
}

static void say_count(const char *before, size_t count, const char *after)
{
	char digits[24];

	(void)snprintf(digits, sizeof(digits), "%zu", count);
	say(before);
	say(digits);
	say(after);
}

static void say_data(const char *before, const char *after, size_t most)
{
	const size_t len = most < rig.held_len ? most : rig.held_len;
	const size_t lost = rig.lose_received < len ? rig.lose_received : len;

	say_count(before, len, after);
	rig_say(rig.held + lost, len - lost);
	rig.lose_received = 0;
	rig.held += len;
	rig.held_len -= len;
}

void rig_arrive(const uint8_t *bytes, size_t len)
{
	rig.held = bytes;
	rig.held_len = len;
	while (!rig.passive && rig.held_len > 0) {
		say_data("\r\n+IPD,0,", ":", SEGMENT);
	}
	if (rig.held_len > 0) {
		say_count("\r\n+IPD,0,", len, "\r\n");
	}
}

static bool starts(const char *start)
{
	return strncmp(rig.line, start, strlen(start)) == 0;
}

static bool is_odd(void)
{
	const bool named = rig.odd_start != NULL && starts(rig.odd_start);

	if (++rig.turn != rig.odd_turn && !named) {
		return false;
	}
	rig.odd_start = NULL;
	rig_say(rig.odd, rig.odd_len);
	return true;
}

static size_t last_number(void)
{
	return strtoul(strrchr(rig.line, ',') + 1, NULL, 10);
}

static void obey(void)
{
	const bool is_2x = rig.version >= 200;
	const size_t used = strlen(rig.commands);

	(void)snprintf(&rig.commands[used], sizeof(rig.commands) - used, "%s|", rig.line);
	if (is_odd()) {
		return;
	}
	if (starts("AT+RST")) {
		say(OK);
		rig.modem_rate = START_RATE;
		rig.passive = false;
		say("\xfe\x01\r\nready\r\n");
	} else if (starts("AT+GMR")) {
		say_count("AT version:", rig.version / 100, ".");
		say_count("", rig.version % 100, ".0.0(a date)\r\nSDK version:3.0.5\r\n" OK);
	} else if (starts("AT+CIPRECVMODE")) {
		rig.passive = rig.version >= 107;
		say(rig.passive ? OK : "\r\nERROR\r\n");
	} else if (starts("AT+UART_CUR=")) {
		say(OK);
		rig.modem_rate = (uint32_t)strtoul(strchr(rig.line, '=') + 1, NULL, 10);
	} else if (starts("AT+CWJAP?")) {
		say("+CWJAP:\"a\",\"b\",1,-2\",\"02:00:00:00:00:01\",6,-61");
		say(is_2x ? ",0,1,3,0\r\n" OK : "\r\n" OK);
	} else if (starts("AT+CIPDOMAIN")) {
		say(is_2x ? "+CIPDOMAIN:\"192.0.2.7\"\r\n" OK : "+CIPDOMAIN:192.0.2.7\r\n" OK);
	} else if (starts("AT+CIPSEND")) {
		rig.announced = rig.awaited = last_number();
		say(is_2x ? OK "\r\n>" : OK "> ");
	} else if (starts("AT+CIPRECVDATA") && rig.held_len > 0) {
		say_data(is_2x ? "+CIPRECVDATA:" : "+CIPRECVDATA,", is_2x ? "," : ":",
			 last_number());
		say(OK);
	} else {
		say(starts("AT+CIPRECVDATA") ? "\r\nERROR\r\n" : OK);
	}
}

static void take(char byte)
{
	if (rig.awaited > 0) {
		if (rig.lose_sent > 0) {
			rig.lose_sent--;
		} else if (--rig.awaited == 0) {
			strcpy(rig.line, "piece");
			if (!is_odd()) {
				say_count("\r\nRecv ", rig.announced, " bytes\r\n\r\nSEND OK\r\n");
			}
		}
	} else if (byte == '\n') {
		rig.line[rig.line_len > 0 ? rig.line_len - 1 : 0] = '\0';
		rig.line_len = 0;
		if (starts("AT")) {
			obey();
		} else {
			say("\r\nERROR\r\n");
		}
	} else if (rig.line_len < sizeof(rig.line)) {
		rig.line[rig.line_len++] = byte;
	}
}

/* Without @p text, the bytes are a piece's. */
static void take_all(const char *text, size_t len)
{
	/* The fuzzer sends much filler, so bytes that change nothing but a count are skipped. */
	if (rig.awaited == 0 && rig.line_len == sizeof(rig.line) && text != NULL &&
	    memchr(text, '\n', len) == NULL) {
		return;
	}
	for (size_t i = 0; i < len && rig.line_rate == rig.modem_rate; i++) {
		if (rig.lose_sent == 0 && rig.awaited > 1) {
			const size_t run = (rig.awaited < len - i ? rig.awaited : len - i) - 1;

			rig.awaited -= run;
			i += run;
		}
		take((char)(text != NULL ? text[i] : 'p'));
	}
}

int rig_run(void)
{
	for (int count = 0; count < ACTIONS_MAX; count++) {
		const struct esp_action action = pqmqtt_esp_next(&rig.esp, rig.now_us);

		switch (action.type) {
		case ESP_DONE:
			return rig.esp.result;
		case ESP_WAIT:
			rig.now_us = action.until_us > rig.now_us ? action.until_us : rig.now_us;
			break;
		case ESP_WRITE:
		case ESP_WRITE_PIECE:
			take_all(action.type == ESP_WRITE ? action.text : NULL, action.len);
			break;
		case ESP_SET_RATE:
			rig.line_rate = action.rate;
			break;
		default:
			break;
		}
	}
	(void)fputs("invariant broken: an operation does not end\n", stderr);
	abort();
}

size_t rig_read(uint8_t *out, size_t size, int *error)
{
	size_t len = 0;

	do {
		pqmqtt_esp_fetch(&rig.esp, rig.now_us);
		(void)rig_run();
		*error = pqmqtt_esp_read(&rig.esp, &out[len], size - len);
		len += *error > 0 ? (size_t)*error : 0;
	} while (*error > 0 && len < size);
	return len;
}

void rig_start(uint16_t version, bool fixed_rate, uint8_t *buffer, size_t size)
{
	rig = (struct rig){.version = version, .line_rate = START_RATE, .modem_rate = START_RATE};
	pqmqtt_esp_init(&rig.esp, &(struct esp_config){.start_rate = START_RATE,
						       .rate = FAST_RATE,
						       .fixed_rate = fixed_rate,
						       .buffer = buffer,
						       .buffer_size = size});
}

void rig_restart_board(void)
{
	const struct esp_config config = rig.esp.config;

	rig.line_rate = START_RATE;
	pqmqtt_esp_init(&rig.esp, &config);
}
