/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The board's end of a stream through `pqmqtt bridge` (docs/guide/network.md). It does no I/O.
 *
 * The board keeps all the time, and the bridge only answers. The bridge may send one payload for
 * each turn, and the board begins a turn when the last payload has been read, or is known to be
 * lost. So a lost payload comes again, and no two are ever on their way.
 */

#ifndef PQMQTT_SRC_LINK_SERIAL_H_
#define PQMQTT_SRC_LINK_SERIAL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SERIAL_HEADER      15
#define SERIAL_CRC         4
#define SERIAL_PAYLOAD_MAX 512

#define SERIAL_PLAIN(payload) (SERIAL_HEADER + (payload) + SERIAL_CRC)

/* COBS adds a byte, and at most one more for each 254, and a zero goes on either side. */
#define SERIAL_WIRE(payload) (SERIAL_PLAIN(payload) + SERIAL_PLAIN(payload) / 254 + 3)
#define SERIAL_WIRE_MAX      SERIAL_WIRE(SERIAL_PAYLOAD_MAX)

#define SERIAL_POLL_MS 200

/* Polls in a row that may go unanswered, and the same while the bridge is connecting. */
#define SERIAL_PATIENCE            15
#define SERIAL_CONNECTING_PATIENCE 100

/* The most that can arrive while nothing is read: a payload, and an answer to each poll. */
#define SERIAL_UNREAD_MAX (SERIAL_WIRE_MAX + (SERIAL_PATIENCE + 1) * SERIAL_WIRE(1))

enum pqmqtt_serial_state {
	SERIAL_CALLING,
	/* The bridge has answered, and is connecting to its broker. */
	SERIAL_CONNECTING,
	SERIAL_OPEN,
	/* The rest are ends. The next four are in the order of the reasons in an END packet. */
	SERIAL_UNREACHABLE,
	SERIAL_BROKER_CLOSED,
	SERIAL_BYTES_LOST,
	SERIAL_FORGOTTEN,
	SERIAL_NO_BRIDGE,
	SERIAL_OTHER_VERSION,
};

struct pqmqtt_serial {
	enum pqmqtt_serial_state state;
	uint32_t stream;
	/* The bytes of the stream that were sent, and that were accepted, modulo 2^32. */
	uint32_t up;
	uint32_t down;
	uint8_t turn;
	uint8_t unanswered;
	bool urgent;
	uint32_t polled_ms;
	/* The payload, of which `taken` bytes of `held` have been read. */
	size_t held;
	size_t taken;
	/* It stops at one more than `packet` holds. */
	size_t arrived;
	uint8_t payload[SERIAL_PAYLOAD_MAX];
	uint8_t packet[SERIAL_WIRE_MAX - 2];
};

/* `stream` must be random, so that nothing from before a restart is taken for this stream's. */
void pqmqtt_serial_start(struct pqmqtt_serial *link, uint32_t stream);

/* Takes whatever came from the line. */
void pqmqtt_serial_feed(struct pqmqtt_serial *link, const uint8_t *data, size_t len);

/* Returns the number of bytes, or -EAGAIN. After an end and its last byte, it returns 0. */
int pqmqtt_serial_read(struct pqmqtt_serial *link, uint8_t *data, size_t len);

/* The milliseconds until pqmqtt_serial_poll() has work. */
uint32_t pqmqtt_serial_rest_ms(const struct pqmqtt_serial *link, uint32_t now_ms);

/* Each of these writes a packet for the line, and returns its length. */

/* Returns 0 if none is due. Feed all that has arrived first, since this may end the stream. */
size_t pqmqtt_serial_poll(struct pqmqtt_serial *link, uint32_t now_ms,
			  uint8_t out[SERIAL_WIRE_MAX]);

/* `len` is at most SERIAL_PAYLOAD_MAX. */
size_t pqmqtt_serial_write(struct pqmqtt_serial *link, const uint8_t *data, size_t len,
			   uint8_t out[SERIAL_WIRE_MAX]);

size_t pqmqtt_serial_close(const struct pqmqtt_serial *link, uint8_t out[SERIAL_WIRE_MAX]);

static inline bool pqmqtt_serial_has_ended(const struct pqmqtt_serial *link)
{
	return link->state > SERIAL_OPEN;
}

static inline bool pqmqtt_serial_is_readable(const struct pqmqtt_serial *link)
{
	return link->held > 0 || pqmqtt_serial_has_ended(link);
}

#endif /* PQMQTT_SRC_LINK_SERIAL_H_ */
