/* SPDX-License-Identifier: Apache-2.0 */

#include "broker.h"

#include <string.h>

#include "host.h"

#define DOWNLINK_MAX        8192
/* Below Mosquitto's own window of 20, beyond which it drops messages at QoS 2. */
#define UNACKNOWLEDGED_MAX  16
/* A slow disk can keep the program from the broker for seconds. */
#define KEEPALIVE_MIN_S     5
#define RETRY_US            (US_PER_S / 4)
#define DOUBLINGS_MAX       6
#define SERVER_UNAVAILABLE  3
#define SUBSCRIPTION_DENIED 0x80

static const char unreachable[] = "cannot be reached: check that it runs, and its address";
static const char unwelcoming[] =
	"closes the connection or does not answer: check that the port is for MQTT without TLS, "
	"and see the broker's log";
static const char lost[] = "closed the connection, or went silent: trying again";
static const char refused[] = "refused the login: check its password file, or provision again";
static const char unsuited[] = "refused the client id, the keep-alive or MQTT 3.1.1: see its log";
static const char denied[] = "denied the subscription: check its ACL";

static void complain(struct broker *broker, const char *trouble)
{
	if (broker->trouble != trouble) {
		say("the broker at %s:%u %s", broker->provision->broker_host,
		    broker->provision->broker_port, trouble);
	}
	broker->trouble = trouble;
}

static uint16_t keepalive(const struct broker *broker)
{
	const uint16_t seconds = broker->provision->settings.keepalive_s;

	return seconds < KEEPALIVE_MIN_S ? KEEPALIVE_MIN_S : seconds;
}

static void allow_keepalive(struct broker *broker)
{
	broker->act_at = host_uptime_us(NULL) + US_PER_S * keepalive(broker);
}

/* Nothing of one connection is sent again on the next. */
static void drop(struct broker *broker, const char *trouble)
{
	/*
	 * In MQTT 3.1.1 a broker that retains nothing can only hang up, or refuse the login. So one
	 * attempt without retained messages follows at once, and only its failure is reported.
	 */
	broker->unretained = !broker->unretained && !broker->up && broker->mqtt.reached;
	broker->act_at = 0;
	if (!broker->unretained) {
		const unsigned int doublings =
			broker->failures < DOUBLINGS_MAX ? broker->failures++ : DOUBLINGS_MAX;
		const uint64_t wait = RETRY_US << doublings;
		uint8_t jitter = 0;

		complain(broker, trouble);
		(void)host_noise(NULL, &jitter, 1);
		broker->act_at = host_uptime_us(NULL) + wait / 2 + wait * jitter / 256;
	}
	mqtt_close(&broker->mqtt);
	broker->up = false;
	broker->unacknowledged = 0;
	pqmqtt_publisher_link(broker->publisher, false);
}

static void publish_status(struct broker *broker, const char *status)
{
	char topic[PQMQTT_TOPIC_SIZE];

	pqmqtt_topic(topic, broker->provision, "status");
	mqtt_publish(&broker->mqtt, topic, status, strlen(status), 0, !broker->unretained);
}

/* These return NULL, or why the connection must end. */
static const char *take_connack(struct broker *broker, uint8_t code)
{
	char topic[PQMQTT_TOPIC_SIZE];

	if (code != 0) {
		return code == SERVER_UNAVAILABLE  ? unreachable
		       : code < SERVER_UNAVAILABLE ? unsuited
						   : refused;
	}
	/* In this order, the subscription's answer shows that the broker bore the status. */
	publish_status(broker, "online");
	pqmqtt_topic(topic, broker->provision, "down");
	mqtt_subscribe(&broker->mqtt, topic);
	return NULL;
}

static const char *take_suback(struct broker *broker, uint8_t granted)
{
	if (granted == SUBSCRIPTION_DENIED) {
		return denied;
	}
	if (broker->trouble != NULL) {
		say("connected to the broker");
	}
	broker->trouble = NULL;
	broker->failures = 0;
	broker->up = true;
	allow_keepalive(broker);
	pqmqtt_publisher_link(broker->publisher, true);
	return NULL;
}

