/* SPDX-License-Identifier: Apache-2.0 */

#include "mqtt.h"

#include <errno.h>

#include "bytes.h"

/* First bytes of packets. */
#define CONNECT   0x10
#define CONNACK   0x20
#define PUBLISH   0x30
#define RETAIN    0x01
#define PUBREC    0x50
#define PUBREL    0x62
#define SUBSCRIBE 0x82
#define SUBACK    0x90
#define PINGREQ   0xC0

/* A clean session, and a will at QoS 0. */
#define CONNECT_FLAGS 0x06
#define WILL_RETAIN   0x20
#define HAS_USER      0x80
#define HAS_PASSWORD  0x40

/* The node can compute for seconds without a word. */
#define KEEPALIVE_MIN_S 10U
/* For an answer, and for all of a packet that is to be read. */
#define PACKET_TICKS    TICKS_OF_S(10)

static struct {
	const struct pqmqtt_provision *provision;
	/* Of the packet that is being received. */
	uint32_t unread;
	pqmqtt_ticks deadline;
	pqmqtt_ticks ping_at;
	uint16_t packet_id;
	bool heard_since_ping;
} client;

static void put_word(uint16_t word)
{
	esp_put((uint8_t)(word >> 8));
	esp_put((uint8_t)word);
}

static void put_data(const void *data, size_t len)
{
	for (const uint8_t *at = data; len > 0; len--) {
		esp_put(*at++);
	}
}

static void put_string(const char *string, size_t len)
{
	put_word((uint16_t)len);
	put_data(string, len);
}

static void put_words(rom_text words)
{
	while (*words != '\0') {
		esp_put((uint8_t)*words++);
	}
}

static void put_text(const struct pqmqtt_text *text)
{
	put_word(text->len);
	for (uint8_t i = 0; i < text->len; i++) {
		esp_put(text_at(text, i));
	}
}

/* Begins a packet of `total` bytes after its header, under 16,384, with `now` of them. */
static void begin(uint8_t type, size_t now, size_t total)
{
	const bool is_long = total >= 0x80;

	esp_begin(2 + is_long + now);
	esp_put(type);
	if (is_long) {
		esp_put((uint8_t)(total | 0x80));
		total >>= 7;
	}
	esp_put((uint8_t)total);
}

static size_t make_topic(char topic[PQMQTT_TOPIC_SIZE], const char *leaf)
{
	pqmqtt_topic(topic, client.provision, leaf);
	return strlen(topic);
}

static uint16_t keepalive_s(void)
{
	return GREATER(client.provision->settings.keepalive_s, KEEPALIVE_MIN_S);
}

static void schedule_ping(void)
{
	client.ping_at = board_ticks() + TICKS_OF_S(keepalive_s() / 2);
}

static size_t take_some(uint8_t *out, size_t len)
{
	const size_t count = esp_read(out, len);

	client.heard_since_ping |= count > 0;
	return count;
}

/* Waits for the bytes. */
static bool take(uint8_t *out, size_t len)
{
	while (len > 0) {
		const size_t count = take_some(out, len);

		len -= count;
		out = out != NULL ? out + count : NULL;
		if (len > 0 && (board_ticks() >= client.deadline || !esp_is_open())) {
			esp_close();
			return false;
		}
		if (count == 0) {
			board_sleep();
		}
	}
	return true;
}

int mqtt_read(uint8_t *out, size_t len)
{
	if (len > client.unread) {
		esp_close();
		return -ENOTCONN;
	}
	client.unread -= len;
	return take(out, len) ? 0 : -ENOTCONN;
}

/* A long packet goes a piece at a time. If it only trickles, its length must have been wrong. */
static void skip(void)
{
	const size_t count = take_some(NULL, (size_t)LESSER(client.unread, ESP_READ_MAX));

	client.unread -= count;
	if (count == ESP_READ_MAX) {
		client.deadline = board_ticks() + PACKET_TICKS;
	} else if (client.unread > 0 && board_ticks() >= client.deadline) {
		esp_close();
	}
}

/* Returns the first byte of the next packet, whose length is then `unread`, or 0 for none yet. */
static uint8_t next_packet(void)
{
	uint8_t type;
	uint8_t digit;

	if (client.unread > 0) {
		skip();
		return 0;
	}
	if (take_some(&type, 1) == 0) {
		return 0;
	}
	client.deadline = board_ticks() + PACKET_TICKS;
	for (uint8_t shift = 0; shift < 28 && take(&digit, 1); shift += 7) {
		client.unread |= (uint32_t)(digit & 0x7F) << shift;
		if (digit < 0x80) {
			return type;
		}
	}
	esp_close();
	return 0;
}

