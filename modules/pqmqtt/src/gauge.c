/* SPDX-License-Identifier: Apache-2.0 */

/*
 * MQTT 3.1.1 tells a client no limit: a broker drops a message that is too large, or closes the
 * connection. Either way the oldest flight keeps failing while the way is otherwise open.
 *
 * it is sent again after                       strikes
 * silence                                      0: that is an outage
 * a new link, a new session, or one time-out   1: so does any outage end
 * a second time-out, with a reply between      2
 *
 * Bad luck looks the same, so the limit grows back: quickly at first, and ever more slowly if
 * growing is what fails.
 */

#include "gauge.h"

#include <pqmqtt/publisher.h>

#include "units.h"

#define STRIKES_SUSPECT 2
#define STRIKES_STUCK   5

/* Each limit that fails asks for this many times more batches before the next growth. */
#define CAUTION    8
#define WANTED_MAX 512

void pqmqtt_gauge_leaves(struct pqmqtt_gauge *gauge, bool before, bool timed_out)
{
	if (!before) {
		gauge->strikes = 0;
	} else if (gauge->heard) {
		gauge->strikes = LESSER(gauge->strikes + 1 + timed_out, STRIKES_STUCK);
	}
	gauge->heard = false;
}

void pqmqtt_gauge_shrink(struct pqmqtt_gauge *gauge, size_t len)
{
	/* Several halvings with no batch passing between them are one failure. */
	if (gauge->limit == 0 || gauge->passed > 0) {
		gauge->wanted = LESSER(GREATER(gauge->wanted, 1) * CAUTION, WANTED_MAX);
	}
	gauge->limit = (uint16_t)(len / 2);
	gauge->passed = 0;
	gauge->strikes = STRIKES_SUSPECT;
}

void pqmqtt_gauge_landed(struct pqmqtt_gauge *gauge, size_t len)
{
	gauge->strikes = 0;
	/* A small batch says nothing of the limit, which therefore stays for the next backlog. */
	if (gauge->limit != 0 && len > gauge->limit / 2U && ++gauge->passed >= gauge->wanted) {
		gauge->limit = gauge->limit < PQMQTT_UPLINK_MAX / 2 ? 2 * gauge->limit : 0;
		gauge->wanted /= 2;
		gauge->passed = 1;
	}
}

bool pqmqtt_gauge_suspects(const struct pqmqtt_gauge *gauge)
{
	return gauge->strikes >= STRIKES_SUSPECT;
}

bool pqmqtt_gauge_is_stuck(const struct pqmqtt_gauge *gauge)
{
	return gauge->strikes >= STRIKES_STUCK;
}
