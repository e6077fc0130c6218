/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: chunk(1) | the Linux publisher's standard input. It is read once whole and once in pieces,
 * as a pipe might deliver it, and both must give the same samples and the same complaints.
 */

#include "fuzz.h"

#include <sys/types.h>

#include "crc32.h"
#include "host.h"
#include "source.h"
#include "units.h"

/* CMakeLists.txt makes source.c call these for poll and read. */
int fuzz_poll(struct pollfd *waits, nfds_t count, int timeout);
ssize_t fuzz_read(int file, void *out, size_t len);

static struct source source;
static struct pqmqtt_span unread;
static size_t chunk;
/* Covers each sample and each complaint, with its line's number. */
static uint32_t digest;

int fuzz_poll(struct pollfd *waits, nfds_t count, int timeout)
{
	CHECK(waits->fd == 0 && count == 1 && timeout == 0);
	return 1;
}

ssize_t fuzz_read(int file, void *out, size_t len)
{
	/* A read of nothing would look like the end of the input. */
	CHECK(file == 0 && len > 0);
	len = LESSER(len, LESSER(chunk, unread.len));
	memcpy(out, unread.data, len);
	unread.data += len;
	unread.len -= len;
	return (ssize_t)len;
}

uint64_t host_uptime_us(void *context)
{
	(void)context;
	return 0;
}

static void note(const uint8_t *data, size_t len)
{
	digest = pqmqtt_crc32(digest + (uint32_t)source.line + 1, data, len);
}

void say(const char *format, ...)
{
	(void)format;
	note(NULL, 0);
}

static uint32_t read_all(struct pqmqtt_span input, size_t piece)
{
	source = (struct source){.remaining = UINT64_MAX};
	unread = input;
	chunk = piece;
	digest = 0;
	for (size_t turns = 0; !source_is_done(&source); turns++) {
		CHECK(turns <= input.len + 1);
		if (source_peek(&source)) {
			const struct pqmqtt_span readings = {source.buffer, source.readings.len};

			CHECK(readings.len <= PQMQTT_READINGS_MAX);
			CHECK(pqmqtt_check_readings(readings) == 0);
			note(readings.data, readings.len);
			source_pop(&source);
		}
	}
	CHECK(unread.len == 0);
	return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	const size_t piece = take_byte(&input);

	/* Each read scans the line anew, so long inputs take long pieces. */
	CHECK(read_all(input, SIZE_MAX) == read_all(input, piece + 1 + input.len / 4));
	free(expanded.data);
	return 0;
}
