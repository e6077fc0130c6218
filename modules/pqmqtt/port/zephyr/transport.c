/* SPDX-License-Identifier: Apache-2.0 */

/** @file Puts Zephyr's MQTT library on the link. The network thread opens and closes that. */

#include "transport.h"
#include "link.h"

#include <zephyr/net/mqtt.h>

int mqtt_client_custom_transport_connect(struct mqtt_client *client)
{
	return 0;
}

int mqtt_client_custom_transport_disconnect(struct mqtt_client *client)
{
	return 0;
}

int mqtt_client_custom_transport_write_msg(struct mqtt_client *client, const struct msghdr *message)
{
	struct transport *transport = client->transport.custom_transport_data;
	struct link_part parts[LINK_PARTS_MAX];

	if (message->msg_iovlen > LINK_PARTS_MAX) {
		return -EMSGSIZE;
	}
	for (size_t i = 0; i < message->msg_iovlen; i++) {
		parts[i] = (struct link_part){message->msg_iov[i].iov_base,
					      message->msg_iov[i].iov_len};
	}
	return pqmqtt_link_write(parts, message->msg_iovlen, transport->deadline,
				 &transport->sent_us);
}

int mqtt_client_custom_transport_write(struct mqtt_client *client, const uint8_t *data,
				       uint32_t len)
{
	struct transport *transport = client->transport.custom_transport_data;

	return pqmqtt_link_write(&(struct link_part){data, len}, 1, transport->deadline,
				 &transport->sent_us);
}

/* Only the library's blocking read of a payload sets `shall_block`, and that is never called. */
int mqtt_client_custom_transport_read(struct mqtt_client *client, uint8_t *data, uint32_t len,
				      bool shall_block)
{
	struct transport *transport = client->transport.custom_transport_data;
	int got = pqmqtt_link_read(data, len);

	if (got >= 0) {
		transport->heard_ms = k_uptime_get();
	}
	return got;
}