/* Ends a request, and waits for an answer of `len` bytes, whose last must be 0. */
static int await(uint8_t type, uint8_t len)
{
	const pqmqtt_ticks deadline = board_ticks() + PACKET_TICKS;
	uint8_t answer[3];

	esp_end();
	while (esp_is_open() && board_ticks() < deadline) {
		if (next_packet() == type && mqtt_read(answer, len) == 0) {
			return answer[len - 1] == 0 ? 0 : -ECONNREFUSED;
		}
		board_sleep();
	}
	return -ENOTCONN;
}

static int log_in(const char *status, size_t status_len, bool retain)
{
	const struct pqmqtt_text *user = &client.provision->broker_user;
	const struct pqmqtt_text *password = &client.provision->broker_password;
	const size_t name_len = status_len - (sizeof("/status") - 1);
	size_t len = 10 + 2 + name_len + 2 + status_len + 2 + (sizeof("offline") - 1);
	uint8_t flags = CONNECT_FLAGS | (retain ? WILL_RETAIN : 0);

	if (user->len > 0) {
		flags |= HAS_USER;
		len += 2U + user->len;
		if (password->len > 0) {
			flags |= HAS_PASSWORD;
			len += 2U + password->len;
		}
	}
	begin(CONNECT, len, len);
	put_word(4);
	/* The protocol's name, and its level. */
	put_words(ROM_TEXT("MQTT\4"));
	esp_put(flags);
	put_word(keepalive_s());
	put_string(status, name_len);
	put_string(status, status_len);
	put_word(sizeof("offline") - 1);
	put_words(ROM_TEXT("offline"));
	if ((flags & HAS_USER) != 0) {
		put_text(user);
	}
	if ((flags & HAS_PASSWORD) != 0) {
		put_text(password);
	}
	return await(CONNACK, 2);
}

static int try_connect(const struct pqmqtt_provision *provision, bool retain)
{
	char topic[PQMQTT_TOPIC_SIZE];
	int ret = esp_open(provision);

	memset(&client, 0, sizeof(client));
	client.provision = provision;

	size_t len = make_topic(topic, "status");

	if (ret == 0) {
		ret = log_in(topic, len, retain);
	}
	if (ret == 0) {
		const size_t total = 2 + len + (sizeof("online") - 1);

		begin(PUBLISH | (retain ? RETAIN : 0), total, total);
		put_string(topic, len);
		put_words(ROM_TEXT("online"));
		esp_end();

		len = make_topic(topic, "down");
		begin(SUBSCRIBE, len + 5, len + 5);
		put_word(++client.packet_id);
		put_string(topic, len);
		esp_put(0);
		ret = await(SUBACK, 3);
	}
	if (ret != 0) {
		esp_close();
	}
	schedule_ping();
	return ret;
}

int mqtt_connect(const struct pqmqtt_provision *provision)
{
	int ret = try_connect(provision, true);

	/* A broker that keeps no retained messages closes at a retained will. */
	if (ret == -ENOTCONN && esp_was_closed()) {
		ret = try_connect(provision, false);
	}
	return ret;
}

void mqtt_publish(uint8_t qos, const uint8_t *part, size_t len, size_t total)
{
	char topic[PQMQTT_TOPIC_SIZE];
	const size_t topic_len = make_topic(topic, "up");
	const size_t header_len = 2 + topic_len + (qos > 0 ? 2 : 0);

	begin((uint8_t)(PUBLISH | qos << 1), header_len + len, header_len + total);
	put_string(topic, topic_len);
	if (qos > 0) {
		/* It is never 0. */
		client.packet_id = (client.packet_id & 0x7FFF) + 1;
		put_word(client.packet_id);
	}
	put_data(part, len);
	esp_end();
}

void mqtt_publish_more(const uint8_t *part, size_t len)
{
	esp_begin(len);
	put_data(part, len);
	esp_end();
}

static void keep_alive(void)
{
	if (board_ticks() < client.ping_at) {
		return;
	}
	if (!client.heard_since_ping) {
		esp_close();
	}
	client.heard_since_ping = false;
	begin(PINGREQ, 0, 0);
	esp_end();
	schedule_ping();
}

bool mqtt_poll(size_t *len)
{
	const uint8_t type = next_packet();
	uint8_t word[2];

	keep_alive();
	if (type == PUBREC && mqtt_read(word, 2) == 0) {
		begin(PUBREL, 2, 2);
		put_data(word, 2);
		esp_end();
	}
	/* The one subscription is at QoS 0, so a message has no identifier, and its topic no news.
	 */
	if ((type & ~RETAIN) != PUBLISH || mqtt_read(word, 2) != 0 ||
	    mqtt_read(NULL, get16(word)) != 0) {
		return false;
	}
	*len = (size_t)LESSER(client.unread, UINT16_MAX);
	return true;
}
