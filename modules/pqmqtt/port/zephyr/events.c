/* SPDX-License-Identifier: Apache-2.0 */

#include "events.h"
#include "exchange.h"
#include "settings.h"
#include "status.h"

#include <string.h>

#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

static struct pqmqtt_client_config client;
static const struct pqmqtt_provision *in_force;
static bool session_is_new;
static uint8_t reply[PQMQTT_REPLY_MAX];
static size_t reply_len;
/* The thread that is in the application's on_command. */
static k_tid_t replying;

void pqmqtt_events_tell(const struct pqmqtt_client_event *event)
{
	if (client.on_event != NULL) {
		client.on_event(event, client.user_data);
	}
}

static void share_settings(void)
{
	bool same_connection = pqmqtt_settings_get().keepalive_s == in_force->settings.keepalive_s;

	pqmqtt_settings_share(in_force);
	if (!same_connection) {
		(void)pqmqtt_exchange_restart();
	}
}

static int on_core_command(void *context, const uint8_t *data, size_t len)
{
	int ret = -ENOTSUP;

	reply_len = 0;
	if (client.on_command != NULL) {
		replying = k_current_get();
		ret = client.on_command(data, len, client.user_data);
		replying = NULL;
	}
	return ret;
}

int pqmqtt_client_reply(const void *data, size_t len)
{
	if (replying != k_current_get()) {
		return -EPERM;
	}
	if (len > sizeof(reply)) {
		return -EMSGSIZE;
	}
	memcpy(reply, data, len);
	reply_len = len;
	return 0;
}

static size_t give_reply(void *context, uint8_t out[PQMQTT_REPLY_MAX])
{
	memcpy(out, reply, reply_len);
	return reply_len;
}

static bool may_restart(void *context)
{
	return client.may_restart == NULL || client.may_restart(client.user_data);
}

static void restart(void *context)
{
	LOG_INF("restarting");
	LOG_PANIC();
	/* For the line to leave the UART. */
	k_busy_wait(5 * USEC_PER_MSEC);
	pqmqtt_hardware_restart();
}

static void on_core_event(void *context, const struct pqmqtt_event *event)
{
	struct pqmqtt_client_event ours = {
		.samples = event->samples,
		.boot = event->boot,
		.count = event->count,
	};

	switch (event->type) {
	case PQMQTT_EVENT_SESSION:
		pqmqtt_status_report(PROBLEM_SESSION, NULL);
		session_is_new = true;
		return;
	case PQMQTT_EVENT_DELIVERED:
		pqmqtt_status_report(PROBLEM_SIZE, NULL);
		ours.type = PQMQTT_CLIENT_DELIVERED;
		break;
	case PQMQTT_EVENT_OVERFLOW:
		ours.type = PQMQTT_CLIENT_OVERFLOW;
		break;
	case PQMQTT_EVENT_SETTINGS:
		share_settings();
		ours.type = PQMQTT_CLIENT_SETTINGS;
		break;
	case PQMQTT_EVENT_NETWORK:
		LOG_INF("the network settings have changed");
		pqmqtt_settings_share(in_force);
		(void)pqmqtt_exchange_restart();
		return;
	case PQMQTT_EVENT_NO_ANSWER:
		pqmqtt_status_report(PROBLEM_SESSION,
				     "the subscriber does not answer: check that `pqmqtt "
				     "subscribe` runs, and that its site has this device");
		return;
	case PQMQTT_EVENT_FLASH_ERROR:
		LOG_WRN("a flash write or erase failed: replace the board if this goes on");
		return;
	case PQMQTT_EVENT_NOISE_FAILED:
		LOG_WRN("the noise source failed its health tests: replace the board if this goes "
			"on");
		return;
	case PQMQTT_EVENT_TOO_LARGE:
		pqmqtt_status_report(PROBLEM_SIZE, pqmqtt_event_text(event->type));
		return;
	case PQMQTT_EVENT_BOOTS_USED_UP:
		pqmqtt_status_report(PROBLEM_SESSION, pqmqtt_event_text(event->type));
		return;
	case PQMQTT_EVENT_UPDATE:
		pqmqtt_firmware_log(event);
		return;
	default:
		LOG_WRN("%s", pqmqtt_event_text(event->type));
		return;
	}
	pqmqtt_events_tell(&ours);
}

void pqmqtt_events_init(struct pqmqtt_platform *platform, const struct pqmqtt_client_config *config)
{
	client = *config;
	platform->event = on_core_event;
	platform->command = on_core_command;
	platform->reply = give_reply;
	platform->may_restart = may_restart;
	platform->restart = CAN_RESTART ? restart : NULL;
}

void pqmqtt_events_follow(const struct pqmqtt_provision *provision)
{
	in_force = provision;
	pqmqtt_settings_share(provision);
}

bool pqmqtt_events_take_session(void)
{
	const bool is_new = session_is_new;

	session_is_new = false;
	return is_new;
}
