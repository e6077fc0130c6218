/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The link through a TCP socket, on any of Zephyr's network interfaces.
 *
 * The MQTT library's own transport takes a lack of buffers for a broken link, and can block without
 * end. This one waits, up to a deadline.
 *
 * A driver whose modem runs TCP/IP, such as esp_at, only queues what is sent. A sender that finds
 * no buffer waits with the socket locked, while the driver's receive thread waits for that lock and
 * loses bytes. So with such a driver one packet at most is on its way.
 */

#include "../port.h"
#include "wifi.h"

#include <zephyr/net/net_if.h>
#include <zephyr/net/net_pkt.h>
#include <zephyr/net/socket.h>
#include <zephyr/zvfs/eventfd.h>

#define CONNECT_TIMEOUT_S 10
#define RETRY_MS          2

/* Longer than the three waits of esp_at within a send. */
#define DRIVER_TIMEOUT K_SECONDS(30)

/* After this many attempts in a row that got no answer, the Wi-Fi network is joined afresh. */
#define FAILURES_MAX 4

static int wake = -1;
static int connection = -1;
static unsigned int failures;

static bool modem_runs_tcp(void)
{
	struct net_if *iface = net_if_get_first_wifi();

	return net_if_is_ip_offloaded(iface != NULL ? iface : net_if_get_default());
}

/* Such a driver frees a packet once the modem has taken it. Returns false at @p deadline. */
static bool wait_until_sent(k_timepoint_t deadline)
{
	struct k_mem_slab *packets;

	if (!modem_runs_tcp()) {
		return true;
	}
	net_pkt_get_info(NULL, &packets, NULL, NULL);
	while (k_mem_slab_num_used_get(packets) > 0) {
		if (sys_timepoint_expired(deadline)) {
			return false;
		}
		pqmqtt_supervision_feed(THREAD_NETWORK);
		k_msleep(RETRY_MS);
	}
	return true;
}

/* Not every driver notices that its access point has gone. */
static void count_failure(void)
{
	if (++failures % FAILURES_MAX == 0) {
		pqmqtt_link_forget_network();
	}
}

static bool resolve(struct sockaddr_in *address, const char *host)
{
	if (zsock_inet_pton(AF_INET, host, &address->sin_addr) == 1) {
		return true;
	}
#if defined(CONFIG_DNS_RESOLVER) || defined(CONFIG_NET_SOCKETS_OFFLOAD)
	const struct zsock_addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
	struct zsock_addrinfo *found;

	if (zsock_getaddrinfo(host, NULL, &hints, &found) != 0) {
		return false;
	}
	address->sin_addr = net_sin(found->ai_addr)->sin_addr;
	zsock_freeaddrinfo(found);
	return true;
#else
	return false;
#endif
}

const char *pqmqtt_link_init(void)
{
	wake = zvfs_eventfd(0, ZVFS_EFD_NONBLOCK);
	return wake < 0 ? "no event descriptor is free: raise CONFIG_ZVFS_EVENTFD_MAX" : NULL;
}

const struct problem *pqmqtt_link_open(const struct pqmqtt_provision *provision)
{
	const struct zsock_timeval patience = {.tv_sec = CONNECT_TIMEOUT_S};
	const struct problem *problem = pqmqtt_wifi_join(provision);
	const int on = 1;
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(provision->broker_port),
	};

	if (problem != NULL) {
		return problem;
	}
	pqmqtt_supervision_feed(THREAD_NETWORK);
	if (!resolve(&address, provision->broker_host)) {
		count_failure();
		return &pqmqtt_no_address;
	}
	pqmqtt_supervision_feed(THREAD_NETWORK);
	connection = zsock_socket(AF_INET, SOCK_STREAM, IPPROTO_TCP);
	if (connection < 0) {
		return &pqmqtt_no_broker;
	}
	/* The link works without these. With a modem, Zephyr's TCP has no state to set. */
	if (!modem_runs_tcp()) {
		(void)zsock_setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		(void)zsock_setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience,
				       sizeof(patience));
	}
	if (zsock_connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0) {
		problem = pqmqtt_link_close(errno != ECONNREFUSED);
		return problem != NULL ? problem : &pqmqtt_no_broker;
	}
	return NULL;
}

const struct problem *pqmqtt_link_close(bool silent)
{
	if (silent) {
		count_failure();
	} else {
		failures = 0;
	}
	/* Closing waits for the driver too, but feeds no watchdog. */
	(void)wait_until_sent(sys_timepoint_calc(DRIVER_TIMEOUT));
	(void)zsock_close(connection);
	connection = -1;
	return pqmqtt_wifi_is_up() ? NULL : &pqmqtt_wifi_lost;
}

/* Describes the parts from @p offset on, so that a header and its payload share a segment. */
static size_t describe(struct iovec *pieces, const struct link_part *parts, size_t count,
		       size_t offset)
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		const size_t skip = MIN(offset, parts[i].len);

		if (skip < parts[i].len) {
			pieces[used++] = (struct iovec){
				.iov_base = (uint8_t *)parts[i].data + skip,
				.iov_len = parts[i].len - skip,
			};
		}
		offset -= skip;
	}
	return used;
}

int pqmqtt_link_write(const struct link_part *parts, size_t count, k_timepoint_t deadline,
		      uint64_t *sent_us)
{
	struct iovec pieces[LINK_PARTS_MAX];
	struct msghdr message = {.msg_iov = pieces};
	size_t offset = 0;

	while ((message.msg_iovlen = describe(pieces, parts, count, offset)) > 0) {
		const ssize_t sent = zsock_sendmsg(connection, &message, ZSOCK_MSG_DONTWAIT);

		if (sent > 0) {
			offset += sent;
			if (!wait_until_sent(deadline)) {
				return -ETIMEDOUT;
			}
		} else if (sent < 0 && errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM) {
			return -errno;
		} else if (sys_timepoint_expired(deadline)) {
			return -ETIMEDOUT;
		} else {
			k_msleep(RETRY_MS);
		}
		pqmqtt_supervision_feed(THREAD_NETWORK);
	}
	*sent_us = pqmqtt_client_uptime_us();
	return 0;
}

int pqmqtt_link_read(uint8_t *data, size_t len)
{
	const ssize_t got = zsock_recv(connection, data, len, ZSOCK_MSG_DONTWAIT);

	return got < 0 ? -errno : (int)got;
}

int pqmqtt_link_wait(bool listen, int timeout_ms)
{
	struct zsock_pollfd descriptors[] = {
		{.fd = wake, .events = ZSOCK_POLLIN},
		{.fd = connection, .events = ZSOCK_POLLIN},
	};
	zvfs_eventfd_t wakes;

	if (!pqmqtt_wifi_is_up()) {
		return -ENETDOWN;
	}
	if (zsock_poll(descriptors, listen ? 2 : 1, timeout_ms) < 0) {
		return -errno;
	}
	if (descriptors[0].revents != 0) {
		(void)zvfs_eventfd_read(wake, &wakes);
	}
	return descriptors[1].revents != 0;
}

void pqmqtt_link_wake(void)
{
	(void)zvfs_eventfd_write(wake, 1);
}

/* No driver offers a way to hold its peer back. */
void pqmqtt_link_pause(bool erase)
{
}

void pqmqtt_link_resume(void)
{
}
