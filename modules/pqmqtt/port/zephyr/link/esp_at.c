/* SPDX-License-Identifier: Apache-2.0 */

/** @file The link through an ESP-AT modem: it carries out what the portable client says. */

#include "../../../src/link/esp_client.h"
#include "../exchange.h"
#include "uart.h"

#include <stdlib.h>

#include <zephyr/drivers/gpio.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

#define MODEM      DT_COMPAT_GET_ANY_STATUS_OKAY(espressif_esp_at)
#define START_RATE DT_PROP(DT_BUS(MODEM), current_speed)

/* The UART's buffer is emptied between slices, so what comes during one has room. */
#define SLICE_BYTES   256
#define UART_BYTES    1024
#define WRITE_TIMEOUT K_SECONDS(5)

/* Longer than any piece takes. */
#define PAUSE_TIMEOUT K_MSEC(250)

/*
 * A modem that is not passive cannot be held back. A write waits for a gap in its bytes, and an
 * erase until the answers to the last frame have probably come.
 */
#define QUIET_WRITE_US 2000
#define QUIET_ERASE_US 150000
#define QUIET_TIMEOUT  K_SECONDS(1)

#define TEND_US (60ULL * USEC_PER_SEC)

const struct link_steps pqmqtt_link_steps = {"modem", .has_peer = true, .has_wifi = true};

static const struct problem no_modem = {
	STEP_PEER, "the modem does not answer: check its wiring and its 3.3 V supply"};
static const struct problem lost_bytes = {
	STEP_PEER, "bytes were lost between the board and the modem: if this goes on, shorten the "
		   "wires and check the modem's supply"};
static const struct problem no_room = {
	STEP_PEER, "the modem sent more than there was room for: if this goes on, update it to "
		   "ESP-AT 1.7, or raise CONFIG_PQMQTT_ESP_AT_BUFFER_SIZE"};

#define TOO_OLD                                                                                    \
	"the modem has ESP-AT %u.%u, and needs 1.6 or later: update it with esptool, as "          \
	"docs/guide/start.md shows"

static char too_old_text[sizeof(TOO_OLD)];
static const struct problem too_old = {STEP_PEER, too_old_text};

static const struct device *const uart = DEVICE_DT_GET(DT_BUS(MODEM));
static const struct gpio_dt_spec power_pin = GPIO_DT_SPEC_GET_OR(MODEM, power_gpios, {0});
static const struct gpio_dt_spec reset_pin =
	GPIO_DT_SPEC_GET_OR(DT_COMPAT_GET_ANY_STATUS_OKAY(pqmqtt_modem_reset), gpios,
			    GPIO_DT_SPEC_GET_OR(MODEM, reset_gpios, {0}));

static struct esp_client esp;
static uint64_t tend_us;
/* When the last byte written will be off the line, and a byte's time in 1/16 microseconds. */
static uint64_t line_idle_us;
static uint32_t byte_time;

/* Held by the network thread while a long answer may come, or by the crypto thread for flash. */
static K_MUTEX_DEFINE(line);
static bool paused;
static atomic_t traffic_us;
static atomic_t rssi;

/* Where the next byte of a write is. */
static struct cursor {
	const struct link_part *part;
	size_t offset;
	uint64_t sent_us;
} cursor;

static void hear(void)
{
	uint8_t bytes[64];
	size_t len;

	while ((len = pqmqtt_uart_read(bytes, sizeof(bytes))) > 0) {
		const uint64_t now = pqmqtt_client_uptime_us();

		pqmqtt_esp_hear(&esp, bytes, len, now);
		atomic_set(&traffic_us, (atomic_val_t)now);
	}
}

/* A write that stalls needs no answer of its own: the client then hears none from the modem. */
static void put(const uint8_t *data, size_t len)
{
	const k_timepoint_t deadline = sys_timepoint_calc(WRITE_TIMEOUT);

	for (size_t slice; len > 0; data += slice, len -= slice) {
		uint64_t start;

		slice = MIN(len, SLICE_BYTES);
		pqmqtt_exchange_await(data, slice);
		start = MAX(pqmqtt_client_uptime_us(), line_idle_us);
		(void)pqmqtt_uart_write(data, slice, deadline);
		/* That returns while the UART's FIFO is still full, hence the line's own time. */
		line_idle_us = MAX(pqmqtt_client_uptime_us(), start + slice * byte_time / 16);
		atomic_set(&traffic_us, (atomic_val_t)line_idle_us);
		hear();
	}
}

