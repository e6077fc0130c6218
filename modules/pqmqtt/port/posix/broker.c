/* SPDX-License-Identifier: Apache-2.0 */

#include "broker.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include "host.h"

#define DOWNLINK_MAX        8192
/* Below libmosquitto's own window of 20, beyond which it would queue without a limit. */
#define UNACKNOWLEDGED_MAX  16
/* The least that libmosquitto accepts. */
#define KEEPALIVE_MIN_S     5
#define RETRY_US            (US_PER_S / 4)
#define DOUBLINGS_MAX       6
#define SUBSCRIPTION_DENIED 0x80
#define CLOSE_MS            200
/* Of two clients with one id, neither stays connected for longer than the other waits. */
#define LASTING_US          (2 * RETRY_US << DOUBLINGS_MAX)
#define BRIEF_IN_A_CLASH    3

static const char unreachable[] = "cannot be reached: check that it runs, and its address";
static const char unwelcoming[] =
	"closes the connection or does not answer: check that the port is for MQTT without TLS, "
	"and see the broker's log";
static const char lost[] = "closed the connection, or went silent: trying again";
static const char clash[] = "closes the connection soon after taking it: stop any other client "
			    "with the same client id or login, or see its log";
static const char refused[] = "refused the login: check its password file, or provision again";
static const char unsuited[] = "refused the keep-alive, the client id or MQTT 3.1.1: raise its "
			       "max_keepalive, or see its log";
static const char denied[] = "denied the subscription: check its ACL";

static void complain(struct broker *broker, const char *trouble)
{
	if (broker->trouble != trouble) {
		say("the broker at %s:%u %s", broker->provision->broker_host,
		    broker->provision->broker_port, trouble);
	}
	broker->trouble = trouble;
}

static void recover(struct broker *broker)
{
	if (broker->trouble != NULL) {
		say("connected to the broker");
	}
	broker->trouble = NULL;
}

static int keepalive(const struct broker *broker)
{
	const int seconds = broker->provision->settings.keepalive_s;

	return seconds < KEEPALIVE_MIN_S ? KEEPALIVE_MIN_S : seconds;
}

static void destroy_client(struct broker *broker)
{
	if (broker->client != NULL) {
		mosquitto_destroy(broker->client);
		sieve_close(&broker->sieve);
	}
	broker->client = NULL;
}

/* Each connection has a new client, so that nothing of the last one is sent again. */
static void drop(struct broker *broker)
{
	const bool reached = broker->sieve.reached;
	const char *trouble = reached ? unwelcoming : unreachable;

	broker->brief = broker->up ? broker->brief + 1 : 0;
	if (broker->up) {
		trouble = broker->brief >= BRIEF_IN_A_CLASH ? clash : lost;
	}

	/*
	 * In MQTT 3.1.1 a broker that retains nothing can only hang up, or refuse the login. So one
	 * attempt without retained messages follows at once, and only its failure is reported.
	 */
	broker->unretained = !broker->unretained && !broker->up && reached;
	broker->act_at = 0;
	if (!broker->unretained) {
		const unsigned int doublings =
			broker->failures < DOUBLINGS_MAX ? broker->failures++ : DOUBLINGS_MAX;
		const uint64_t wait = RETRY_US << doublings;
		uint8_t jitter = 0;

		complain(broker, broker->refusal != NULL ? broker->refusal : trouble);
		(void)host_noise(NULL, &jitter, 1);
		broker->act_at = host_uptime_us(NULL) + wait / 2 + wait * jitter / 256;
	}
	destroy_client(broker);
	broker->refusal = NULL;
	broker->up = false;
	broker->unacknowledged = 0;
	pqmqtt_publisher_link(broker->publisher, false);
}

static int publish(struct broker *broker, const char *leaf, const void *payload, size_t len,
		   int qos, bool retain)
{
	char topic[PQMQTT_TOPIC_SIZE];

	pqmqtt_topic(topic, broker->provision, leaf);
	broker->unacknowledged++;
	return mosquitto_publish(broker->client, NULL, topic, (int)len, payload, qos, retain);
}

static int publish_status(struct broker *broker, const char *status)
{
	return publish(broker, "status", status, strlen(status), 0, !broker->unretained);
}

static void on_connect(struct mosquitto *client, void *context, int code)
{
	struct broker *broker = context;
	char topic[PQMQTT_TOPIC_SIZE];

	pqmqtt_topic(topic, broker->provision, "down");
	if (code != 0) {
		broker->refusal = code == CONNACK_REFUSED_SERVER_UNAVAILABLE  ? unreachable
				  : code < CONNACK_REFUSED_SERVER_UNAVAILABLE ? unsuited
									      : refused;
		return;
	}
	/* In this order, the subscription's answer shows that the broker bore the status. */
	if (publish_status(broker, "online") != MOSQ_ERR_SUCCESS ||
	    mosquitto_subscribe(client, NULL, topic, 0) != MOSQ_ERR_SUCCESS) {
		broker->act_at = 0;
	}
}

static void on_subscribe(struct mosquitto *client, void *context, int id, int count,
			 const int *granted)
{
	struct broker *broker = context;

	(void)client;
	(void)id;
	if (count < 1 || granted[0] == SUBSCRIPTION_DENIED) {
		broker->refusal = denied;
		broker->act_at = 0;
	} else if (!broker->up) {
		if (broker->trouble != clash) {
			recover(broker);
		}
		broker->up = true;
		broker->lasted_at = host_uptime_us(NULL) + LASTING_US;
		broker->act_at = PQMQTT_NEVER;
		pqmqtt_publisher_link(broker->publisher, true);
	}
}

static void on_publish(struct mosquitto *client, void *context, int id)
{
	struct broker *broker = context;

	(void)client;
	(void)id;
	broker->unacknowledged -= broker->unacknowledged > 0;
}

