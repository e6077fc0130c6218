/* SPDX-License-Identifier: Apache-2.0 */

/* The commands are those of Espressif's ESP8266 AT Instruction Set (1.x) and ESP-AT User Guide
 * (2.x). */

#include "esp_steps.h"

#include <string.h>

const struct esp_step pqmqtt_esp_steps[] = {
	/* Noise before a command gets ERROR, which also shows that the modem is there. */
	[PING] = {"AT", ANSWER, 500, UNHEEDED},
	[HOLD] = {NULL, 0, 0, IN_SETUP | UNHEEDED},
	[TUNE] = {NULL, 0, 0, IN_SETUP | UNHEEDED},
	[FILL] = {NULL, 0, 30, IN_SETUP | UNHEEDED | BRIEF},
	[RESTART] = {"AT+RST", 0, 20, IN_SETUP | UNHEEDED | BRIEF},
	[RELEASE] = {NULL, ESP_READY, 3000, IN_SETUP | UNHEEDED | BRIEF},
	[GREET] = {"AT", ANSWER, 1000, IN_SETUP | OPTIONAL},
	[NO_ECHO] = {"ATE0", ANSWER, 2000, IN_SETUP},
	[VERSION] = {"AT+GMR", ANSWER, 2000, IN_SETUP | OPTIONAL},
	[NO_STORE] = {"AT+SYSSTORE=0", ANSWER, 2000, IN_SETUP | ON_2X | OPTIONAL},
	[STATION] = {"AT+CWMODE", ANSWER, 2000, IN_SETUP},
	[NO_SLEEP] = {"AT+SLEEP=0", ANSWER, 2000, IN_SETUP | OPTIONAL},
	[LINKS] = {"AT+CIPMUX=1", ANSWER, 2000, IN_SETUP},
	[NO_SENDER] = {"AT+CIPDINFO=0", ANSWER, 2000, IN_SETUP | OPTIONAL},
	[PASSIVE] = {"AT+CIPRECVMODE=1", ANSWER, 2000, IN_SETUP | OPTIONAL},
	[RATE] = {"AT+UART_CUR=", ANSWER, 2000, 0},
	[RETUNE] = {NULL, 0, 20, UNHEEDED},
	[CHECK] = {"AT", ANSWER, 500, OPTIONAL},
	[JOIN] = {"AT+CWJAP", ANSWER, 25000, BRIEF},
	/* The modem may try two name servers, several times each. */
	[LOOK_UP] = {"AT+CIPDOMAIN=", ANSWER, 30000, 0},
	[NO_DELAY] = {"AT+CIPTCPOPT=0,-1,1,0", ANSWER, 2000, ON_2X | OPTIONAL},
	[CONNECT] = {"AT+CIPSTART=0,\"TCP\",", ANSWER, 25000, BRIEF},
	[SIGNAL] = {"AT+CWJAP?", ANSWER, 2000, OPTIONAL},
	[ANNOUNCE] = {"AT+CIPSEND=0,", ESP_PROMPT | ESP_REFUSED, 2000, 0},
	[PIECE] = {NULL, ESP_TAKEN | ESP_SENT | ESP_REFUSED, 500, UNHEEDED},
	/* AT 1.x waits for TCP's acknowledgement. */
	[SENT] = {NULL, ESP_SENT | ESP_REFUSED | ESP_CLOSED, 15000, BRIEF},
	[FETCH] = {"AT+CIPRECVDATA=0,", ANSWER, 2000, OPTIONAL},
	[FEED] = {NULL, ESP_SENT | ESP_CLOSED, 1000, UNHEEDED | BRIEF},
	[SETTLE] = {NULL, 0, 50, UNHEEDED | BRIEF},
	[CLOSE] = {"AT+CIPCLOSE=0", ANSWER, 5000, OPTIONAL},
};

/* A control character would end the command. */
static bool can_quote(const char *text)
{
	bool control = false;

	for (; *text != '\0'; text++) {
		control |= (uint8_t)*text < ' ';
	}
	return !control;
}

/* No host's name needs an escape, and the command has no room for them. */
static bool is_host(const char *text)
{
	return can_quote(text) && text[strcspn(text, " \",\\")] == '\0';
}

bool pqmqtt_esp_can_compose(const struct esp_client *esp, enum step step)
{
	const struct pqmqtt_provision *provision = esp->provision;

	if (step == JOIN) {
		return can_quote(provision->wifi_ssid) && can_quote(provision->wifi_password);
	}
	return step != LOOK_UP || is_host(provision->broker_host);
}

static char *put(char *at, const char *text)
{
	while (*text != '\0') {
		*at++ = *text++;
	}
	return at;
}

static char *put_number(char *at, uint32_t number)
{
	char digits[sizeof("4294967295")];
	char *first = &digits[sizeof(digits) - 1];

	*first = '\0';
	do {
		*--first = (char)('0' + number % 10);
		number /= 10;
	} while (number > 0);
	return put(at, first);
}

/* A password's escapes move the rest along, as they do on the wire. */
static char *put_quoted(char *at, const char *text)
{
	*at++ = '"';
	for (; *text != '\0'; text++) {
		*at = '\\';
		at += (*text == '"') | (*text == ',') | (*text == '\\');
		*at++ = *text;
	}
	*at++ = '"';
	return at;
}

size_t pqmqtt_esp_compose(struct esp_client *esp, enum step step)
{
	const struct pqmqtt_provision *provision = esp->provision;
	/* Without this, AT 1.x writes the setting to its flash. */
	const char *equals = is_2x(esp) ? "=" : "_CUR=";
	char *at = put(esp->command, pqmqtt_esp_steps[step].text);

	switch (step) {
	case STATION:
		at = put(put(at, equals), "1");
		break;
	case RATE:
		at = put_number(at, esp->wanted_rate);
		at = put(at, esp->config.flow_control ? ",8,1,0,3" : ",8,1,0,0");
		break;
	case JOIN:
		at = put_quoted(put(at, equals), provision->wifi_ssid);
		at = put_quoted(put(at, ","), provision->wifi_password);
		break;
	case LOOK_UP:
		at = put_quoted(at, provision->broker_host);
		break;
	case CONNECT:
		at = put_quoted(at,
				esp->address[0] != '\0' ? esp->address : provision->broker_host);
		at = put_number(put(at, ","), provision->broker_port);
		break;
	case ANNOUNCE:
	case FETCH:
		at = put_number(at, (uint32_t)esp->len);
		break;
	default:
		break;
	}
	return (size_t)(put(at, "\r\n") - esp->command);
}
