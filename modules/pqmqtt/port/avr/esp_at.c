/* SPDX-License-Identifier: Apache-2.0 */

#include "esp_at.h"

#include <errno.h>

#define COMMAND_TICKS TICKS_OF_S(3)
#define NETWORK_TICKS TICKS_OF_S(20)
/* The modem counts a send's bytes as they come. If some were lost, it waits in silence. */
#define COUNT_TICKS   TICKS_OF_S(1)
/* A flash write deafens the UART, so a notice of data can be lost. The modem is asked anyway. */
#define ASK_TICKS     TICKS_OF_S(1)

/* What the modem says, by how its line starts, in the order of `starts`. */
enum word {
	WORD_OK,
	WORD_SENT,
	WORD_ERROR,
	WORD_NOT_SENT,
	WORD_PROMPT,
	WORD_DATA,
	WORD_COUNTED,
	WORD_READY,
	WORD_CLOSED,
	WORD_DISCONNECTED,
	WORD_ARRIVED,
	WORD_NONE,
};

static const PQMQTT_ROM char starts[WORD_NONE][sizeof("+CIPRECVDATA:")] = {
	"OK\r",  "SEND OK", "ERROR",    "SEND FAIL", ">",   "+CIPRECVDATA:",
	"Recv ", "ready",   "0,CLOSED", "WIFI DISC", "+IPD"};

static struct {
	/* Its last connection succeeded, and it has answered every command since. */
	bool trusted;
	bool open;
	bool closed_by_peer;
	/* The length of the line so far, and a bit for each word that it cannot be. */
	uint8_t column;
	uint16_t excluded;
	pqmqtt_ticks ask_at;
	pqmqtt_ticks deadline;
} modem;

/* Takes a byte, and returns the word that it completes. */
static enum word hear(uint8_t byte)
{
	enum word heard = WORD_NONE;
	uint16_t bit = 1;

	for (enum word word = 0; word < WORD_NONE; word++, bit <<= 1) {
		rom_text start = starts[word];

		if ((modem.excluded & bit) != 0 || (uint8_t)start[modem.column] != byte) {
			modem.excluded |= bit;
		} else if (start[modem.column + 1] == '\0') {
			modem.excluded |= bit;
			heard = word;
		}
	}
	modem.column++;
	if (byte == '\n' || heard == WORD_PROMPT) {
		modem.column = 0;
		modem.excluded = 0;
	}
	if (heard == WORD_ARRIVED) {
		modem.ask_at = 0;
	} else if (heard >= WORD_READY && heard <= WORD_DISCONNECTED) {
		modem.open = false;
		modem.closed_by_peer = heard == WORD_CLOSED;
	}
	return heard;
}

/* Waits for a byte. The deadline holds even against a modem that never stops talking. */
static int next_byte(void)
{
	while (board_ticks() < modem.deadline) {
		board_feed_watchdog();
		board_sleep();

		const int byte = board_receive();

		if (byte >= 0) {
			return byte;
		}
	}
	modem.trusted = false;
	modem.open = false;
	return -ETIMEDOUT;
}

/* Returns that word, a refusal, or WORD_NONE if the time runs out. */
static enum word await(enum word wanted, uint16_t ticks)
{
	int byte;

	modem.deadline = board_ticks() + ticks;
	while ((byte = next_byte()) >= 0) {
		const enum word word = hear((uint8_t)byte);

		if (word == wanted || word == WORD_ERROR || word == WORD_NOT_SENT ||
		    (word == WORD_OK && wanted == WORD_DATA)) {
			return word;
		}
	}
	return WORD_NONE;
}

static void put_words(rom_text words)
{
	while (*words != '\0') {
		board_send((uint8_t)*words++);
	}
}

static void put_number(uint16_t number)
{
	for (uint16_t place = 10000; place > 0; place /= 10) {
		if (number >= place || place == 1) {
			board_send((uint8_t)('0' + number / place % 10));
		}
	}
}

/*
 * The image holds no control character, so with these escapes text cannot leave its quotes. A
 * password's escapes do show in the time taken, as they show on the wire.
 */
static void put_quoted(const struct pqmqtt_text *text)
{
	board_send('"');
	for (uint8_t i = 0; i < text->len; i++) {
		const uint8_t byte = text_at(text, i);

		if (byte == '"' || byte == ',' || byte == '\\') {
			board_send('\\');
		}
		board_send(byte);
	}
	board_send('"');
}

/* Ends a command's line, and waits for its answer. */
static enum word enter(enum word wanted, uint16_t ticks)
{
	put_words(ROM_TEXT("\r\n"));
	/* A notice that has lost its end must not hide the start of the answer. */
	(void)hear('\n');
	return await(wanted, ticks);
}

