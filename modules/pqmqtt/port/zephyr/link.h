/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file A link carries one stream of bytes to the broker, for Zephyr's MQTT library.
 *
 * The build has one of link/esp_at.c, link/sockets.c and link/serial.c. Only the network thread
 * calls it, unless a comment says otherwise. A call that can take seconds feeds that thread's
 * watchdog.
 */

#ifndef PQMQTT_ZEPHYR_LINK_H_
#define PQMQTT_ZEPHYR_LINK_H_

#include <pqmqtt/provision.h>
#include <zephyr/kernel.h>

/** The way to the broker, in order. */
enum step {
	/** What the board is wired to: a modem, or a bridge. */
	STEP_PEER,
	STEP_WIFI,
	STEP_BROKER,
	STEP_LOGIN,
	STEP_COUNT
};

/** Each lasts for ever, and is told from the others by its address. */
struct problem {
	enum step step;
	/** The cause and the remedy. */
	const char *text;
};

/** The problems that links share. */
extern const struct problem pqmqtt_no_ssid, pqmqtt_no_wifi, pqmqtt_wifi_lost, pqmqtt_no_address,
	pqmqtt_no_broker;

/** What `doctor` calls STEP_PEER, and whether the link has it and STEP_WIFI. */
struct link_steps {
	const char *peer_name;
	bool has_peer;
	bool has_wifi;
};

extern const struct link_steps pqmqtt_link_steps;

/** A PUBLISH has a header and a payload. */
#define LINK_PARTS_MAX 2

struct link_part {
	const void *data;
	size_t len;
};

/** Called once, before the network thread starts. Returns NULL, or the cause and the remedy. */
const char *pqmqtt_link_init(void);

/** The Wi-Fi name or password has changed, so the next open must join afresh. */
void pqmqtt_link_forget_network(void);

/** Does all that it takes to open the stream. Returns NULL, or what failed, with nothing open. */
const struct problem *pqmqtt_link_open(const struct pqmqtt_provision *provision);

/**
 * Follows each open that succeeded. @p silent says that the broker never answered. Returns what
 * ended the stream, if that was on the way to the broker, and else NULL.
 */
const struct problem *pqmqtt_link_close(bool silent);

/**
 * Sends all of the parts, in order, and says when the last byte left the board. After an error,
 * which is -ETIMEDOUT once @p deadline has passed, the stream must be closed.
 */
int pqmqtt_link_write(const struct link_part *parts, size_t count, k_timepoint_t deadline,
		      uint64_t *sent_us);

/**
 * Takes bytes that have come, and returns their number, or -EAGAIN if there are none. The end of
 * the stream, 0 or another error, comes after the last of them.
 */
int pqmqtt_link_read(uint8_t *data, size_t len);

/**
 * Waits up to @p timeout_ms for pqmqtt_link_wake() or, if @p listen is set, until a read would not
 * give -EAGAIN. Returns 1 if it would not, else 0, or a negative errno. It may return early.
 */
int pqmqtt_link_wait(bool listen, int timeout_ms);

/** Ends the present wait, or the next. Any thread may call it. */
void pqmqtt_link_wake(void);

/** No frame is waiting, so the link may spend a few milliseconds on measuring its signal. */
void pqmqtt_link_idle(void);

/** The signal's strength, if it is known. Any thread may call it. */
bool pqmqtt_link_rssi(int32_t *dbm);

/**
 * The crypto thread calls these around each flash write or erase, which may lock interrupts for
 * longer than a UART's FIFO lasts. A link keeps its peer quiet between them, as far as it can.
 */
void pqmqtt_link_pause(bool erase);
void pqmqtt_link_resume(void);

#endif /* PQMQTT_ZEPHYR_LINK_H_ */