static void put_piece(size_t len)
{
	while (len > 0) {
		const size_t run = MIN(len, cursor.part->len - cursor.offset);

		put((const uint8_t *)cursor.part->data + cursor.offset, run);
		len -= run;
		cursor.offset += run;
		if (cursor.offset == cursor.part->len) {
			cursor.part++;
			cursor.offset = 0;
		}
	}
	cursor.sent_us = line_idle_us;
}

static void set_rate(uint32_t rate)
{
	struct uart_config config;

	if (uart_config_get(uart, &config) == 0) {
		config.baudrate = rate;
		(void)uart_configure(uart, &config);
	}
	byte_time = 10 * 16 * USEC_PER_SEC / rate;
}

static void drive(const struct gpio_dt_spec *pin, bool active)
{
	if (pin->port != NULL) {
		(void)gpio_pin_configure_dt(pin,
					    active ? GPIO_OUTPUT_ACTIVE : GPIO_OUTPUT_INACTIVE);
	}
}

static void sleep_until(uint64_t until_us)
{
	const uint64_t now = pqmqtt_client_uptime_us();

	if (until_us > now) {
		pqmqtt_uart_wait(K_USEC(MIN(until_us - now, LONGEST_SLEEP_MS * USEC_PER_MSEC)));
	}
}

static void hold_line(bool hold)
{
	static bool held;

	if (held && !hold) {
		(void)k_mutex_unlock(&line);
	}
	while (hold && !held && k_mutex_lock(&line, K_MSEC(2)) < 0) {
		hear();
	}
	held = hold;
}

/* Runs the operation, if one has been started. Returns when the client wants to run again. */
static uint64_t run(void)
{
	while (true) {
		struct esp_action action;

		hear();
		action = pqmqtt_esp_next(&esp, pqmqtt_client_uptime_us());
		hold_line(action.type != ESP_DONE && !action.brief);
		switch (action.type) {
		case ESP_DONE:
			return action.until_us;
		case ESP_WAIT:
			pqmqtt_supervision_feed(THREAD_NETWORK);
			sleep_until(action.until_us);
			break;
		case ESP_WRITE:
			put((const uint8_t *)action.text, action.len);
			break;
		case ESP_WRITE_PIECE:
			put_piece(action.len);
			break;
		case ESP_SET_RATE:
			set_rate(action.rate);
			break;
		case ESP_HOLD_RESET:
		case ESP_RELEASE_RESET:
			drive(&reset_pin, action.type == ESP_HOLD_RESET);
			break;
		}
	}
}

const char *pqmqtt_link_init(void)
{
	static uint8_t from_uart[UART_BYTES];
	static uint8_t from_broker[CONFIG_PQMQTT_ESP_AT_BUFFER_SIZE];
	const struct esp_config config = {
		.start_rate = START_RATE,
		.rate = CONFIG_PQMQTT_ESP_AT_RATE != 0
				? CONFIG_PQMQTT_ESP_AT_RATE
				: DT_PROP_OR(MODEM, target_speed, START_RATE),
		.fixed_rate = CONFIG_PQMQTT_ESP_AT_RATE != 0,
		.flow_control = DT_PROP(DT_BUS(MODEM), hw_flow_control),
		.buffer = from_broker,
		.buffer_size = sizeof(from_broker),
	};

	pqmqtt_esp_init(&esp, &config);
	drive(&power_pin, true);
	return pqmqtt_uart_init(uart, from_uart, sizeof(from_uart)) < 0
		       ? "the modem's UART cannot be used: check its node in the devicetree"
		       : NULL;
}

void pqmqtt_link_forget_network(void)
{
	pqmqtt_esp_forget_network(&esp);
}

