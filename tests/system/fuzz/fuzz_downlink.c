/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: start(1) | parts, each flags(1) | len(2) | counter(1) | number(1) | frame. Each frame is
 * sealed under the session's true key, and arrives `number` squared seconds after the last.
 */

#include "device.h"

#include "units.h"

#define FRAMES_MAX  3U
#define SAMPLES_MAX 32U

enum flag {
	/* After sealing, flips a bit of the byte that `number` picks. */
	FORGED = 1,
	/* Counts down from the largest counter. */
	FROM_TOP = 2,
	/* Takes the frame's last 20 bytes as differences from the device's gap. */
	ECHO = 4,
	UNSEALED = 8,
	/* Otherwise the device has sent the probe that the frame's first reply names. */
	UNASKED = 16,
};

enum {
	NO_SESSION,
	CONFIRMING_BLANK,
	CONFIRMING_WITH_BACKLOG,
	/* Four frames of two boots await their receipts. */
	IN_FLIGHT,
	/* Then the outbox overflows into the middle of one of them. */
	OVERFLOWED,
	STARTS
};

static struct start {
	struct device device;
	struct pqmqtt_sample_id waiting[SAMPLES_MAX];
	uint32_t backlog;
} starts[STARTS];

/* What the device has been told in one run. */
struct history {
	const struct start *start;
	uint64_t counters[FRAMES_MAX + 1];
	size_t counter_count;
	/* Bit n: a receipt has named waiting[n]. */
	uint32_t named;
	bool gap_echoed;
	bool replied;
};

static void keep(struct start *start)
{
	const struct pqmqtt_outbox *outbox = &device.publisher.outbox;
	struct pqmqtt_cursor cursor = outbox->tail;

	start->device = device;
	while (pqmqtt_outbox_read(outbox, &cursor, &start->waiting[start->backlog], NULL, 0) > 0) {
		CHECK(++start->backlog < SAMPLES_MAX);
	}
}

static void confirm(void)
{
	const uint64_t time = UNIX_NOW_US + device.now;
	uint8_t inner[2 * TLV_HEADER + REPLY_BYTES];
	uint8_t *reply = put_header(put_header(inner, FRAME_PLAIN, sizeof(inner) - 3), TAG_REPLY,
				    REPLY_BYTES);

	put64(put64(put64(reply, device.now), time), time);
	device.now += 1000;

	const struct block frame = device_seal(0, (struct pqmqtt_span){inner, sizeof(inner)});

	CHECK(pqmqtt_publisher_receive(&device.publisher, frame.data, frame.len, device.now) == 0);
	free(frame.data);
}

