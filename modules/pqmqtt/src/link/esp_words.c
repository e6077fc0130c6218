/* SPDX-License-Identifier: Apache-2.0 */

#include "esp_words.h"

#include <string.h>

/* No count, version or strength is larger. */
#define NUMBER_MAX 9999

/* Each of these returns what follows in the text, or NULL. It passes a NULL on. */

static const char *after(const char *text, const char *start)
{
	if (text == NULL) {
		return NULL;
	}
	while (*start != '\0' && *text == *start) {
		text++;
		start++;
	}
	return *start == '\0' ? text : NULL;
}

static const char *after_number(const char *text, uint16_t *number)
{
	const char *at = text;
	uint32_t value = 0;

	if (text == NULL) {
		return NULL;
	}
	while (*at >= '0' && *at <= '9' && value <= NUMBER_MAX) {
		value = 10 * value + (uint32_t)(*at++ - '0');
	}
	*number = (uint16_t)value;
	return at != text && value <= NUMBER_MAX ? at : NULL;
}

bool pqmqtt_esp_is_address(const char *text)
{
	const size_t len = strspn(text, "0123456789.");

	return len > 0 && len < ESP_ADDRESS_SIZE && text[len] == '\0';
}

/* These end in no line feed. The last is AT 2.x's, and the one before it is 1.7's. */
static bool is_data_header(struct esp_parser *parser)
{
	const char *line = parser->line;
	uint16_t *count = &parser->number;

	return after(after_number(after(line, "+IPD,0,"), count), ":") != NULL ||
	       after(after_number(after(line, "+CIPRECVDATA,"), count), ":") != NULL ||
	       after(after_number(after(line, "+CIPRECVDATA:"), count), ",") != NULL;
}

static bool is_version(struct esp_parser *parser)
{
	uint16_t major = 0;
	uint16_t minor = 0;
	const char *rest = after_number(after(parser->line, "AT version:"), &major);

	rest = after_number(after(rest, "."), &minor);
	parser->number = (uint16_t)(100 * major + minor);
	return rest != NULL && major < 100 && minor < 100;
}

/* Later versions put the address in quotes. */
static bool is_address(struct esp_parser *parser)
{
	const char *rest = after(parser->line, "+CIPDOMAIN:");

	if (rest == NULL) {
		return false;
	}
	rest += *rest == '"';

	const size_t len = strcspn(rest, "\"");

	memmove(parser->line, rest, len);
	parser->line[len] = '\0';
	return pqmqtt_esp_is_address(parser->line);
}

/* `+CWJAP:"name","bssid",channel,rssi`. The name's own quotes are not escaped. */
static bool is_signal(struct esp_parser *parser)
{
	const char *rest = after(parser->line, "+CWJAP:\"");

	rest = after_number(after(rest != NULL ? strrchr(rest, '"') : NULL, "\","),
			    &parser->number);
	return after_number(after(rest, ",-"), &parser->number) != NULL;
}

static enum esp_word word_of_line(struct esp_parser *parser)
{
	static const struct {
		const char *text;
		enum esp_word word;
	} lines[] = {
		{"OK", ESP_OK},
		{"SEND OK", ESP_SENT},
		{"ERROR", ESP_REFUSED},
		{"FAIL", ESP_REFUSED},
		{"SEND FAIL", ESP_REFUSED},
		{"ready", ESP_READY},
		{"0,CLOSED", ESP_CLOSED},
		{"WIFI DISCONNECT", ESP_WIFI_LEFT},
		{"busy p...", ESP_BUSY},
		{"busy s...", ESP_BUSY},
	};

	for (size_t i = 0; i < sizeof(lines) / sizeof(lines[0]); i++) {
		if (strcmp(parser->line, lines[i].text) == 0) {
			return lines[i].word;
		}
	}
	if (after_number(after(parser->line, "Recv "), &parser->number) != NULL) {
		return ESP_TAKEN;
	}
	if (after(parser->line, "+IPD,0,") != NULL) {
		return ESP_NOTICE;
	}
	if (is_version(parser)) {
		return ESP_VERSION;
	}
	if (is_signal(parser)) {
		return ESP_SIGNAL;
	}
	return is_address(parser) ? ESP_ADDRESS : ESP_NOTHING;
}

enum esp_word pqmqtt_esp_parse(struct esp_parser *parser, uint8_t byte)
{
	/* AT 1.x puts a space after its prompt. */
	if (parser->len == 0 && (byte == '>' || byte == ' ' || byte == '\n')) {
		return byte == '>' ? ESP_PROMPT : ESP_NOTHING;
	}
	if (byte == '\n') {
		parser->len = 0;
		return word_of_line(parser);
	}
	if (byte < ' ' || parser->len == ESP_LINE_SIZE - 1) {
		return byte < ' ' && byte != '\r' ? ESP_NOISE : ESP_NOTHING;
	}
	parser->line[parser->len++] = (char)byte;
	parser->line[parser->len] = '\0';
	if ((byte == ':' || byte == ',') && is_data_header(parser)) {
		parser->len = 0;
		return ESP_DATA;
	}
	return ESP_NOTHING;
}
