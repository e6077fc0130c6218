/* SPDX-License-Identifier: Apache-2.0 */

#include "mqtt.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host.h"

/* The type, and four bytes of length. */
#define HEADER_MAX 5U
#define GOODBYE_US US_PER_S

/* Section 3.1.2.3. */
#define CLEAN_SESSION 0x02
#define HAS_WILL      0x04
#define RETAIN_WILL   0x20
#define HAS_PASSWORD  0x40
#define HAS_USER      0x80

bool mqtt_try_next(struct mqtt *mqtt)
{
	static const int on = 1;

	while (mqtt->untried != NULL) {
		const struct addrinfo *address = mqtt->untried;

		mqtt->untried = address->ai_next;
		if (mqtt->socket >= 0) {
			close(mqtt->socket);
		}
		mqtt->socket =
			socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (mqtt->socket >= 0 &&
		    setsockopt(mqtt->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
		    (connect(mqtt->socket, address->ai_addr, address->ai_addrlen) == 0 ||
		     errno == EINPROGRESS)) {
			return true;
		}
	}
	return false;
}

bool mqtt_open(struct mqtt *mqtt, const struct pqmqtt_provision *provision)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	char port[sizeof("65535")];

	snprintf(port, sizeof(port), "%u", provision->broker_port);
	if (getaddrinfo(provision->broker_host, port, &hints, &mqtt->untried) != 0) {
		return false;
	}
	mqtt->addresses = mqtt->untried;
	mqtt->socket = -1;
	return mqtt_try_next(mqtt);
}

static void put(struct mqtt *mqtt, const void *data, size_t len)
{
	mqtt->clogged |= len > sizeof(mqtt->out) - mqtt->out_len;
	if (!mqtt->clogged && len > 0) {
		memcpy(mqtt->out + mqtt->out_len, data, len);
		mqtt->out_len += len;
	}
}

