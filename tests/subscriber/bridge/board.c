/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The board's end of the serial link, for board.py. A request is call(1) | number(4) | bytes, where
 * the number counts the bytes if there are any. A reply is state(1) | len(2) | bytes.
 */

#include <stdio.h>

#include "bytes.h"
#include "link/serial.h"

static struct pqmqtt_serial link;
static uint8_t in[1 << 16];
static uint8_t out[SERIAL_WIRE_MAX];

static size_t call(uint8_t name, uint32_t number)
{
	int got;

	switch (name) {
	case 's':
		pqmqtt_serial_start(&link, number);
		return 0;
	case 'f':
		pqmqtt_serial_feed(&link, in, fread(in, 1, number, stdin));
		return 0;
	case 'w':
		return pqmqtt_serial_write(&link, in, fread(in, 1, number, stdin), out);
	case 'r':
		got = pqmqtt_serial_read(&link, out, number);
		return got > 0 ? (size_t)got : 0;
	case 'p':
		return pqmqtt_serial_poll(&link, number, out);
	case 'c':
		return pqmqtt_serial_close(&link, out);
	case 'o':
		link.up = number;
		link.down = number;
		return 0;
	default:
		return (size_t)(put32(out, SERIAL_UNREAD_MAX) - out);
	}
}

int main(void)
{
	uint8_t head[5];

	while (fread(head, sizeof(head), 1, stdin) == 1) {
		const size_t len = call(head[0], get32(&head[1]));

		put16(put8(head, (uint8_t)link.state), (uint16_t)len);
		if (fwrite(head, 1, 3, stdout) + fwrite(out, 1, len, stdout) != 3 + len ||
		    fflush(stdout) != 0) {
			return 1;
		}
	}
	return 0;
}
