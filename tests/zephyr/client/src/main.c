/* SPDX-License-Identifier: Apache-2.0 */

/* Uses nothing but the public header, and prints what it sees for check_client.py. */

#include <pqmqtt/client.h>

#define BURST 20

#define SHOW(call) printk("%s: %s\n", #call, name_of(call))

static K_SEM_DEFINE(session, 0, 1);

static const char *name_of(int result)
{
	switch (result) {
	case 0:
		return "ok";
	case -EAGAIN:
		return "EAGAIN";
	case -EALREADY:
		return "EALREADY";
	case -EBADMSG:
		return "EBADMSG";
	case -EDEADLK:
		return "EDEADLK";
	case -EINVAL:
		return "EINVAL";
	case -EMSGSIZE:
		return "EMSGSIZE";
	case -ENOBUFS:
		return "ENOBUFS";
	case -ENODEV:
		return "ENODEV";
	case -ENOENT:
		return "ENOENT";
	case -ETIMEDOUT:
		return "ETIMEDOUT";
	default:
		return "another error";
	}
}

static int malformed(void)
{
	uint8_t cut[] = {PQMQTT_VOLTAGE, 0, 9};

	return pqmqtt_client_submit(&(struct pqmqtt_readings){cut, sizeof(cut), sizeof(cut)},
				    pqmqtt_client_uptime_us(), K_FOREVER);
}

/* Nothing empties the queue during a callback. These samples are refused later, so none is sent. */
static int fill_the_queue(void)
{
	int result = 0;

	while (result == 0) {
		result = malformed();
	}
	return result;
}

static void on_event(const struct pqmqtt_client_event *event, void *user_data)
{
	static bool filled;

	if (event->type == PQMQTT_CLIENT_SESSION) {
		printk("flush in a callback: %s\n", name_of(pqmqtt_client_flush(K_FOREVER)));
		k_sem_give(user_data);
	} else if (event->type == PQMQTT_CLIENT_REFUSED) {
		printk("refused: %s\n", name_of(event->error));
		if (!filled) {
			filled = true;
			SHOW(fill_the_queue());
		}
	}
}

static int start(void)
{
	return pqmqtt_client_start(
		&(struct pqmqtt_client_config){.on_event = on_event, .user_data = &session});
}

static int number(int64_t millionths, k_timeout_t timeout)
{
	return pqmqtt_client_submit_number(PQMQTT_VOLTAGE, 3, millionths, timeout);
}

static int opaque(size_t len)
{
	static const uint8_t bytes[CONFIG_PQMQTT_SAMPLE_SIZE] = {0xC0, 0xFF, 0xEE};

	return pqmqtt_client_submit_opaque(bytes, len, K_FOREVER);
}

/* This thread is above the crypto thread, so the queue fills before any sample is stored. */
static int burst(void)
{
	int result = 0;

	for (int i = 0; i < BURST && result == 0; i++) {
		if (i == CONFIG_PQMQTT_SAMPLE_QUEUE) {
			SHOW(number(-1, K_NO_WAIT));
		}
		result = number(i * 1000000LL, K_FOREVER);
	}
	return result;
}

int main(void)
{
	struct pqmqtt_client_status status;
	int started = start();

	SHOW(started);
	SHOW(start());
	SHOW(number(0, K_NO_WAIT));
	if (started < 0) {
		SHOW(pqmqtt_client_flush(K_FOREVER));
		pqmqtt_client_feed_watchdog();
		k_sleep(K_FOREVER);
	}

	k_sem_take(&session, K_FOREVER);
	SHOW(burst());
	SHOW(opaque(3));
	SHOW(opaque(CONFIG_PQMQTT_SAMPLE_SIZE - 2));
	SHOW(malformed());
	SHOW(pqmqtt_client_flush(K_NO_WAIT));
	SHOW(pqmqtt_client_flush(K_FOREVER));

	pqmqtt_client_get_status(&status);
	printk("end: %s, %u delivered, %u waiting, %u refused, %u reconnects, %s\n", status.name,
	       status.delivered, status.backlog, status.refused, status.reconnects,
	       status.problem != NULL ? status.problem : "no problem");
	return 0;
}