static bool command(rom_text words)
{
	put_words(words);
	return enter(WORD_OK, COMMAND_TICKS) == WORD_OK;
}

static int restart(const struct pqmqtt_provision *provision)
{
	board_reset_modem();
	(void)hear('\n');
	(void)await(WORD_READY, COMMAND_TICKS);
	if (!command(ROM_TEXT("ATE0"))) {
		return -ETIMEDOUT;
	}
	/* A modem that refuses SYSSTORE, SLEEP or CIPTCPOPT still serves. */
	(void)command(ROM_TEXT("AT+SYSSTORE=0"));
	if (!command(ROM_TEXT("AT+CWMODE=1")) || !command(ROM_TEXT("AT+CIPMUX=1")) ||
	    !command(ROM_TEXT("AT+CIPRECVMODE=1"))) {
		return -ETIMEDOUT;
	}
	(void)command(ROM_TEXT("AT+SLEEP=0"));
	put_words(ROM_TEXT("AT+CWJAP="));
	put_quoted(&provision->wifi_ssid);
	board_send(',');
	put_quoted(&provision->wifi_password);
	return enter(WORD_OK, NETWORK_TICKS) == WORD_OK ? 0 : -ENETDOWN;
}

int esp_open(const struct pqmqtt_provision *provision)
{
	int ret = 0;

	if (modem.trusted) {
		/* It refuses if the connection has closed already. */
		(void)command(ROM_TEXT("AT+CIPCLOSE=0"));
	}
	if (!modem.trusted) {
		ret = restart(provision);
	}
	if (ret == 0) {
		(void)command(ROM_TEXT("AT+CIPTCPOPT=0,-1,1,0"));
		put_words(ROM_TEXT("AT+CIPSTART=0,\"TCP\","));
		put_quoted(&provision->broker_host);
		board_send(',');
		put_number(provision->broker_port);
		ret = enter(WORD_OK, NETWORK_TICKS) == WORD_OK ? 0 : -ENOTCONN;
	}
	modem.trusted = ret == 0;
	modem.open = ret == 0;
	modem.closed_by_peer = false;
	return ret;
}

void esp_close(void)
{
	modem.open = false;
}

bool esp_is_open(void)
{
	int byte;

	for (uint8_t most = UINT8_MAX; most > 0 && (byte = board_receive()) >= 0; most--) {
		(void)hear((uint8_t)byte);
	}
	return modem.open;
}

bool esp_was_closed(void)
{
	return modem.closed_by_peer;
}

void esp_begin(size_t len)
{
	if (!esp_is_open()) {
		return;
	}
	put_words(ROM_TEXT("AT+CIPSEND=0,"));
	put_number((uint16_t)len);
	/* After its prompt the modem takes no command until it has every byte, closed or not. */
	modem.open = enter(WORD_PROMPT, COMMAND_TICKS) == WORD_PROMPT;
}

void esp_put(uint8_t byte)
{
	if (modem.open) {
		board_send(byte);
	}
}

void esp_end(void)
{
	if (modem.open && (await(WORD_COUNTED, COUNT_TICKS) != WORD_COUNTED ||
			   await(WORD_SENT, NETWORK_TICKS) != WORD_SENT)) {
		modem.open = false;
	}
}

/* Takes `count,bytes` and the OK after them. Returns the count, or 0 if that is not what came. */
static size_t take_data(uint8_t *out, size_t most)
{
	size_t count = 0;
	int byte;

	while ((byte = next_byte()) >= '0' && byte <= '9' && count <= most) {
		count = count * 10 + (size_t)(byte - '0');
	}
	if (byte == ',' && count <= most) {
		for (size_t i = 0; i < count && (byte = next_byte()) >= 0; i++) {
			if (out != NULL) {
				out[i] = (uint8_t)byte;
			}
		}
		/* Had a byte been lost, this would be the line feed. */
		if (next_byte() == '\r' && await(WORD_OK, COMMAND_TICKS) == WORD_OK) {
			/* More may wait, of which not every version of the modem gives notice. */
			if (count == most) {
				modem.ask_at = 0;
			}
			return count;
		}
	}
	modem.trusted = false;
	modem.open = false;
	return 0;
}

bool esp_may_have_data(void)
{
	return esp_is_open() && board_ticks() >= modem.ask_at;
}

size_t esp_read(uint8_t *out, size_t len)
{
	if (!esp_may_have_data()) {
		return 0;
	}
	len = LESSER(len, ESP_READ_MAX);
	modem.ask_at = board_ticks() + ASK_TICKS;
	put_words(ROM_TEXT("AT+CIPRECVDATA=0,"));
	put_number((uint16_t)len);
	return enter(WORD_DATA, COMMAND_TICKS) == WORD_DATA ? take_data(out, len) : 0;
}
