/* SPDX-License-Identifier: Apache-2.0 */

/* What the program prints: trouble on standard error, and with --json every event. */

#ifndef PQMQTT_POSIX_REPORT_H_
#define PQMQTT_POSIX_REPORT_H_

#include <pqmqtt/publisher.h>

struct report {
	bool json;
	/* Each is said once, until a session or a delivery shows that it is over. */
	bool said_no_answer;
	bool said_overflow;
	bool said_flash_error;
	bool said_no_output;
	/* The publisher has put its health, and so its backlog, in a frame. The loop clears this.
	 */
	bool health_built;
	/* The network settings have changed. The loop clears this. */
	bool reconnect;
};

/* These fit struct pqmqtt_platform, with a struct report as the context. */
bool report_health(void *context, enum pqmqtt_health_field field, uint32_t *value);
void report_event(void *context, const struct pqmqtt_event *event);
int report_command(void *context, const uint8_t *data, size_t len);

void report_stored(struct report *report, const struct pqmqtt_status *before);
void report_sent(struct report *report, const struct pqmqtt_outgoing *frame);
void report_stopped(struct report *report, const struct pqmqtt_status *status);

#endif /* PQMQTT_POSIX_REPORT_H_ */
