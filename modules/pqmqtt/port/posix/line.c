/* SPDX-License-Identifier: Apache-2.0 */

#include "line.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define PLACES 6

static const char too_much[] = "the readings are over 950 bytes: split them over several lines";

_Static_assert(PQMQTT_READINGS_MAX == 950, "the message above names the limit");

/* Any larger exponent gives the same result, since a line has fewer digits than this. */
#define EXPONENT_MAX 10000

/* Reads the whole of `text`, which is empty or such as e-05. */
static bool parse_exponent(const char *text, long *exponent)
{
	*exponent = 0;
	if (*text != 'e' && *text != 'E') {
		return *text == '\0';
	}

	const char *digits = text + 1 + (text[1] == '-' || text[1] == '+');
	const long value = strtol(text + 1, NULL, 10);

	*exponent = value > EXPONENT_MAX    ? EXPONENT_MAX
		    : value < -EXPONENT_MAX ? -EXPONENT_MAX
					    : value;
	return *digits != '\0' && digits[strspn(digits, DIGITS)] == '\0';
}

int parse_millionths(const char *text, int64_t *millionths)
{
	const bool negative = *text == '-';
	const char *whole = text + (negative || *text == '+');
	const long whole_len = (long)strspn(whole, DIGITS);
	const char *fraction = whole + whole_len + (whole[whole_len] == '.');
	const long len = whole_len + (long)strspn(fraction, DIGITS);
	int64_t value = 0;
	long exponent;

	if (strcasecmp(whole, "nan") == 0 || strcasecmp(whole, "inf") == 0 ||
	    strcasecmp(whole, "infinity") == 0) {
		return -ERANGE;
	}
	if (len == 0 || !parse_exponent(fraction + (len - whole_len), &exponent)) {
		return -EINVAL;
	}

	/* This many digits make the result, and the next one rounds it. */
	const long kept = whole_len + exponent + PLACES;

	for (long i = 0; i <= kept && (i < len || value != 0); i++) {
		const int digit = i < whole_len ? whole[i] - '0'
				  : i < len     ? fraction[i - whole_len] - '0'
						: 0;

		if (__builtin_mul_overflow(value, i < kept ? 10 : 1, &value) ||
		    __builtin_add_overflow(value, i < kept ? digit : digit >= 5, &value)) {
			return -ERANGE;
		}
	}
	*millionths = negative ? -value : value;
	return 0;
}

/* A whole number in decimal, or in hex after 0x, up to 255; or -1. */
static int parse_byte(const char *text)
{
	char *end;
	const unsigned long value = strtoul(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);

	return isdigit((unsigned char)*text) && *end == '\0' && value <= UINT8_MAX ? (int)value
										   : -1;
}

#define KIND_ROW(id, tag, name, unit)     {name, tag},
#define KIND_IN_LIST(id, tag, name, unit) ", " name

static const struct {
	const char *name;
	uint8_t tag;
} kinds[] = {PQMQTT_KINDS(KIND_ROW)};

static const char *unknown_name(void)
{
	static const char list[] = PQMQTT_KINDS(KIND_IN_LIST);
	static char text[sizeof(list) + 128];

	snprintf(text, sizeof(text),
		 "a name is not known: write %s or 0x40 to 0x5f, perhaps with an index from .0 to "
		 ".255; or opaque",
		 list + strlen(", "));
	return text;
}

static int parse_kind(const char *name)
{
	const int tag = parse_byte(name);

	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (strcasecmp(name, kinds[i].name) == 0) {
			return kinds[i].tag;
		}
	}
	return tag >= PQMQTT_USER_FIRST && tag <= PQMQTT_USER_LAST ? tag : -1;
}

static const char *add_opaque(const char *hex, struct pqmqtt_readings *readings)
{
	uint8_t bytes[PQMQTT_READINGS_MAX];
	const size_t len = strlen(hex) / 2;

	if (strspn(hex, DIGITS "abcdefABCDEF") != 2 * len || hex[2 * len] != '\0') {
		return "opaque bytes are not valid: write pairs of hex digits";
	}
	if (len > sizeof(bytes)) {
		return too_much;
	}
	for (size_t i = 0; i < len; i++) {
		bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
	}
	return pqmqtt_readings_add_opaque(readings, bytes, len) == 0 ? NULL : too_much;
}

static const char *add_reading(char *word, struct pqmqtt_readings *readings,
			       char failed[LINE_FAILED_SIZE])
{
	char *value = word;
	char *index_text = strsep(&value, "=");
	const char *name = strsep(&index_text, ".");
	const int index = index_text != NULL ? parse_byte(index_text) : 0;
	const int kind = parse_kind(name);
	int64_t millionths;

	if (value == NULL) {
		return "a reading has no value: write NAME=VALUE with no spaces, in UTF-8";
	}
	if (index_text == NULL && strcasecmp(name, "opaque") == 0) {
		return add_opaque(value, readings);
	}
	if (kind < 0 || index < 0) {
		return unknown_name();
	}

	int ret = parse_millionths(value, &millionths);

	if (ret == -ERANGE) {
		const size_t len = strlen(failed);

		snprintf(failed + len, LINE_FAILED_SIZE - len, "%s%s%s%s", len > 0 ? ", " : "",
			 name, index_text != NULL ? "." : "", index_text != NULL ? index_text : "");
		return NULL;
	}
	if (ret != 0) {
		return "a value is not valid: write a decimal number such as -21.5 or 5e-05";
	}
	ret = pqmqtt_readings_add(readings, kind, (uint8_t)index, millionths);

	return ret == 0         ? NULL
	       : ret == -EEXIST ? "a reading is there twice: give each an index, as in voltage.1"
				: too_much;
}

const char *parse_line(char *line, struct pqmqtt_readings *readings, char failed[LINE_FAILED_SIZE])
{
	static const char byte_order_mark[] = "\xEF\xBB\xBF";
	const char *error = NULL;
	char *word;

	if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0) {
		line += strlen(byte_order_mark);
	}
	while (error == NULL && (word = strsep(&line, " \t")) != NULL && *word != '#') {
		error = *word != '\0' ? add_reading(word, readings, failed) : NULL;
	}
	return error;
}
