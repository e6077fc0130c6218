/* SPDX-License-Identifier: Apache-2.0 */

#include "broker.h"
#include "transport.h"

#include <string.h>

#include <zephyr/logging/log.h>
#include <zephyr/net/mqtt.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

#define GREETING_MS 10000
#define INPUTS_MAX  (4 * PQMQTT_FLIGHTS)

/* CONNECT is the longest header: an identifier, a will with its topic, a user and a password. */
#define HEADER_OUT_MAX (32 + 2 * PQMQTT_TOPIC_SIZE + 2 * 64)
#define HEADER_IN_MAX  (16 + PQMQTT_TOPIC_SIZE)

static struct {
	const struct pqmqtt_provision *provision;
	struct mqtt_client mqtt;
	struct transport transport;
	/** The first failure, as a negative errno. */
	int error;
	/** What to report, unless the failure is a time-out. */
	enum broker_end end;
	bool retain;
	bool up;
	bool pinged;
	uint16_t message_id;
	/** Steps in a row that found input. */
	unsigned int inputs;
	/** A downlink is arriving, of which `received` bytes of `announced` have come. */
	bool receiving;
	size_t announced;
	size_t received;
	char topic[PQMQTT_TOPIC_SIZE];
	uint8_t header_out[HEADER_OUT_MAX];
	uint8_t header_in[HEADER_IN_MAX];
} link;

static struct downlink *const downlink = &pqmqtt_exchange.downlink;

static void check(int result)
{
	if (result < 0 && link.error == 0) {
		link.error = result;
	}
}

static struct mqtt_utf8 text(const char *string)
{
	return (struct mqtt_utf8){.utf8 = (const uint8_t *)string, .size = strlen(string)};
}

/* Valid until the next call. */
static struct mqtt_topic topic(const char *leaf, uint8_t qos)
{
	pqmqtt_topic(link.topic, link.provision, leaf);
	return (struct mqtt_topic){.topic = text(link.topic), .qos = qos};
}

static uint16_t next_message_id(void)
{
	link.message_id = link.message_id % UINT16_MAX + 1;
	return link.message_id;
}

static void publish(const char *leaf, const void *data, size_t len, uint8_t qos, bool retain)
{
	const struct mqtt_publish_param message = {
		.message.topic = topic(leaf, qos),
		.message.payload = {.data = (uint8_t *)data, .len = len},
		.message_id = next_message_id(),
		.retain_flag = retain,
	};

	check(mqtt_publish(&link.mqtt, &message));
}

static void set_up(bool up)
{
	if (link.up != up) {
		link.up = up;
		atomic_inc(&pqmqtt_exchange.link);
		pqmqtt_exchange_wake();
	}
}

static void on_connack(int code)
{
	if (code == MQTT_CONNECTION_ACCEPTED) {
		struct mqtt_topic down = topic("down", MQTT_QOS_0_AT_MOST_ONCE);
		const struct mqtt_subscription_list list = {
			.list = &down,
			.list_count = 1,
			.message_id = next_message_id(),
		};

		check(mqtt_subscribe(&link.mqtt, &list));
	} else if (code == MQTT_BAD_USER_NAME_OR_PASSWORD || code == MQTT_NOT_AUTHORIZED) {
		link.end = BROKER_LOGIN_REFUSED;
	} else {
		link.end = BROKER_CONNECTION_REFUSED;
	}
}

static void on_suback(const struct mqtt_binstr *codes)
{
	if (codes->len != 1 || codes->data[0] == MQTT_SUBACK_FAILURE) {
		link.end = BROKER_TOPIC_REFUSED;
		check(-EACCES);
		return;
	}
	publish("status", "online", strlen("online"), MQTT_QOS_0_AT_MOST_ONCE, link.retain);
	if (link.error == 0) {
		pqmqtt_link_idle();
		link.end = BROKER_CLOSED;
		atomic_ptr_clear(&pqmqtt_exchange.problem);
		set_up(true);
	}
}

