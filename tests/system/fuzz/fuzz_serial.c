/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: TLVs, each a step for the board's end of the serial link. It must hand over only payloads
 * that came whole, in order and once, and write only packets that fit.
 */

#include "fuzz.h"

#include "crc32.h"
#include "link/serial.h"
#include "units.h"

#define STREAM 0x31313131

enum step {
	RAW,
	/* The value gets its CRC and its framing here. */
	FRAMED,
	READ,
	POLL,
	WRITE,
	STEPS
};

static struct pqmqtt_serial link;
/* What is still to be read, and the number of bytes in all such payloads. */
static struct pqmqtt_span owed;
static uint32_t accepted;

static void feed_framed(struct pqmqtt_span content)
{
	const size_t len = content.len + SERIAL_CRC;
	uint8_t *plain = malloc(len);

	put32(put_bytes(plain, content.data, content.len),
	      pqmqtt_crc32(0, content.data, content.len));
	pqmqtt_serial_feed(&link, (const uint8_t[]){0}, 1);
	for (size_t at = 0; at <= len;) {
		const size_t most = LESSER(len - at, 254);
		const uint8_t *zero = memchr(plain + at, 0, most);
		const size_t run = zero != NULL ? (size_t)(zero - plain) - at : most;

		pqmqtt_serial_feed(&link, (const uint8_t[]){(uint8_t)(run + 1)}, 1);
		pqmqtt_serial_feed(&link, plain + at, run);
		at += run + (run < 254);
	}
	pqmqtt_serial_feed(&link, (const uint8_t[]){0}, 1);
	free(plain);

	if (link.down != accepted) {
		CHECK(owed.len == 0 && content.len > SERIAL_HEADER);
		CHECK(get32(content.data + 2) == STREAM && get32(content.data + 10) == accepted);
		owed.data = content.data + SERIAL_HEADER;
		owed.len = content.len - SERIAL_HEADER;
		CHECK(owed.len <= SERIAL_PAYLOAD_MAX);
		accepted += (uint32_t)owed.len;
	}
}

static void read_some(size_t most)
{
	uint8_t *bytes = malloc(most);
	const int got = pqmqtt_serial_read(&link, bytes, most);

	if (owed.len == 0) {
		CHECK(got == (pqmqtt_serial_has_ended(&link) ? 0 : -EAGAIN));
	} else {
		CHECK(got == (int)LESSER(most, owed.len) && memcmp(bytes, owed.data, got) == 0);
		owed.data += got;
		owed.len -= got;
	}
	free(bytes);
}

static void check_packet(const uint8_t *packet, size_t len, size_t payload)
{
	CHECK(len <= SERIAL_WIRE(payload));
	CHECK(len == 0 || (packet[0] == 0 && memchr(packet + 1, 0, len - 1) == packet + len - 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	uint8_t packet[SERIAL_WIRE_MAX];
	struct pqmqtt_tlv step;
	uint32_t now_ms = 0;

	pqmqtt_serial_start(&link, STREAM);
	owed.len = 0;
	accepted = 0;
	while (take_part(&input, &step)) {
		const size_t len = LESSER(step.value.len, SERIAL_PAYLOAD_MAX);

		switch (step.tag % STEPS) {
		case RAW:
			pqmqtt_serial_feed(&link, step.value.data, step.value.len);
			break;
		case FRAMED:
			feed_framed(step.value);
			break;
		case READ:
			read_some(len + 1);
			break;
		case POLL:
			for (size_t i = 0; i < len; i++, now_ms += SERIAL_POLL_MS / 2) {
				check_packet(packet, pqmqtt_serial_poll(&link, now_ms, packet), 0);
			}
			break;
		default:
			check_packet(packet,
				     pqmqtt_serial_write(&link, step.value.data, len, packet), len);
			break;
		}
		CHECK(link.down == accepted);
	}
	free(expanded.data);
	return 0;
}
