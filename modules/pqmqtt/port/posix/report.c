/* SPDX-License-Identifier: Apache-2.0 */

#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host.h"

#define FIELD(name) ", \"" name "\": %" PRIu32

#define PRINT(report, event, fields, ...)                                                          \
	(void)print(report, "{\"event\": \"" event "\"" fields "}\n", __VA_ARGS__)

/* A command's bytes come in one downlink frame, and take two digits each. */
#define HEX_MAX (2 * 8192)

static void say_once(bool *said, const char *line)
{
	if (!*said) {
		say("%s", line);
	}
	*said = true;
}

/* Once a line is lost no other follows, since part of it may be out. */
__attribute__((format(printf, 2, 3))) static bool print(struct report *report, const char *format,
							...)
{
	char line[HEX_MAX + 64];
	va_list arguments;

	if (!report->json || report->said_no_output) {
		return false;
	}
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): a false alarm of clang-tidy 14. */
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (!host_write(STDOUT_FILENO, line, strlen(line))) {
		say_once(&report->said_no_output,
			 "events are no longer printed: check where standard output goes");
	}
	return !report->said_no_output;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): struct pqmqtt_platform gives the type. */
bool report_health(void *context, enum pqmqtt_health_field field, uint32_t *value)
{
	struct report *report = context;

	(void)field;
	(void)value;
	report->health_built = true;
	return false;
}

void report_event(void *context, const struct pqmqtt_event *event)
{
	struct report *report = context;

	switch (event->type) {
	case PQMQTT_EVENT_SESSION:
		report->said_no_answer = false;
		PRINT(report, "session", FIELD("boot"), event->boot);
		break;
	case PQMQTT_EVENT_NO_ANSWER:
		say_once(&report->said_no_answer,
			 "the subscriber does not answer: check that `pqmqtt subscribe` runs on "
			 "this "
			 "broker, with the site that provisioned this device");
		break;
	case PQMQTT_EVENT_DELIVERED:
		report->said_overflow = false;
		report->said_flash_error = false;
		PRINT(report, "delivered", FIELD("boot") FIELD("count") FIELD("samples"),
		      event->boot, event->count, event->samples);
		break;
	case PQMQTT_EVENT_OVERFLOW:
		say_once(&report->said_overflow, "the outbox is full and drops its oldest samples: "
						 "restore the link to the subscriber");
		PRINT(report, "overflow", FIELD("samples"), event->samples);
		break;
	case PQMQTT_EVENT_FLASH_ERROR:
		say_once(&report->said_flash_error,
			 "a write to the storage failed: check the disk");
		break;
	case PQMQTT_EVENT_SETTINGS:
		PRINT(report, "settings", "%s", "");
		break;
	case PQMQTT_EVENT_NETWORK:
		report->reconnect = true;
		break;
	case PQMQTT_EVENT_NOISE_FAILED:
		say("the kernel's random source failed: check getrandom(2)");
		break;
	default:
		say("%s", pqmqtt_event_text(event->type));
		break;
	}
}

int report_command(void *context, const uint8_t *data, size_t len)
{
	struct report *report = context;
	char hex[HEX_MAX + 1] = "";

	if (!report->json) {
		return -ENOTSUP;
	}
	for (size_t i = 0; i < len && i < HEX_MAX / 2; i++) {
		snprintf(hex + 2 * i, 3, "%02x", data[i]);
	}
	return print(report, "{\"event\": \"command\", \"hex\": \"%s\"}\n", hex) ? 0 : -EIO;
}

void report_stored(struct report *report, const struct pqmqtt_status *before)
{
	PRINT(report, "stored", FIELD("boot") FIELD("count"), before->boot, before->count);
}

void report_sent(struct report *report, const struct pqmqtt_outgoing *frame)
{
	if (frame->samples > 0) {
		PRINT(report, "sent",
		      FIELD("boot") FIELD("count") FIELD("samples") FIELD("qos") FIELD("bytes"),
		      frame->boot, frame->count, (uint32_t)frame->samples, (uint32_t)frame->qos,
		      (uint32_t)frame->len);
	}
}

void report_stopped(struct report *report, const struct pqmqtt_status *status)
{
	PRINT(report, "stopped",
	      FIELD("backlog") FIELD("delivered") FIELD("overflowed") FIELD("sessions")
		      FIELD("reconnects") FIELD("downlinks_dropped"),
	      status->backlog, status->delivered, status->overflowed, status->sessions,
	      status->reconnects, status->downlinks_dropped);
}
