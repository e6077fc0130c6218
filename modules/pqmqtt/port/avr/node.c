/* SPDX-License-Identifier: Apache-2.0 */

/* The node's one loop: it reads, connects, receives and sends, one thing at a time. */

#include <pqmqtt/node.h>

#include <errno.h>
#include <string.h>

#include "crypto.h"
#include "layout.h"
#include "mqtt.h"

#define RETRY_TICKS         TICKS_OF_S(1)
#define RETRY_DOUBLINGS_MAX 6
/* No timer of the core can wrap before this, which is four years. */
#define LIFE_TICKS          (UINT32_C(1) << 31)

#define SAY(line) board_say(ROM_TEXT(line))

static struct pqmqtt_provision provision;
static struct pqmqtt_publisher *publisher;
static _Alignas(uint64_t) uint8_t memory[PQMQTT_CORE_BYTES];
static uint8_t buffer[PQMQTT_TINY_BUFFER_BYTES];
static bool used_keys;

static void send_part(void *context, const uint8_t *part, size_t len, size_t total)
{
	(void)context;
	if (total > 0) {
		mqtt_publish(0, part, len, total);
		used_keys = true;
	} else {
		mqtt_publish_more(part, len);
	}
}

static int receive_part(void *context, uint8_t *part, size_t len)
{
	(void)context;
	used_keys = true;
	return mqtt_read(part, len);
}

static void report(void *context, const struct pqmqtt_event *event)
{
	(void)context;
	if (event->type == PQMQTT_EVENT_SESSION) {
		SAY("session");
	} else if (event->type == PQMQTT_EVENT_NO_ANSWER) {
		SAY("no answer: start the subscriber");
	} else if (event->type == PQMQTT_EVENT_OVERFLOW) {
		SAY("outbox full: dropped the oldest");
	} else if (event->type == PQMQTT_EVENT_FLASH_ERROR) {
		SAY("flash error");
	} else if (event->type == PQMQTT_EVENT_BOOTS_USED_UP) {
		SAY("no boot left: use a new name");
	}
}

#define REGION(at, bytes, count)                                                                   \
	{                                                                                          \
		board_flash_read, board_flash_write, board_flash_erase, (void *)(at), bytes,       \
			count, 1                                                                   \
	}

static const struct pqmqtt_crypto crypto = PQMQTT_AVR_CRYPTO;
static const struct pqmqtt_platform platform = {
	.uptime_us = board_uptime_us,
	.noise = board_noise,
	.health = board_health,
	.event = report,
	.send_part = send_part,
	.receive_part = receive_part,
	.read_image = board_read_image,
	.crypto = &crypto,
	.state = REGION(STATE_AT, STATE_SECTOR_BYTES, STATE_SECTORS),
	.outbox = REGION(OUTBOX_AT, OUTBOX_SECTOR_BYTES, OUTBOX_SECTORS),
};

/* Parses a copy of the image, and then points the provision at the original. */
static __attribute__((noinline)) int load_provision(void)
{
	static const uint8_t **const PQMQTT_ROM pointers[] = {
		&provision.wifi_ssid.data,
		&provision.wifi_password.data,
		&provision.broker_host.data,
		&provision.broker_user.data,
		&provision.broker_password.data,
		&provision.image,
		&provision.seed,
		&provision.mldsa_seed,
		&provision.mlkem_seed,
		&provision.site_ek,
	};
	const uint8_t *const original = (const uint8_t *)IMAGE_AT;
	uint8_t copy[IMAGE_BYTES];

	board_read_image(copy, original, sizeof(copy));

	const int ret = pqmqtt_provision_parse(&provision, copy, sizeof(copy));

	for (size_t i = 0; i < sizeof(pointers) / sizeof(pointers[0]); i++) {
		if (*pointers[i] != NULL) {
			*pointers[i] = original + (*pointers[i] - copy);
		}
	}
	pqc_wipe(copy, sizeof(copy));
	return ret;
}