static void on_message(struct mosquitto *client, void *context,
		       const struct mosquitto_message *message)
{
	struct broker *broker = context;
	const bool fits = message->payloadlen <= DOWNLINK_MAX;

	(void)client;
	(void)pqmqtt_publisher_receive(broker->publisher, fits ? message->payload : NULL,
				       fits ? (size_t)message->payloadlen : 0,
				       host_uptime_us(NULL));
}

static int start(struct broker *broker)
{
	const struct pqmqtt_provision *provision = broker->provision;
	char text[PQMQTT_TOPIC_SIZE];

	snprintf(text, sizeof(text), "%s/%s", provision->prefix, provision->name);
	broker->act_at = host_uptime_us(NULL) + US_PER_S * (uint64_t)keepalive(broker);
	broker->sieve = (struct sieve){.broker = -1, .library = -1};
	broker->client = mosquitto_new(text, true, broker);
	if (broker->client == NULL) {
		return MOSQ_ERR_NOMEM;
	}
	mosquitto_connect_callback_set(broker->client, on_connect);
	mosquitto_subscribe_callback_set(broker->client, on_subscribe);
	mosquitto_publish_callback_set(broker->client, on_publish);
	mosquitto_message_callback_set(broker->client, on_message);
	mosquitto_int_option(broker->client, MOSQ_OPT_TCP_NODELAY, 1);
	pqmqtt_topic(text, provision, "status");

	int ret = mosquitto_will_set(broker->client, text, (int)strlen("offline"), "offline", 0,
				     !broker->unretained);

	if (ret == MOSQ_ERR_SUCCESS && provision->broker_user[0] != '\0') {
		ret = mosquitto_username_pw_set(
			broker->client, provision->broker_user,
			provision->broker_password[0] != '\0' ? provision->broker_password : NULL);
	}
	if (ret == MOSQ_ERR_SUCCESS) {
		ret = mosquitto_connect_async(broker->client, provision->broker_host,
					      provision->broker_port, keepalive(broker));
	}
	if (ret == MOSQ_ERR_SUCCESS &&
	    !sieve_open(&broker->sieve, mosquitto_socket(broker->client))) {
		ret = MOSQ_ERR_ERRNO;
	}
	return ret;
}

static bool has_unread(const struct broker *broker)
{
	int bytes = 0;

	return ioctl(mosquitto_socket(broker->client), FIONREAD, &bytes) == 0 && bytes > 0;
}

static int exchange(struct broker *broker)
{
	int ret;

	sieve_receive(&broker->sieve);
	for (; broker->sieve.dropped > 0; broker->sieve.dropped--) {
		(void)pqmqtt_publisher_receive(broker->publisher, NULL, 0, host_uptime_us(NULL));
	}
	do {
		ret = mosquitto_loop_read(broker->client, 1);
	} while (ret == MOSQ_ERR_SUCCESS && has_unread(broker));
	if (ret == MOSQ_ERR_SUCCESS && mosquitto_want_write(broker->client)) {
		ret = mosquitto_loop_write(broker->client, 1);
	}
	/* This pings, and closes the socket when a ping goes unanswered for a keep-alive period. */
	ret = ret != MOSQ_ERR_SUCCESS ? ret : mosquitto_loop_misc(broker->client);
	sieve_send(&broker->sieve);
	return ret;
}

void broker_serve(struct broker *broker)
{
	if (broker->client == NULL) {
		if (host_uptime_us(NULL) >= broker->act_at && start(broker) != MOSQ_ERR_SUCCESS) {
			drop(broker);
		}
	} else if (exchange(broker) != MOSQ_ERR_SUCCESS || mosquitto_socket(broker->client) < 0 ||
		   host_uptime_us(NULL) >= broker->act_at) {
		drop(broker);
	} else if (broker->up && host_uptime_us(NULL) >= broker->lasted_at) {
		broker->failures = 0;
		broker->brief = 0;
		recover(broker);
	}
}

static bool is_sending(const struct broker *broker)
{
	return mosquitto_want_write(broker->client) || broker->sieve.up_len > 0;
}

struct pollfd broker_wait(const struct broker *broker, uint64_t *until)
{
	const uint64_t tick = host_uptime_us(NULL) + US_PER_S / 4;

	*until = broker->act_at < tick ? broker->act_at : tick;
	if (broker->client == NULL) {
		return (struct pollfd){.fd = -1};
	}
	return (struct pollfd){.fd = broker->sieve.broker,
			       .events = is_sending(broker) ? POLLIN | POLLOUT : POLLIN};
}

bool broker_has_room(const struct broker *broker)
{
	return broker->up && !is_sending(broker) && broker->unacknowledged < UNACKNOWLEDGED_MAX;
}

bool broker_publish(struct broker *broker, const uint8_t *frame, size_t len, int qos)
{
	if (publish(broker, "up", frame, len, qos, false) != MOSQ_ERR_SUCCESS) {
		drop(broker);
	} else {
		sieve_send(&broker->sieve);
	}
	return broker->up;
}

void broker_close(struct broker *broker)
{
	/* A clean disconnection cancels the last will. */
	if (broker->up && publish_status(broker, "offline") == MOSQ_ERR_SUCCESS) {
		mosquitto_disconnect(broker->client);
		sieve_send(&broker->sieve);
		/* The broker should close first, since our reset could lose what was sent last. */
		(void)poll(&(struct pollfd){.fd = broker->sieve.broker, .events = POLLRDHUP}, 1,
			   CLOSE_MS);
	}
	destroy_client(broker);
}

void broker_reconnect(struct broker *broker)
{
	broker_close(broker);
	*broker = (struct broker){.provision = broker->provision, .publisher = broker->publisher};
}
