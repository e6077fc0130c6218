/* SPDX-License-Identifier: Apache-2.0 */

#include "serial.h"

#include "../bytes.h"
#include "../crc32.h"

#include <errno.h>

#define VERSION 1

/* The two directions share no type, so an echo is never taken for an answer. */
enum type {
	BOARD_OPEN = 0x01,
	BOARD_POLL = 0x02,
	BOARD_DATA = 0x03,
	BOARD_CLOSE = 0x04,
	BRIDGE_WAIT = 0x81,
	BRIDGE_DATA = 0x82,
	BRIDGE_END = 0x83,
};

enum offset {
	AT_TYPE = 1,
	AT_STREAM = 2,
	AT_DOWN = 10,
	AT_TURN = 14,
};

/* The code of a COBS block of 254 bytes, which stands for no zero. */
#define FULL_BLOCK 0xFF

/* Where a packet is laid out, so that its encoding never overtakes it. */
#define LEAD (SERIAL_WIRE_MAX - SERIAL_PLAIN(SERIAL_PAYLOAD_MAX))

/* It branches on zero bytes alone, and the broker's password, being text, has none. */
static size_t encode(uint8_t *out, const uint8_t *plain, size_t len)
{
	uint8_t *code = put8(out, 0);
	uint8_t *next = code + 1;

	for (size_t i = 0; i < len; i++) {
		const uint8_t byte = plain[i];

		if (byte != 0) {
			*next++ = byte;
		}
		if (byte == 0 || next - code == FULL_BLOCK) {
			*code = (uint8_t)(next - code);
			code = next++;
		}
	}
	*code = (uint8_t)(next - code);
	return (size_t)(put8(next, 0) - out);
}

/* In place. Returns 0 if a block overruns. */
static size_t decode(uint8_t *data, size_t len)
{
	size_t plain = 0;

	for (size_t at = 0; at < len;) {
		const size_t code = data[at];

		if (code > len - at) {
			return 0;
		}
		memmove(&data[plain], &data[at + 1], code - 1);
		plain += code - 1;
		at += code;
		if (code != FULL_BLOCK && at < len) {
			data[plain++] = 0;
		}
	}
	return plain;
}

static size_t pack(const struct pqmqtt_serial *link, enum type type, const uint8_t *data,
		   size_t len, uint8_t *out)
{
	uint8_t *const plain = out + LEAD;
	uint8_t *next = put8(put8(plain, VERSION), (uint8_t)type);

	next = put8(put32(put32(put32(next, link->stream), link->up), link->down), link->turn);
	if (len > 0) {
		next = put_bytes(next, data, len);
	}
	put32(next, pqmqtt_crc32(0, plain, SERIAL_HEADER + len));
	return encode(out, plain, SERIAL_PLAIN(len));
}

static void next_turn(struct pqmqtt_serial *link)
{
	link->turn++;
	link->urgent = true;
}

static void take_data(struct pqmqtt_serial *link, size_t len)
{
	const uint8_t *packet = link->packet;

	link->state = SERIAL_OPEN;
	if (link->held > 0 || packet[AT_TURN] != link->turn) {
		return;
	}
	if (len == 0) {
		/* The bridge has used this turn, and a line keeps order: the payload is lost. */
		next_turn(link);
	} else if (get32(&packet[AT_DOWN]) == link->down) {
		memcpy(link->payload, &packet[SERIAL_HEADER], len);
		link->held = len;
		link->down += (uint32_t)len;
	} else {
		link->state = SERIAL_BYTES_LOST;
	}
}

static enum pqmqtt_serial_state end_for(uint8_t reason)
{
	return reason <= SERIAL_FORGOTTEN - SERIAL_UNREACHABLE ? SERIAL_UNREACHABLE + reason
							       : SERIAL_BROKER_CLOSED;
}