const struct problem *pqmqtt_link_open(const struct pqmqtt_provision *provision)
{
	static uint16_t version_told;
	static uint32_t rate_told;

	pqmqtt_esp_open(&esp, provision);
	(void)run();
	tend_us = 0;
	if (esp.trusted && (esp.version != version_told || esp.rate != rate_told)) {
		version_told = esp.version;
		rate_told = esp.rate;
		LOG_INF("the modem has ESP-AT %u.%u, at %u baud", esp.version / 100U,
			esp.version % 100U, esp.rate);
	}
	switch (esp.result) {
	case 0:
		return NULL;
	case -ENOTSUP:
		snprintk(too_old_text, sizeof(too_old_text), TOO_OLD, esp.version / 100U % 10U,
			 esp.version % 100U);
		return &too_old;
	case -EIO:
		return &lost_bytes;
	case -ENOENT:
		return &pqmqtt_no_ssid;
	case -ENETDOWN:
		return &pqmqtt_no_wifi;
	case -ENXIO:
		return &pqmqtt_no_address;
	case -ECONNREFUSED:
		return &pqmqtt_no_broker;
	default:
		return &no_modem;
	}
}

const struct problem *pqmqtt_link_close(bool silent)
{
	pqmqtt_esp_close(&esp);
	(void)run();
	if (silent) {
		pqmqtt_esp_distrust(&esp);
	}
	switch (esp.broken) {
	case -ENODEV:
		return &no_modem;
	case -EIO:
		return &lost_bytes;
	case -ENOBUFS:
		return &no_room;
	default:
		return esp.joined ? NULL : &pqmqtt_wifi_lost;
	}
}

int pqmqtt_link_write(const struct link_part *parts, size_t count, k_timepoint_t deadline,
		      uint64_t *sent_us)
{
	size_t left = 0;

	cursor = (struct cursor){.part = parts};
	for (size_t i = 0; i < count; i++) {
		left += parts[i].len;
	}
	for (size_t len; left > 0; left -= len) {
		len = MIN(left, pqmqtt_esp_longest_piece(&esp));
		pqmqtt_esp_send(&esp, len);
		(void)run();
		if (esp.result < 0) {
			return esp.result;
		}
		if (left > len && sys_timepoint_expired(deadline)) {
			return -ETIMEDOUT;
		}
	}
	*sent_us = cursor.sent_us;
	return 0;
}

int pqmqtt_link_read(uint8_t *data, size_t len)
{
	return pqmqtt_esp_read(&esp, data, len);
}

int pqmqtt_link_wait(bool listen, int timeout_ms)
{
	const uint64_t end = pqmqtt_client_uptime_us() + (uint64_t)timeout_ms * USEC_PER_MSEC;

	while (true) {
		uint64_t again_us;

		hear();
		pqmqtt_esp_fetch(&esp, pqmqtt_client_uptime_us());
		again_us = run();
		if (listen && pqmqtt_esp_is_readable(&esp)) {
			return 1;
		}
		if (pqmqtt_uart_was_woken() || pqmqtt_client_uptime_us() >= end) {
			return 0;
		}
		sleep_until(MIN(again_us, end));
	}
}

void pqmqtt_link_idle(void)
{
	const uint64_t now = pqmqtt_client_uptime_us();

	if (now >= tend_us) {
		tend_us = now + TEND_US;
		pqmqtt_esp_tend(&esp, now);
		(void)run();
		atomic_set(&rssi, esp.rssi);
	}
}

bool pqmqtt_link_rssi(int32_t *dbm)
{
	*dbm = (int32_t)atomic_get(&rssi);
	return *dbm != 0;
}

void pqmqtt_link_pause(bool erase)
{
	/* After one wait in vain, as for a look-up, the next flash operations do not wait again. */
	static bool stuck;
	const int32_t quiet_us = erase ? QUIET_ERASE_US : QUIET_WRITE_US;

	paused = k_mutex_lock(&line, stuck ? K_NO_WAIT : PAUSE_TIMEOUT) == 0;
	stuck = !paused;
	if (paused && !esp.passive && esp.broken == 0) {
		const k_timepoint_t end = sys_timepoint_calc(QUIET_TIMEOUT);

		while (abs((int32_t)((uint32_t)pqmqtt_client_uptime_us() -
				     (uint32_t)atomic_get(&traffic_us))) < quiet_us &&
		       !sys_timepoint_expired(end)) {
			k_usleep(QUIET_WRITE_US);
		}
	}
}

void pqmqtt_link_resume(void)
{
	if (paused) {
		(void)k_mutex_unlock(&line);
	}
}
