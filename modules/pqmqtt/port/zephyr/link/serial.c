/* SPDX-License-Identifier: Apache-2.0 */

/** @file The link through `pqmqtt bridge`, on the UART or USB port that is `pqmqtt,serial`. */

#include "uart.h"

#include "../../../src/link/serial.h"
#include "../link.h"
#include "../port.h"

#include <zephyr/drivers/uart.h>
#include <zephyr/random/random.h>

/* A USB port takes no bytes while nothing on the computer reads it. */
#define STALL K_SECONDS(3)

const struct link_steps pqmqtt_link_steps = {.peer_name = "bridge", .has_peer = true};

static const struct problem no_bridge = {
	STEP_PEER,
	"no bridge answers: check the cable, and run `pqmqtt bridge` on the link's port"};
static const struct problem other_version = {
	STEP_PEER, "the bridge has another version of the link: update it or this firmware"};
static const struct problem forgotten = {
	STEP_PEER, "the bridge lost the connection: see its messages if this goes on"};
static const struct problem bytes_lost = {
	STEP_PEER, "bytes were lost on the way to the bridge: check the cable if this goes on"};
static const struct problem unreachable = {
	STEP_BROKER, "the bridge cannot reach its broker: check that it runs, and `--broker`"};

static const struct problem *const problems[] = {
	[SERIAL_UNREACHABLE] = &unreachable,     [SERIAL_BYTES_LOST] = &bytes_lost,
	[SERIAL_FORGOTTEN] = &forgotten,         [SERIAL_NO_BRIDGE] = &no_bridge,
	[SERIAL_OTHER_VERSION] = &other_version,
};

static const struct device *const port = DEVICE_DT_GET(DT_CHOSEN(pqmqtt_serial));
static struct pqmqtt_serial link;
static uint8_t packet[SERIAL_WIRE_MAX];

static void transmit(size_t len)
{
	if (len > 0 && pqmqtt_uart_write(packet, len, sys_timepoint_calc(STALL)) < 0) {
		link.state = SERIAL_NO_BRIDGE;
	}
}

static void serve(void)
{
	uint8_t bytes[64];
	size_t len;

	/* Bounded, so that a flood cannot hold up the poll that would end the stream. */
	for (size_t total = 0; total < SERIAL_UNREAD_MAX; total += len) {
		len = pqmqtt_uart_read(bytes, sizeof(bytes));
		if (len == 0) {
			break;
		}
		pqmqtt_serial_feed(&link, bytes, len);
	}
	transmit(pqmqtt_serial_poll(&link, k_uptime_get_32(), packet));
}

static void rest(uint32_t most_ms)
{
	pqmqtt_uart_wait(K_MSEC(MIN(most_ms, pqmqtt_serial_rest_ms(&link, k_uptime_get_32()))));
}

const char *pqmqtt_link_init(void)
{
	static uint8_t unread[SERIAL_UNREAD_MAX];

	if (pqmqtt_uart_init(port, unread, sizeof(unread)) < 0) {
		return "the link's serial port does not work: check pqmqtt,serial in the "
		       "devicetree";
	}
	return NULL;
}

const struct problem *pqmqtt_link_open(const struct pqmqtt_provision *provision)
{
	/*
	 * If its buffer fills during a bus reset, Zephyr's CDC ACM driver sends nothing more until
	 * it gets a polled byte. The bridge ignores a zero.
	 */
	uart_poll_out(port, 0);
	pqmqtt_serial_start(&link, sys_rand32_get());
	for (serve(); link.state < SERIAL_OPEN; serve()) {
		pqmqtt_supervision_feed(THREAD_NETWORK);
		rest(SERIAL_POLL_MS);
	}
	/* A broker that closes at once has been reached, and the first read or write says so. */
	return problems[link.state];
}

const struct problem *pqmqtt_link_close(bool silent)
{
	const struct problem *problem = problems[link.state];

	if (!pqmqtt_serial_has_ended(&link)) {
		transmit(pqmqtt_serial_close(&link, packet));
	}
	return problem;
}

int pqmqtt_link_write(const struct link_part *parts, size_t count, k_timepoint_t deadline,
		      uint64_t *sent_us)
{
	for (const struct link_part *part = parts; part < parts + count; part++) {
		const uint8_t *data = part->data;

		for (size_t at = 0; at < part->len; at += SERIAL_PAYLOAD_MAX) {
			const size_t len = MIN(part->len - at, SERIAL_PAYLOAD_MAX);

			serve();
			if (pqmqtt_serial_has_ended(&link)) {
				return -ECONNRESET;
			}
			if (sys_timepoint_expired(deadline)) {
				return -ETIMEDOUT;
			}
			transmit(pqmqtt_serial_write(&link, &data[at], len, packet));
			/* A CONNECT holds the password. */
			pqc_wipe(packet, sizeof(packet));
			pqmqtt_supervision_feed(THREAD_NETWORK);
		}
	}
	*sent_us = pqmqtt_client_uptime_us();
	return pqmqtt_serial_has_ended(&link) ? -ECONNRESET : 0;
}

int pqmqtt_link_read(uint8_t *data, size_t len)
{
	const int got = pqmqtt_serial_read(&link, data, len);

	/* The next payload then travels while this one is being dealt with. */
	serve();
	return got;
}

int pqmqtt_link_wait(bool listen, int timeout_ms)
{
	serve();
	if (!(listen && pqmqtt_serial_is_readable(&link)) && !pqmqtt_uart_was_woken()) {
		rest((uint32_t)timeout_ms);
		serve();
	}
	return listen && pqmqtt_serial_is_readable(&link);
}

void pqmqtt_link_forget_network(void)
{
}

void pqmqtt_link_idle(void)
{
}

bool pqmqtt_link_rssi(int32_t *dbm)
{
	return false;
}

/* The bridge need not keep quiet, since it sends again whatever a full FIFO loses. */
void pqmqtt_link_pause(bool erase)
{
}

void pqmqtt_link_resume(void)
{
}