/* Acknowledgements need no record: the core resends whatever gets no receipt. */
static void on_packet(struct mqtt_client *client, const struct mqtt_evt *event)
{
	if (event->result < 0) {
		check(event->result);
		return;
	}
	switch (event->type) {
	case MQTT_EVT_CONNACK:
		on_connack(event->result);
		break;
	case MQTT_EVT_SUBACK:
		on_suback(&event->param.suback.return_codes);
		break;
	case MQTT_EVT_PUBREC:
		check(mqtt_publish_qos2_release(
			client,
			&(struct mqtt_pubrel_param){.message_id = event->param.pubrec.message_id}));
		break;
	case MQTT_EVT_PUBLISH:
		link.receiving = true;
		link.announced = event->param.publish.message.payload.len;
		link.received = 0;
		break;
	default:
		break;
	}
}

static bool waits_for_buffer(void)
{
	return link.receiving && atomic_get(&downlink->full);
}

/* A message that does not fit is read to its end all the same, over itself. */
static void read_payload(void)
{
	if (link.received < link.announced) {
		size_t offset = link.received % sizeof(downlink->data);
		int got = mqtt_read_publish_payload(&link.mqtt, &downlink->data[offset],
						    sizeof(downlink->data) - offset);

		if (got < 0) {
			check(got == -EAGAIN ? 0 : got);
			return;
		}
		link.received += got;
	}
	if (link.received == link.announced) {
		link.receiving = false;
		downlink->len = link.announced;
		downlink->arrived_us = pqmqtt_client_uptime_us();
		atomic_set(&downlink->full, true);
		pqmqtt_exchange_wake();
	}
}

static void send_uplink(void)
{
	struct uplink *uplink = k_fifo_get(&pqmqtt_exchange.to_send, K_NO_WAIT);

	if (uplink == NULL) {
		return;
	}
	publish("up", uplink->data, uplink->outgoing.len, uplink->outgoing.qos, false);
	uplink->sent_us = link.error == 0 ? link.transport.sent_us : PQMQTT_NEVER;
	k_fifo_put(&pqmqtt_exchange.returned, uplink);
	pqmqtt_exchange_wake();
}

/*
 * The library pings only when we are silent, and never acts on a missing answer. So ping also when
 * the broker has been silent for 3/4 of a keep-alive period, and give up a whole period later.
 * Returns the milliseconds until this has to be called again.
 */
static int keep_alive(void)
{
	int64_t period = (int64_t)link.mqtt.keepalive * MSEC_PER_SEC;
	int64_t now = k_uptime_get();
	int64_t ping_at;
	int64_t dead_at;

	if (waits_for_buffer()) {
		link.transport.heard_ms = now;
	}
	ping_at = link.transport.heard_ms + period * 3 / 4;
	dead_at = link.up ? ping_at + period : link.transport.heard_ms + GREETING_MS;
	link.transport.deadline = sys_timepoint_calc(K_MSEC(MAX(dead_at - now, 0)));
	if (now >= dead_at) {
		check(-ETIMEDOUT);
		return 0;
	}
	if (!link.up) {
		return (int)MIN(dead_at - now, LONGEST_SLEEP_MS);
	}
	link.pinged = link.pinged && now >= ping_at;
	if ((now >= ping_at && !link.pinged) || mqtt_keepalive_time_left(&link.mqtt) == 0) {
		link.pinged = now >= ping_at;
		check(mqtt_ping(&link.mqtt));
		return 0;
	}
	return (int)MIN(MIN((link.pinged ? dead_at : ping_at) - now, LONGEST_SLEEP_MS),
			mqtt_keepalive_time_left(&link.mqtt));
}

