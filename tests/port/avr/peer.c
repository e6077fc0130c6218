/* SPDX-License-Identifier: Apache-2.0 */

#include "peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT(text)                                                                                 \
	{                                                                                          \
		(const uint8_t *)(text), sizeof(text) - 1                                          \
	}

const struct pqmqtt_provision peer_provision = {
	.name = "n",
	.prefix = "p",
	.wifi_ssid = TEXT("a\",b\\"),
	.wifi_password = TEXT("\\\""),
	.broker_host = TEXT("h,"),
	.broker_user = TEXT("u"),
	.broker_password = TEXT("pw"),
	.broker_port = 10050,
	.settings.keepalive_s = 30,
};

struct peer peer;

static pqmqtt_ticks ticks;
static bool silent;
static unsigned int turn;
static char line[256];
static size_t line_len;
static size_t owed;
static uint8_t said[2048];
static struct pqmqtt_span unsaid;

static void answer(const char *text, size_t data_len)
{
	uint8_t *end = put_bytes(said, text, strlen(text));

	if (data_len > 0) {
		end = put_bytes(put_bytes(end, peer.stream.data, data_len), "\r\nOK\r\n", 6);
		peer.stream.data += data_len;
		peer.stream.len -= data_len;
	}
	unsaid = ++turn == peer.odd_turn ? peer.odd_answer : (struct pqmqtt_span){said, end - said};
}

static size_t number_after(const char *start)
{
	return strncmp(line, start, strlen(start)) == 0 ? strtoul(line + strlen(start), NULL, 10)
							: 0;
}

static bool is_optional_setting(void)
{
	return strstr(line, "AT+SYSSTORE=") == line || strstr(line, "AT+SLEEP=") == line ||
	       strstr(line, "AT+CIPTCPOPT=") == line;
}

static void obey(void)
{
	const size_t asked = number_after("AT+CIPRECVDATA=0,");
	const size_t given = LESSER(LESSER(asked, peer.piece), peer.stream.len);
	const size_t logged = strlen(peer.commands);
	char header[40];

	snprintf(peer.commands + logged, sizeof(peer.commands) - logged, "%s", line);
	snprintf(header, sizeof(header), "+CIPRECVDATA:%zu,", given);
	owed = number_after("AT+CIPSEND=0,");
	if (is_optional_setting()) {
		const char *text = peer.lacks_optional_settings ? "\r\nERROR\r\n" : "\r\nOK\r\n";

		unsaid = (struct pqmqtt_span){(const uint8_t *)text, strlen(text)};
	} else if (asked > 0) {
		answer(given > 0 ? header : "\r\nERROR\r\n", given);
	} else {
		answer(owed > 0 ? "\r\nOK\r\n\r\n>" : "\r\nOK\r\n", 0);
	}
}

void board_send(uint8_t byte)
{
	if (owed > 0) {
		if (peer.sent_len < sizeof(peer.sent)) {
			peer.sent[peer.sent_len++] = byte;
		}
		if (--owed == 0) {
			answer("\r\nRecv 1 bytes\r\n\r\nSEND OK\r\n\r\n+IPD,0,1\r\n", 0);
		}
		return;
	}
	if (line_len < sizeof(line) - 1) {
		line[line_len++] = (char)byte;
	}
	if (byte == '\n') {
		line[line_len] = '\0';
		line_len = 0;
		obey();
	}
}

int board_receive(void)
{
	if (silent || unsaid.len == 0) {
		return -EAGAIN;
	}
	unsaid.len--;
	return *unsaid.data++;
}

void board_reset_modem(void)
{
	peer.resets++;
	owed = 0;
	line_len = 0;
	answer("\r\nready\r\n", 0);
}

void board_sleep(void)
{
	ticks += silent || unsaid.len == 0 ? 4 : 0;
}

pqmqtt_ticks board_ticks(void)
{
	return ticks;
}

void board_feed_watchdog(void)
{
}

void *board_read_image(void *out, const void *from, size_t len)
{
	return memcpy(out, from, len);
}

void peer_start(struct peer settings)
{
	peer = (struct peer){0};
	silent = true;
	(void)esp_open(&peer_provision);
	silent = false;
	turn = 0;
	peer = settings;
	peer.piece = settings.piece > 0 ? settings.piece : SIZE_MAX;
}