static void put_byte(struct mqtt *mqtt, size_t byte)
{
	put(mqtt, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_word(struct mqtt *mqtt, size_t word)
{
	put_byte(mqtt, word >> 8);
	put_byte(mqtt, word);
}

static void put_text(struct mqtt *mqtt, const char *text)
{
	put_word(mqtt, strlen(text));
	put(mqtt, text, strlen(text));
}

static void put_packet_id(struct mqtt *mqtt)
{
	mqtt->packet_id = mqtt->packet_id % UINT16_MAX + 1;
	put_word(mqtt, mqtt->packet_id);
}

/* Section 2.2.3. */
static void put_header(struct mqtt *mqtt, unsigned int type, size_t len)
{
	put_byte(mqtt, type);
	for (; len > 0x7F; len >>= 7) {
		put_byte(mqtt, len | 0x80);
	}
	put_byte(mqtt, len);
}

void mqtt_connect(struct mqtt *mqtt, const struct pqmqtt_provision *provision, uint16_t keepalive_s,
		  bool retain_will)
{
	static const uint8_t protocol[] = {0, 4, 'M', 'Q', 'T', 'T', 4};
	char client_id[PQMQTT_TOPIC_SIZE];
	char status[PQMQTT_TOPIC_SIZE];
	const char *const texts[] = {client_id, status, "offline", provision->broker_user,
				     provision->broker_password};
	const bool user = provision->broker_user[0] != '\0';
	const bool password = user && provision->broker_password[0] != '\0';
	const size_t count = 3U + user + password;
	size_t len = sizeof(protocol) + 3;

	snprintf(client_id, sizeof(client_id), "%s/%s", provision->prefix, provision->name);
	pqmqtt_topic(status, provision, "status");
	for (size_t i = 0; i < count; i++) {
		len += 2 + strlen(texts[i]);
	}
	put_header(mqtt, MQTT_CONNECT, len);
	put(mqtt, protocol, sizeof(protocol));
	put_byte(mqtt, CLEAN_SESSION | HAS_WILL | (retain_will ? RETAIN_WILL : 0) |
			       (user ? HAS_USER : 0) | (password ? HAS_PASSWORD : 0));
	put_word(mqtt, keepalive_s);
	for (size_t i = 0; i < count; i++) {
		put_text(mqtt, texts[i]);
	}
}

void mqtt_subscribe(struct mqtt *mqtt, const char *topic)
{
	put_header(mqtt, MQTT_SUBSCRIBE, 2 + 2 + strlen(topic) + 1);
	put_packet_id(mqtt);
	put_text(mqtt, topic);
	put_byte(mqtt, 0);
}

void mqtt_publish(struct mqtt *mqtt, const char *topic, const void *payload, size_t len, int qos,
		  bool retain)
{
	put_header(mqtt, MQTT_PUBLISH | (unsigned int)qos << 1 | retain,
		   2 + strlen(topic) + (qos > 0 ? 2 : 0) + len);
	put_text(mqtt, topic);
	if (qos > 0) {
		put_packet_id(mqtt);
	}
	put(mqtt, payload, len);
}

void mqtt_send(struct mqtt *mqtt, enum mqtt_type type, const uint8_t *body, size_t len)
{
	put_header(mqtt, type, len);
	put(mqtt, body, len);
}

bool mqtt_flush(struct mqtt *mqtt)
{
	if (mqtt->clogged || mqtt->out_len == 0) {
		return !mqtt->clogged;
	}

	const ssize_t sent = send(mqtt->socket, mqtt->out, mqtt->out_len, MSG_NOSIGNAL);

	if (sent < 0) {
		return errno == EAGAIN;
	}
	mqtt->reached = true;
	mqtt->out_len -= (size_t)sent;
	memmove(mqtt->out, mqtt->out + sent, mqtt->out_len);
	return true;
}

bool mqtt_receive(struct mqtt *mqtt)
{
	mqtt->in_end -= mqtt->in_start;
	memmove(mqtt->in, mqtt->in + mqtt->in_start, mqtt->in_end);
	mqtt->in_start = 0;

	const ssize_t got =
		recv(mqtt->socket, mqtt->in + mqtt->in_end, sizeof(mqtt->in) - mqtt->in_end, 0);

	if (got <= 0) {
		return got < 0 && errno == EAGAIN;
	}
	mqtt->heard = true;
	mqtt->in_end += (size_t)got;
	return true;
}

int mqtt_take(struct mqtt *mqtt, struct mqtt_packet *packet)
{
	const size_t held = mqtt->in_end - mqtt->in_start;
	const size_t skipped = held < mqtt->to_skip ? held : mqtt->to_skip;
	const size_t left = held - skipped;
	uint8_t *start = mqtt->in + mqtt->in_start + skipped;
	size_t header = 1;
	size_t len = 0;

	mqtt->in_start += skipped;
	mqtt->to_skip -= skipped;
	do {
		if (header == HEADER_MAX) {
			return -EBADMSG;
		}
		if (header >= left) {
			return 0;
		}
		len |= (size_t)(start[header] & 0x7F) << 7 * (header - 1);
	} while (start[header++] > 0x7F);

	const bool fits = header + len <= sizeof(mqtt->in);

	if (fits && header + len > left) {
		return 0;
	}
	*packet = (struct mqtt_packet){start[0], fits ? start + header : NULL, fits ? len : 0};
	mqtt->to_skip = header + len;
	return 1;
}

void mqtt_disconnect(struct mqtt *mqtt)
{
	const uint64_t until = host_uptime_us(NULL) + GOODBYE_US;

	mqtt_send(mqtt, MQTT_DISCONNECT, NULL, 0);
	do {
		struct pollfd wait = {mqtt->socket, mqtt->out_len > 0 ? POLLOUT : POLLIN, 0};

		if (!mqtt_flush(mqtt) ||
		    (mqtt->out_len == 0 && shutdown(mqtt->socket, SHUT_WR) != 0)) {
			break;
		}
		(void)poll(&wait, 1, 100);
		mqtt->in_start = mqtt->in_end;
	} while (mqtt_receive(mqtt) && host_uptime_us(NULL) < until);
}

void mqtt_close(struct mqtt *mqtt)
{
	if (mqtt->addresses != NULL) {
		if (mqtt->socket >= 0) {
			close(mqtt->socket);
		}
		freeaddrinfo(mqtt->addresses);
	}
	/* It has held the password. */
	pqc_wipe(mqtt, sizeof(*mqtt));
}
