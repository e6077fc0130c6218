/* SPDX-License-Identifier: Apache-2.0 */

/*
 * MQTT 3.1.1 packets over a socket that never blocks, in fixed memory. It stands in place of
 * libmosquitto, which holds each message whole, however large the broker says that it is.
 * Section numbers are the OASIS standard's.
 */

#ifndef PQMQTT_POSIX_MQTT_H_
#define PQMQTT_POSIX_MQTT_H_

#include <pqmqtt/publisher.h>

/* Section 2.2: the first bytes of packets. */
enum mqtt_type {
	MQTT_CONNECT = 0x10,
	MQTT_CONNACK = 0x20,
	MQTT_PUBLISH = 0x30,
	MQTT_PUBACK = 0x40,
	MQTT_PUBREC = 0x50,
	MQTT_PUBREL = 0x62,
	MQTT_PUBCOMP = 0x70,
	MQTT_SUBSCRIBE = 0x82,
	MQTT_SUBACK = 0x90,
	MQTT_PINGREQ = 0xC0,
	MQTT_DISCONNECT = 0xE0,
};

struct mqtt_packet {
	uint8_t type;
	/* NULL if it is too large to keep. It lasts until the next mqtt_receive(). */
	uint8_t *body;
	size_t len;
};

struct mqtt {
	/* The host's addresses, which are NULL while there is no socket, and the one to try next.
	 */
	struct addrinfo *addresses;
	struct addrinfo *untried;
	int socket;
	/* The socket has taken bytes, so something listens at its address. */
	bool reached;
	/* Bytes have come since the caller last cleared this. */
	bool heard;
	/* A packet did not fit `out`: the broker reads nothing. */
	bool clogged;
	uint16_t packet_id;
	/* What is still to come of a packet that is too large. */
	size_t to_skip;
	size_t in_start;
	size_t in_end;
	size_t out_len;
	uint8_t in[1 << 16];
	uint8_t out[2 * PQMQTT_UPLINK_MAX];
};

/* Looks the broker up, which may wait, and starts to connect. False: there is no socket. */
bool mqtt_open(struct mqtt *mqtt, const struct pqmqtt_provision *provision);

/* Starts again at the host's next address, with the packets that wait. False: none is left. */
bool mqtt_try_next(struct mqtt *mqtt);

/* These queue a packet for mqtt_flush(). The session is clean, and the will is `offline`. */
void mqtt_connect(struct mqtt *mqtt, const struct pqmqtt_provision *provision, uint16_t keepalive_s,
		  bool retain_will);
void mqtt_subscribe(struct mqtt *mqtt, const char *topic);
void mqtt_publish(struct mqtt *mqtt, const char *topic, const void *payload, size_t len, int qos,
		  bool retain);
void mqtt_send(struct mqtt *mqtt, enum mqtt_type type, const uint8_t *body, size_t len);

/* Sends what the socket takes. False: the connection has failed. */
bool mqtt_flush(struct mqtt *mqtt);

/* Reads once. False: the connection has ended. Take every whole packet before the next call. */
bool mqtt_receive(struct mqtt *mqtt);

/* Returns 1 for a packet, 0 for none yet, or -EBADMSG if the bytes are not MQTT. */
int mqtt_take(struct mqtt *mqtt, struct mqtt_packet *packet);

/* Waits a moment for the broker to close first: a reset could lose what was sent last. */
void mqtt_disconnect(struct mqtt *mqtt);

void mqtt_close(struct mqtt *mqtt);

#endif /* PQMQTT_POSIX_MQTT_H_ */