/* Waits for bytes or for the crypto thread, and says whether there are bytes. */
static bool wait(int timeout_ms)
{
	bool listens = !waits_for_buffer();
	int ret;

	if ((link.up && !k_fifo_is_empty(&pqmqtt_exchange.to_send)) ||
	    (listens && link.receiving && link.announced == 0)) {
		timeout_ms = 0;
	}
	ret = pqmqtt_link_wait(listens, timeout_ms);
	check(ret);
	return ret > 0;
}

static void step(void)
{
	int timeout_ms = keep_alive();
	bool readable;

	if (link.error < 0) {
		return;
	}
	readable = wait(timeout_ms);
	if (readable && !link.receiving) {
		check(mqtt_input(&link.mqtt));
	}
	if (link.error == 0 && link.receiving && !waits_for_buffer()) {
		read_payload();
	}
	/* Input goes first, but no more of it than could be waiting, so a flood cannot stop us. */
	link.inputs = readable ? link.inputs + 1 : 0;
	if (link.error == 0 && link.up && link.inputs % INPUTS_MAX == 0) {
		send_uplink();
	}
	/* Just after an answer, the next sample is as far off as it gets. */
	if (link.error == 0 && link.up && readable && !link.receiving &&
	    k_fifo_is_empty(&pqmqtt_exchange.to_send)) {
		pqmqtt_link_idle();
	}
	check(pqmqtt_exchange_is_current() ? 0 : -ECANCELED);
}

static void log_in(void)
{
	const struct pqmqtt_provision *provision = link.provision;
	struct mqtt_client *mqtt = &link.mqtt;
	struct mqtt_topic will_topic = topic("status", MQTT_QOS_0_AT_MOST_ONCE);
	struct mqtt_utf8 will = text("offline");
	struct mqtt_utf8 user = text(provision->broker_user);
	struct mqtt_utf8 password = text(provision->broker_password);

	mqtt_client_init(mqtt);
	mqtt->evt_cb = on_packet;
	mqtt->protocol_version = MQTT_VERSION_3_1_1;
	/* `<prefix>/<name>`, so that sites which share a broker cannot displace each other. */
	mqtt->client_id = will_topic.topic;
	mqtt->client_id.size -= strlen("/status");
	mqtt->clean_session = true;
	mqtt->keepalive = provision->settings.keepalive_s;
	mqtt->will_topic = &will_topic;
	mqtt->will_message = &will;
	mqtt->will_retain = link.retain;
	mqtt->user_name = user.size > 0 ? &user : NULL;
	mqtt->password = user.size > 0 && password.size > 0 ? &password : NULL;
	mqtt->tx_buf = link.header_out;
	mqtt->tx_buf_size = sizeof(link.header_out);
	mqtt->rx_buf = link.header_in;
	mqtt->rx_buf_size = sizeof(link.header_in);
	mqtt->transport.type = MQTT_TRANSPORT_CUSTOM;
	mqtt->transport.custom_transport_data = &link.transport;

	link.transport.deadline = sys_timepoint_calc(K_MSEC(GREETING_MS));
	check(mqtt_connect(mqtt));

	mqtt->will_topic = NULL;
	mqtt->will_message = NULL;
	mqtt->user_name = NULL;
	mqtt->password = NULL;
	link.transport.heard_ms = k_uptime_get();
}

enum broker_end pqmqtt_broker_serve(const struct pqmqtt_provision *provision, bool retain)
{
	memset(&link, 0, sizeof(link));
	link.provision = provision;
	link.retain = retain;
	link.end = BROKER_UNREACHABLE;

	log_in();
	while (link.error == 0) {
		pqmqtt_supervision_feed(THREAD_NETWORK);
		step();
	}
	set_up(false);
	(void)mqtt_abort(&link.mqtt);
	LOG_DBG("the connection ended with %d", link.error);

	if (link.error == -ECANCELED) {
		return BROKER_RESTARTED;
	}
	if (link.error == -ETIMEDOUT) {
		return link.end == BROKER_CLOSED ? BROKER_FELL_SILENT : BROKER_NO_ANSWER;
	}
	return link.end;
}