static void submit(void)
{
	static const uint8_t readings[12] = {0x10, 0, 9};

	CHECK(pqmqtt_publisher_submit(&device.publisher, device.now, readings, 12) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	device_provision(PQC_MLKEM_512, false);
	device_start();
	keep(&starts[NO_SESSION]);
	device_welcome(0);
	keep(&starts[CONFIRMING_BLANK]);
	confirm();
	for (int i = 0; i < 7; i++) {
		submit();
	}
	device_start();
	device_welcome(1024);
	keep(&starts[CONFIRMING_WITH_BACKLOG]);
	confirm();
	for (int i = 0; i < 4; i++) {
		submit();
	}
	device_drain();
	CHECK(device.publisher.sender.flight_count == PQMQTT_FLIGHTS);
	keep(&starts[IN_FLIGHT]);
	while (device.publisher.outbox.gap.dropped == 0) {
		submit();
	}
	keep(&starts[OVERFLOWED]);
	return 0;
}

/* The replay window, as a list. */
static bool admit(struct history *history, uint64_t counter)
{
	for (size_t i = 0; i < history->counter_count; i++) {
		if (history->counters[i] == counter ||
		    (history->counters[i] > counter && history->counters[i] - counter >= 64)) {
			return false;
		}
	}
	history->counters[history->counter_count++] = counter;
	return true;
}

static bool is_well_formed(struct pqmqtt_span inner)
{
	struct pqmqtt_frame frame;
	struct pqmqtt_tlv part;
	bool valid = pqmqtt_frame_parse(&frame, inner.data, inner.len) == 0 && frame.type == 0x00;

	while (valid && take_part(&frame.body, &part)) {
		valid = (part.tag != 0x04 || part.value.len >= 24) &&
			(part.tag != 0x05 || part.value.len % 12 == 0) &&
			(part.tag != 0x06 || part.value.len >= 20) &&
			(part.tag != 0x0C || part.value.len >= 2);
	}
	return valid;
}

static void note_receipt(struct history *history, const uint8_t *entry)
{
	for (uint32_t i = 0; i < history->start->backlog; i++) {
		const struct pqmqtt_sample_id id = history->start->waiting[i];

		if (id.boot == get32(entry) && id.count >= get32(entry + 4) &&
		    id.count <= get32(entry + 8)) {
			history->named |= UINT32_C(1) << i;
		}
	}
}

static void note_body(struct history *history, struct pqmqtt_span body, const uint8_t *gap)
{
	struct pqmqtt_tlv part;

	while (take_part(&body, &part)) {
		for (size_t at = 0; part.tag == 0x05 && at < part.value.len; at += 12) {
			note_receipt(history, part.value.data + at);
		}
		for (size_t i = 0; part.tag == 0x04 && i < COUNT(device.publisher.probes); i++) {
			history->replied |= device.publisher.probes[i] ==
					    pqmqtt_probe_mark(get64(part.value.data));
		}
		history->gap_echoed |= part.tag == 0x06 && memcmp(part.value.data, gap, 20) == 0;
	}
}

static void ask_for_reply(struct pqmqtt_span body)
{
	struct pqmqtt_tlv part;

	while (take_part(&body, &part)) {
		if (part.tag == 0x04) {
			device.publisher.probes[0] = pqmqtt_probe_mark(get64(part.value.data));
			return;
		}
	}
}

static void deliver(struct history *history, uint8_t flags, struct pqmqtt_span input)
{
	static struct pqmqtt_publisher before;
	struct pqmqtt_publisher *publisher = &device.publisher;
	const uint64_t counter = take_byte(&input) ^ (flags & FROM_TOP ? UINT64_MAX : 0);
	const uint64_t number = take_byte(&input);
	const struct block inner = block_copy(input.data, input.len);
	uint8_t gap[GAP_BYTES];

	pqmqtt_gap_put(gap, &history->start->device.publisher.outbox.gap);
	for (size_t i = 0; (flags & ECHO) && inner.len >= GAP_BYTES && i < GAP_BYTES; i++) {
		inner.data[inner.len - GAP_BYTES + i] ^= gap[i];
	}

	const struct block frame = flags & UNSEALED ? block_copy(inner.data, inner.len)
						    : device_seal(counter, block_span(inner));
	const bool authentic = (flags & (FORGED | UNSEALED)) == 0 && inner.len >= 3 &&
			       publisher->contact.phase != PHASE_NONE && admit(history, counter);

	if ((flags & FORGED) && frame.len > 0) {
		frame.data[number % frame.len] ^= 1U << number % 8;
	}
	if ((flags & UNASKED) == 0 && is_well_formed(block_span(inner))) {
		ask_for_reply((struct pqmqtt_span){inner.data + 3, inner.len - 3});
	}
	device.now += number * number * US_PER_S;
	memcpy(&before, publisher, sizeof(before));

	const int ret = pqmqtt_publisher_receive(publisher, frame.data, frame.len, device.now);

	if (authentic && is_well_formed(block_span(inner))) {
		CHECK(ret == 0);
		note_body(history, (struct pqmqtt_span){inner.data + 3, inner.len - 3}, gap);
	} else {
		/* A malformed frame spends its counter, and nothing in it is acted on. */
		if (authentic) {
			before.session.highest = publisher->session.highest;
			before.session.window = publisher->session.window;
		}
		CHECK(ret < 0 && device_only_dropped(&before));
	}
	free(frame.data);
	free(inner.data);
}

static void check_outcome(const struct history *history)
{
	const struct pqmqtt_publisher *first = &history->start->device.publisher;
	const struct pqmqtt_publisher *publisher = &device.publisher;
	struct pqmqtt_status status;

	pqmqtt_publisher_status(publisher, &status);
	CHECK(status.backlog <= history->start->backlog);

	const uint32_t freed = (UINT32_C(1) << (history->start->backlog - status.backlog)) - 1;

	CHECK((freed & ~history->named) == 0);
	CHECK(publisher->outbox.gap.dropped ==
	      (history->gap_echoed ? 0 : first->outbox.gap.dropped));
	CHECK(status.session == (history->replied || first->contact.phase == PHASE_LIVE));
	CHECK(status.boot == (status.session ? first->claimed_boot : first->status.boot));

	/* No reply may leave a clock whose arithmetic overflows, now or in eight years. */
	for (uint64_t at = device.now; at < UINT64_C(1) << 49; at += UINT64_C(1) << 48) {
		(void)pqmqtt_clock_time(&publisher->clock, at);
		(void)pqmqtt_clock_error(&publisher->clock, at);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	struct history history = {.start = &starts[take_byte(&input) % STARTS]};
	struct pqmqtt_tlv part;

	device = history.start->device;
	/* The reply that confirmed the session had the counter 0. */
	history.counter_count = device.publisher.contact.phase == PHASE_LIVE;
	for (size_t i = 0; i < FRAMES_MAX && take_part(&input, &part); i++) {
		deliver(&history, part.tag, part.value);
	}
	check_outcome(&history);
	free(expanded.data);
	return 0;
}
