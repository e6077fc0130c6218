/* SPDX-License-Identifier: Apache-2.0 */

#include "loop.h"

#include <errno.h>
#include <stdlib.h>

#include "broker.h"
#include "host.h"
#include "measure.h"
#include "source.h"

/* Samples to store before the broker gets a turn. */
#define SAMPLES_A_TURN 64
/* More than the outbox adds to a sample's readings. */
#define RECORD_BYTES   32U
/* A link that has had this many time-outs, and this long, for a receipt does not deliver. */
#define STALL_TIMEOUTS 3U
#define STALL_MIN_US   (10 * US_PER_S)

struct loop {
	struct pqmqtt_publisher *publisher;
	const struct storage *storage;
	struct report *report;
	struct broker broker;
	struct source source;
	/* The publisher cannot take a sample until a session or a receipt comes. */
	bool blocked;
	/* The backlog at which the outbox last refused, or UINT32_MAX. */
	uint32_t full_backlog;
	/* The last error of building a frame, which is said once. */
	int send_error;
	/* The ready sample waits for receipts, so that it pushes no other out. */
	bool held;
	/* No waiting sample has more bytes of readings. */
	size_t largest;
	/* When a receipt last came, or the outbox was last empty, and the total delivered by then.
	 */
	uint64_t flowed_at;
	uint32_t delivered;
	/* No more input is read. */
	bool closing;
	bool storage_gone;
	/* The subscriber may have last heard of a backlog. */
	bool backlog_told;
};

static uint64_t timeout_us(const struct loop *loop)
{
	return loop->broker.provision->settings.timeout_ms * UINT64_C(1000);
}

static void watch_flow(struct loop *loop, const struct pqmqtt_status *status)
{
	if (status->backlog == 0 || status->delivered != loop->delivered) {
		loop->flowed_at = host_uptime_us(NULL);
		loop->delivered = status->delivered;
	}
	if (status->backlog == 0) {
		loop->largest = 0;
	}
}

/*
 * All but two of the outbox's sectors can hold samples. Input waits at half of that, which allows
 * for the sectors' headers and unused ends.
 */
static bool must_hold(const struct loop *loop, const struct pqmqtt_status *status)
{
	const uint64_t room = (uint64_t)(loop->storage->outbox_sectors - 2) * STORAGE_SECTOR / 2;
	const uint64_t stalled_us = host_uptime_us(NULL) - loop->flowed_at;

	return !loop->closing && !loop->broker.provision->settings.refuse_when_full &&
	       (uint64_t)status->backlog * (loop->largest + RECORD_BYTES) >= room &&
	       (stalled_us < STALL_MIN_US || stalled_us < STALL_TIMEOUTS * timeout_us(loop));
}

/* Returns false if a sample cannot be stored, now or later. */
static bool store(struct loop *loop)
{
	struct source *source = &loop->source;
	struct pqmqtt_status before;

	for (int i = 0; i < SAMPLES_A_TURN; i++) {
		pqmqtt_publisher_status(loop->publisher, &before);
		watch_flow(loop, &before);
		loop->held = false;
		loop->blocked = before.boot == 0 || before.backlog == loop->full_backlog;
		if (loop->blocked || !source_peek(source)) {
			break;
		}
		if (source->readings.len > loop->largest) {
			loop->largest = source->readings.len;
		}
		loop->held = must_hold(loop, &before);
		if (loop->held) {
			break;
		}
		pqmqtt_publisher_set_time(loop->publisher, host_unix_us());

		const int ret =
			pqmqtt_publisher_submit(loop->publisher, source->due_us,
						source->readings.data, source->readings.len);

		loop->blocked = ret == -ENOSPC;
		loop->full_backlog = loop->blocked ? before.backlog : UINT32_MAX;
		if (loop->blocked) {
			break;
		}
		if (ret != 0) {
			say("%s", pqmqtt_publisher_strerror(ret));
			return false;
		}
		report_stored(loop->report, &before);
		source_pop(source);
	}
	return true;
}