/* The one subscription is at QoS 0, so a message has no identifier, and its topic no news. */
static void take_message(struct broker *broker, const struct mqtt_packet *packet)
{
	const size_t start = packet->len < 2 ? 2 : 2U + packet->body[0] * 256U + packet->body[1];
	const bool fits = start <= packet->len && packet->len - start <= DOWNLINK_MAX;

	(void)pqmqtt_publisher_receive(broker->publisher, fits ? packet->body + start : NULL,
				       fits ? packet->len - start : 0, host_uptime_us(NULL));
}

static const char *take(struct broker *broker, const struct mqtt_packet *packet)
{
	if ((packet->type & 0xF0) == MQTT_PUBLISH) {
		take_message(broker, packet);
	} else if (packet->type == MQTT_CONNACK && packet->len == 2 && !broker->up) {
		return take_connack(broker, packet->body[1]);
	} else if (packet->type == MQTT_SUBACK && packet->len == 3 && !broker->up) {
		return take_suback(broker, packet->body[2]);
	} else if (packet->type == MQTT_PUBREC && packet->len == 2) {
		mqtt_send(&broker->mqtt, MQTT_PUBREL, packet->body, 2);
	} else if (packet->type == MQTT_PUBACK || packet->type == MQTT_PUBCOMP) {
		broker->unacknowledged -= broker->unacknowledged > 0;
	}
	return NULL;
}

static const char *exchange(struct broker *broker)
{
	struct mqtt *mqtt = &broker->mqtt;
	struct mqtt_packet packet;
	bool alive = mqtt_receive(mqtt);
	int ret;

	while ((ret = mqtt_take(mqtt, &packet)) > 0) {
		const char *trouble = take(broker, &packet);

		if (trouble != NULL) {
			return trouble;
		}
	}
	if (host_uptime_us(NULL) >= broker->act_at) {
		alive &= broker->up && mqtt->heard;
		mqtt->heard = false;
		if (alive) {
			mqtt_send(mqtt, MQTT_PINGREQ, NULL, 0);
			allow_keepalive(broker);
		}
	}
	if (alive && ret == 0 && mqtt_flush(mqtt)) {
		return NULL;
	}
	if (!mqtt->reached && mqtt_try_next(mqtt)) {
		allow_keepalive(broker);
		return NULL;
	}
	return broker->up ? lost : mqtt->reached ? unwelcoming : unreachable;
}

void broker_serve(struct broker *broker)
{
	const char *trouble = NULL;

	if (broker->mqtt.addresses != NULL) {
		trouble = exchange(broker);
	} else if (host_uptime_us(NULL) >= broker->act_at) {
		trouble = mqtt_open(&broker->mqtt, broker->provision) ? NULL : unreachable;
		mqtt_connect(&broker->mqtt, broker->provision, keepalive(broker),
			     !broker->unretained);
		allow_keepalive(broker);
	}
	if (trouble != NULL) {
		drop(broker, trouble);
	}
}

struct pollfd broker_wait(const struct broker *broker, uint64_t *until)
{
	const uint64_t tick = host_uptime_us(NULL) + US_PER_S / 4;

	*until = broker->act_at < tick ? broker->act_at : tick;
	if (broker->mqtt.addresses == NULL) {
		return (struct pollfd){.fd = -1};
	}
	return (struct pollfd){.fd = broker->mqtt.socket,
			       .events = broker->mqtt.out_len > 0 ? POLLIN | POLLOUT : POLLIN};
}

bool broker_has_room(const struct broker *broker)
{
	return broker->up && broker->mqtt.out_len == 0 &&
	       broker->unacknowledged < UNACKNOWLEDGED_MAX;
}

bool broker_publish(struct broker *broker, const uint8_t *frame, size_t len, int qos)
{
	char topic[PQMQTT_TOPIC_SIZE];

	pqmqtt_topic(topic, broker->provision, "up");
	mqtt_publish(&broker->mqtt, topic, frame, len, qos, false);
	broker->unacknowledged += qos > 0;
	if (!mqtt_flush(&broker->mqtt)) {
		drop(broker, lost);
	}
	return broker->up;
}

void broker_close(struct broker *broker)
{
	/* A clean disconnection cancels the last will. */
	if (broker->up) {
		publish_status(broker, "offline");
		mqtt_disconnect(&broker->mqtt);
	}
	mqtt_close(&broker->mqtt);
}

void broker_reconnect(struct broker *broker)
{
	broker_close(broker);
	*broker = (struct broker){.provision = broker->provision, .publisher = broker->publisher};
}