/* Returns why the node must not run, or NULL. */
static rom_text start(void)
{
	static const struct pqmqtt_config config = {
		.provision = &provision,
		.platform = &platform,
		.memory = memory,
		.memory_size = sizeof(memory),
		.scratch = buffer,
		.scratch_size = sizeof(buffer),
		.uplink_size = sizeof(buffer),
	};

	if (load_provision() != 0) {
		return ROM_TEXT("no seed, so no handshake: flash an image from `pqmqtt provision "
				"--format hex`");
	}
	switch (pqmqtt_publisher_init(&publisher, &config)) {
	case 0:
		return NULL;
	case -ENODATA:
		return ROM_TEXT("no noise and no stored seed, so no handshake: leave ADC7 open");
	case -ENOSYS:
	case -EILSEQ:
		return ROM_TEXT("wrong mode or keys: provision with --format hex");
	default:
		return ROM_TEXT("bad storage, so no handshake: erase the chip");
	}
}

static void take_sample(int (*read)(struct pqmqtt_readings *readings))
{
	static pqmqtt_ticks due_at;
	/* The part of a tick by which it is later still, in 8,192ths. */
	static uint16_t fraction;
	const uint32_t interval_ms = provision.settings.interval_ms;
	struct pqmqtt_readings readings = {buffer, PQMQTT_READINGS_MAX, 0};

	if (board_ticks() < due_at) {
		return;
	}

	/* A millisecond is 125 of those. Samples that fell due while the node was busy are skipped.
	 */
	const uint32_t rest = interval_ms % 8192 * 125 + fraction;

	fraction = rest % 8192;
	due_at = GREATER(due_at + interval_ms / 8192 * 125 + rest / 8192, board_ticks());

	const uint64_t now_us = board_uptime_us(NULL);

	if (read(&readings) != 0) {
		return;
	}

	const int ret = pqmqtt_publisher_submit(publisher, now_us, buffer, readings.len);

	/* A blank node numbers none before its first session. The health report counts the rest. */
	if (ret == -EAGAIN) {
		due_at = board_ticks() + RETRY_TICKS;
	} else if (ret == -ENOSPC) {
		SAY("outbox full: refused a sample");
	}
}

static void connect(void)
{
	static pqmqtt_ticks retry_at;
	static uint8_t doublings;
	uint8_t noise;

	pqmqtt_publisher_link(publisher, false);
	if (board_ticks() < retry_at) {
		return;
	}
	/* Only a connection that has lasted makes this attempt so late. */
	if (board_ticks() - retry_at >= TICKS_OF_S(10)) {
		doublings = 0;
	}

	const int ret = mqtt_connect(&provision);

	if (ret == 0) {
		SAY("connected");
		pqmqtt_publisher_link(publisher, true);
	} else if (ret == -ETIMEDOUT) {
		SAY("no modem: check its wiring");
	} else if (ret == -ENETDOWN) {
		SAY("no Wi-Fi: check its name and password");
	} else if (ret == -ECONNREFUSED) {
		SAY("the broker refuses: check the login");
	} else {
		SAY("no broker: check its address");
	}
	/* The noise keeps a fleet out of step. */
	(void)board_noise(NULL, &noise, 1);
	retry_at = board_ticks() + (((uint16_t)RETRY_TICKS + noise % 8) << doublings);
	doublings += doublings < RETRY_DOUBLINGS_MAX;
}

static void exchange(void)
{
	struct pqmqtt_outgoing outgoing;
	size_t len;

	if (mqtt_poll(&len) &&
	    pqmqtt_publisher_receive(publisher, buffer, len, board_uptime_us(NULL)) != 0) {
		SAY("dropped a downlink");
	}

	const int ret = pqmqtt_publisher_next(publisher, buffer, &outgoing);

	if (ret > 0) {
		used_keys = true;
		mqtt_publish(outgoing.qos, buffer, outgoing.len, outgoing.len);
		pqmqtt_publisher_sent(publisher, &outgoing, board_uptime_us(NULL));
	} else if (ret < 0) {
		/* Half a message 1 may have left. */
		esp_close();
	}
	if (used_keys) {
		used_keys = false;
		board_wipe_stack();
	}
}

void pqmqtt_node_run(int (*read)(struct pqmqtt_readings *readings))
{
	board_init();

	rom_text refusal = start();

	if (refusal != NULL) {
		board_say(refusal);
		board_restart();
	}
	while (board_ticks() < LIFE_TICKS) {
		take_sample(read);
		if (esp_is_open()) {
			exchange();
		} else {
			connect();
		}
		board_feed_watchdog();
		if (!esp_may_have_data()) {
			board_sleep();
		}
	}
	board_restart();
}