static void transmit(struct loop *loop)
{
	static uint8_t frame[PQMQTT_UPLINK_MAX];
	struct pqmqtt_outgoing outgoing;
	int ret = 0;

	while (broker_has_room(&loop->broker) &&
	       (ret = pqmqtt_publisher_next(loop->publisher, frame, &outgoing)) > 0 &&
	       broker_publish(&loop->broker, frame, outgoing.len, outgoing.qos)) {
		pqmqtt_publisher_sent(loop->publisher, &outgoing, host_uptime_us(NULL));
		report_sent(loop->report, &outgoing);
	}
	if (ret < 0 && ret != loop->send_error) {
		loop->send_error = ret;
		say("%s", pqmqtt_publisher_strerror(ret));
	}
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Returns false once a signal has come. */
static bool rest(const struct loop *loop)
{
	struct pollfd waits[] = {{.fd = host_signals(), .events = POLLIN}, {.fd = -1}, {.fd = -1}};
	uint64_t until;
	uint64_t sample_at = PQMQTT_NEVER;

	waits[1] = broker_wait(&loop->broker, &until);
	if (!loop->blocked && !loop->held) {
		waits[2] = source_wait(&loop->source, &sample_at);
	}
	if (broker_has_room(&loop->broker)) {
		until = earlier(until, pqmqtt_publisher_deadline(loop->publisher));
	}
	if (measurer != NULL) {
		waits[2].fd = -1;
		sample_at = measurer->due(loop->publisher);
	}
	until = earlier(until, sample_at);

	const uint64_t span = until - earlier(until, host_uptime_us(NULL));
	const struct timespec timeout = {(time_t)(span / US_PER_S), (long)(span % US_PER_S) * 1000};

	return ppoll(waits, 3, &timeout, NULL) <= 0 || waits[0].revents == 0;
}

static void close_input(struct loop *loop)
{
	source_stop(&loop->source);
	loop->closing = true;
}

/* After a signal, lines that have been read are no longer in the pipe, so they go to the outbox. */
static bool store_the_rest(struct loop *loop)
{
	close_input(loop);
	while (!source_is_done(&loop->source)) {
		if (!store(loop)) {
			return false;
		}
		if (loop->blocked) {
			say("stopped before line %lu could be stored: send the input again from "
			    "there",
			    loop->source.line);
			return false;
		}
	}
	return true;
}

/* Whether no more input can be stored unless the link works, and --wait applies to that. */
static bool is_stuck(const struct loop *loop, const struct options *options,
		     const struct pqmqtt_status *status)
{
	return loop->blocked &&
	       (options->count != UINT64_MAX || (options->wait_given && status->boot == 0) ||
		(!options->simulate && host_input_is_complete()));
}

static void say_why_giving_up(const struct loop *loop, const struct pqmqtt_status *status)
{
	if (status->boot == 0 && status->backlog == 0) {
		say("gave up with no input stored, since a new device needs a session first: check "
		    "the broker and the subscriber, and send the input again");
	} else if (loop->blocked && !source_is_done(&loop->source) &&
		   loop->source.interval_ms == NULL) {
		say("gave up with a full outbox of %lu samples: run again, and send the input "
		    "again "
		    "from line %lu",
		    (unsigned long)status->backlog,
		    loop->source.line + (loop->source.readings.len == 0));
	} else {
		say("gave up with %lu samples waiting in the outbox: run again to deliver them",
		    (unsigned long)status->backlog);
	}
}

/* Sends what is due, and gives the status after that. */
static void work(struct loop *loop, struct pqmqtt_status *status)
{
	transmit(loop);
	while (pqmqtt_publisher_idle(loop->publisher)) {
	}
	if (loop->report->reconnect) {
		loop->report->reconnect = false;
		broker_reconnect(&loop->broker);
	}
	pqmqtt_publisher_status(loop->publisher, status);
	if (loop->report->health_built) {
		loop->report->health_built = false;
		loop->backlog_told = status->backlog > 0;
	}
}

/* Returns false if it failed or gave up. */
static bool run(struct loop *loop, const struct options *options)
{
	uint64_t progress = 0;
	uint64_t progress_at = 0;

	do {
		struct pqmqtt_status status;

		broker_serve(&loop->broker);
		if (!loop->storage_gone && storage_is_gone(loop->storage)) {
			say("%s was deleted or replaced, so no more input is read: run again",
			    options->storage);
			loop->storage_gone = true;
			close_input(loop);
		}
		if (measurer != NULL) {
			measurer->store(loop->publisher);
		} else if (!store(loop)) {
			return false;
		}

		const bool done = source_is_done(&loop->source);

		/* No batch can fill while the input waits. */
		if (done || loop->held || loop->blocked) {
			pqmqtt_publisher_flush(loop->publisher);
		}
		work(loop, &status);
		if (done && status.drained) {
			return true;
		}

		const uint64_t now = host_uptime_us(NULL);
		const bool stopping = done || is_stuck(loop, options, &status);

		if (!stopping || progress != loop->source.taken + status.delivered) {
			progress = loop->source.taken + status.delivered;
			progress_at = now;
		} else if (now - progress_at > options->wait_us) {
			say_why_giving_up(loop, &status);
			return false;
		}
	} while (rest(loop));
	return store_the_rest(loop);
}

/* The subscriber shows the last backlog that it heard of, which only a probe carries. */
static void tell_empty_outbox(struct loop *loop)
{
	const uint64_t until = host_uptime_us(NULL) + timeout_us(loop);
	struct pqmqtt_status status;

	close_input(loop);
	/* This makes a probe due. */
	pqmqtt_publisher_link(loop->publisher, true);
	do {
		broker_serve(&loop->broker);
		work(loop, &status);
	} while (loop->backlog_told && host_uptime_us(NULL) < until && rest(loop));
}

int loop_run(struct pqmqtt_publisher *publisher, const struct options *options,
	     const struct storage *storage, struct report *report)
{
	const struct pqmqtt_provision *provision = pqmqtt_publisher_provision(publisher);
	struct loop loop = {
		.publisher = publisher,
		.storage = storage,
		.report = report,
		.full_backlog = UINT32_MAX,
		.largest = PQMQTT_READINGS_MAX,
		.flowed_at = host_uptime_us(NULL),
		.broker = {.provision = provision, .publisher = publisher},
		.source = {.interval_ms =
				   options->simulate ? &provision->settings.interval_ms : NULL,
			   .remaining = options->count},
	};
	struct pqmqtt_status status;

	pqmqtt_publisher_status(publisher, &status);
	loop.backlog_told = status.backlog > 0;

	const bool finished = run(&loop, options);

	pqmqtt_publisher_status(publisher, &status);
	if (status.backlog == 0 && loop.backlog_told && status.session && loop.broker.up) {
		tell_empty_outbox(&loop);
	}
	broker_close(&loop.broker);
	if (status.overflowed > 0) {
		say("the full outbox dropped %lu samples: use a larger --outbox, or provision with "
		    "`--when-full refuse`",
		    (unsigned long)status.overflowed);
	}
	report_stopped(report, &status);
	return finished && status.overflowed == 0 && loop.source.bad_lines == 0 &&
			       !loop.storage_gone
		       ? EXIT_SUCCESS
		       : EXIT_FAILURE;
}
