/* SPDX-License-Identifier: Apache-2.0 */

#include "source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "line.h"

/* A triangle wave from 0 to `height` and back, every 120 steps. */
static int64_t wave(uint64_t step, int64_t height)
{
	const int64_t phase = (int64_t)(step % 120);

	return (phase < 60 ? phase : 120 - phase) * height / 60;
}

/* The schedule is open-loop: a late sample does not move the next. */
static uint64_t next_due(const struct source *source)
{
	return source->taken == 0 ? 0 : source->due_us + *source->interval_ms * UINT64_C(1000);
}

static void simulate(struct source *source)
{
	struct pqmqtt_readings *readings = &source->readings;
	const uint64_t step = source->taken;

	if (pqmqtt_readings_add(readings, PQMQTT_TEMPERATURE, 0, 20000000 + wave(step, 3000000)) ||
	    pqmqtt_readings_add(readings, PQMQTT_HUMIDITY, 0, 55000000 - wave(step, 12000000)) ||
	    pqmqtt_readings_add(readings, PQMQTT_PRESSURE, 0, 101000000 + wave(step, 600000))) {
		readings->len = 0;
	}
}

static bool ends_line(char c)
{
	return c == '\n' || c == '\r';
}

static void refuse_line(struct source *source, const char *why)
{
	say("line %lu: %s", source->line + 1, why);
	source->bad_lines++;
	source->readings.len = 0;
}

/* Takes `len` bytes of text as a line. It ends in LF, CR or both, or at the end of the input. */
static void take_line(struct source *source, size_t len)
{
	const size_t used = len < source->text_len ? len + 1 : len;
	const bool ends_pair = source->after_return && len == 0 && source->text[0] == '\n';
	const char *error = NULL;
	char failed[LINE_FAILED_SIZE] = "";

	source->after_return = used > len && source->text[len] == '\r';
	source->text[len] = '\0';
	if (!source->skipping) {
		error = strlen(source->text) != len
				? "it is not text: write it in UTF-8"
				: parse_line(source->text, &source->readings, failed);
	}
	if (error != NULL) {
		refuse_line(source, error);
	} else if (failed[0] != '\0') {
		say("line %lu: left out as nan, infinite or too large: %s; check the sensor",
		    source->line + 1, failed);
		source->bad_lines++;
	}
	source->skipping = false;
	source->line += !ends_pair;
	source->due_us = host_uptime_us(NULL);
	source->text_len -= used;
	memmove(source->text, source->text + used, source->text_len);
}

/* Returns false when nothing more can be done without waiting. */
static bool read_some(struct source *source)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	size_t len = 0;

	while (len < source->text_len && !ends_line(source->text[len])) {
		len++;
	}
	if (len < source->text_len || (source->at_end && len > 0)) {
		take_line(source, len);
		return true;
	}
	if (len == SOURCE_LINE_MAX) {
		if (!source->skipping) {
			refuse_line(source, "it is too long: split it");
		}
		source->skipping = true;
		source->after_return = false;
		source->text_len = 0;
	}
	if (source->at_end || poll(&input, 1, 0) <= 0) {
		return false;
	}

	const ssize_t got = read(STDIN_FILENO, source->text + source->text_len,
				 SOURCE_LINE_MAX - source->text_len);

	if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
		return false;
	}
	if (got < 0) {
		refuse_line(source, "it cannot be read: check what standard input is");
	}
	source->at_end = got <= 0;
	source->text_len += got > 0 ? (size_t)got : 0;
	return true;
}

bool source_peek(struct source *source)
{
	if (source->readings.len > 0 || source->remaining == 0) {
		return source->readings.len > 0;
	}
	source->readings =
		(struct pqmqtt_readings){.data = source->buffer, .size = sizeof(source->buffer)};
	if (source->interval_ms == NULL) {
		/* A flood of bad or empty lines must leave time for the rest of the program. */
		for (int i = 0; i < 100 && source->readings.len == 0 && read_some(source); i++) {
		}
	} else if (host_uptime_us(NULL) >= next_due(source)) {
		source->due_us = source->taken == 0 ? host_uptime_us(NULL) : next_due(source);
		simulate(source);
	}
	return source->readings.len > 0;
}

void source_pop(struct source *source)
{
	source->readings.len = 0;
	source->remaining--;
	source->taken++;
}

void source_stop(struct source *source)
{
	/* The rest of an unfinished line would change its meaning. */
	while (!source->at_end && source->text_len > 0 &&
	       !ends_line(source->text[source->text_len - 1])) {
		source->text_len--;
	}
	source->at_end = true;
	source->remaining = source->interval_ms == NULL ? source->remaining : 0;
}

bool source_is_done(const struct source *source)
{
	return source->remaining == 0 ||
	       (source->at_end && source->text_len == 0 && source->readings.len == 0);
}

struct pollfd source_wait(const struct source *source, uint64_t *until)
{
	const bool has_line = memchr(source->text, '\n', source->text_len) != NULL ||
			      memchr(source->text, '\r', source->text_len) != NULL;

	*until = UINT64_MAX;
	if (source_is_done(source)) {
		return (struct pollfd){.fd = -1};
	}
	if (source->interval_ms != NULL || has_line || source->at_end) {
		*until = source->interval_ms != NULL ? next_due(source) : 0;
		return (struct pollfd){.fd = -1};
	}
	return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
}