/* `len` leaves out the CRC. */
static void take_packet(struct pqmqtt_serial *link, size_t len)
{
	const uint8_t *packet = link->packet;

	if (packet[0] != VERSION) {
		link->state = SERIAL_OTHER_VERSION;
		return;
	}
	if (len < SERIAL_HEADER || len > SERIAL_HEADER + SERIAL_PAYLOAD_MAX ||
	    get32(&packet[AT_STREAM]) != link->stream) {
		return;
	}
	if (packet[AT_TYPE] == BRIDGE_DATA) {
		take_data(link, len - SERIAL_HEADER);
	} else if (packet[AT_TYPE] == BRIDGE_WAIT && link->state == SERIAL_CALLING) {
		link->state = SERIAL_CONNECTING;
	} else if (packet[AT_TYPE] == BRIDGE_END && len > SERIAL_HEADER) {
		link->state = end_for(packet[SERIAL_HEADER]);
	} else {
		return;
	}
	link->unanswered = 0;
}

static void take_frame(struct pqmqtt_serial *link)
{
	uint8_t *packet = link->packet;
	const size_t len =
		link->arrived <= sizeof(link->packet) ? decode(packet, link->arrived) : 0;

	if (len > SERIAL_CRC &&
	    pqmqtt_crc32(0, packet, len - SERIAL_CRC) == get32(&packet[len - SERIAL_CRC])) {
		take_packet(link, len - SERIAL_CRC);
	} else if (link->unanswered == 0) {
		/* It may have been a payload. Noise cannot hurry more than this one poll. */
		link->urgent = true;
	}
}

void pqmqtt_serial_start(struct pqmqtt_serial *link, uint32_t stream)
{
	memset(link, 0, sizeof(*link));
	link->stream = stream;
	next_turn(link);
}

void pqmqtt_serial_feed(struct pqmqtt_serial *link, const uint8_t *data, size_t len)
{
	for (size_t i = 0; i < len && !pqmqtt_serial_has_ended(link); i++) {
		if (data[i] == 0) {
			if (link->arrived > 0) {
				take_frame(link);
			}
			link->arrived = 0;
		} else if (link->arrived < sizeof(link->packet)) {
			link->packet[link->arrived++] = data[i];
		} else {
			link->arrived = sizeof(link->packet) + 1;
		}
	}
}

int pqmqtt_serial_read(struct pqmqtt_serial *link, uint8_t *data, size_t len)
{
	const size_t left = link->held - link->taken;

	if (left == 0) {
		return pqmqtt_serial_has_ended(link) ? 0 : -EAGAIN;
	}
	len = len < left ? len : left;
	memcpy(data, &link->payload[link->taken], len);
	link->taken += len;
	if (len == left) {
		link->held = 0;
		link->taken = 0;
		next_turn(link);
	}
	return (int)len;
}

uint32_t pqmqtt_serial_rest_ms(const struct pqmqtt_serial *link, uint32_t now_ms)
{
	const uint32_t passed = now_ms - link->polled_ms;

	if (pqmqtt_serial_has_ended(link)) {
		return UINT32_MAX;
	}
	return link->urgent || passed >= SERIAL_POLL_MS ? 0 : SERIAL_POLL_MS - passed;
}

size_t pqmqtt_serial_poll(struct pqmqtt_serial *link, uint32_t now_ms, uint8_t out[SERIAL_WIRE_MAX])
{
	const bool connecting = link->state == SERIAL_CONNECTING;

	if (pqmqtt_serial_rest_ms(link, now_ms) > 0) {
		return 0;
	}
	if (link->unanswered == (connecting ? SERIAL_CONNECTING_PATIENCE : SERIAL_PATIENCE)) {
		link->state = connecting ? SERIAL_UNREACHABLE : SERIAL_NO_BRIDGE;
		return 0;
	}
	link->unanswered++;
	link->urgent = false;
	link->polled_ms = now_ms;
	return pack(link, link->state == SERIAL_OPEN ? BOARD_POLL : BOARD_OPEN, NULL, 0, out);
}

size_t pqmqtt_serial_write(struct pqmqtt_serial *link, const uint8_t *data, size_t len,
			   uint8_t out[SERIAL_WIRE_MAX])
{
	const size_t packed = pack(link, BOARD_DATA, data, len, out);

	link->up += (uint32_t)len;
	return packed;
}

size_t pqmqtt_serial_close(const struct pqmqtt_serial *link, uint8_t out[SERIAL_WIRE_MAX])
{
	return pack(link, BOARD_CLOSE, NULL, 0, out);
}
