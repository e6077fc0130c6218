/* SPDX-License-Identifier: Apache-2.0 */

/** @file Joins the provisioned network, through Zephyr's Wi-Fi management. */

#include "../port.h"
#include "wifi.h"

#include <string.h>

#include <zephyr/init.h>
#include <zephyr/net/net_if.h>
#include <zephyr/net/wifi_mgmt.h>

/* This header needs net_if.h before it. */
#include <zephyr/net/dhcpv4.h>

#define JOIN_TIMEOUT  K_SECONDS(25)
#define LEAVE_TIMEOUT K_SECONDS(3)
#define LEASE_TIMEOUT K_SECONDS(30)
#define RSSI_AGE      K_SECONDS(60)

const struct link_steps pqmqtt_link_steps = {"radio", .has_peer = true, .has_wifi = true};

static const struct problem no_radio = {
	STEP_PEER, "the radio's driver did not start: check the radio, and restart the board"};

static const struct problem no_lease = {
	STEP_WIFI, "the Wi-Fi network gives the board no address: check its DHCP server"};

static K_SEM_DEFINE(answered, 0, 1);
/* The radio has been given the present name and password, so a network that it is on is ours. */
static bool told;
static bool joined_by_us;
static k_timepoint_t rssi_stale;
/* 0 if it is not known. */
static atomic_t rssi;

static void on_result(struct net_mgmt_event_callback *callback, uint64_t event,
		      struct net_if *iface)
{
	if (event == NET_EVENT_WIFI_CONNECT_RESULT) {
		k_sem_give(&answered);
	}
}

static int listen_for_results(void)
{
	static struct net_mgmt_event_callback callback;

	net_mgmt_init_event_callback(&callback, on_result, NET_EVENT_WIFI_CONNECT_RESULT);
	net_mgmt_add_event_callback(&callback);
	return 0;
}

SYS_INIT(listen_for_results, APPLICATION, 0);

bool pqmqtt_wifi_is_up(void)
{
	struct net_if *iface = net_if_get_first_wifi();

	return iface != NULL && net_if_is_up(iface);
}

void pqmqtt_link_forget_network(void)
{
	told = false;
}

static void leave(struct net_if *iface)
{
	k_timepoint_t end = sys_timepoint_calc(LEAVE_TIMEOUT);

	pqmqtt_supervision_feed(THREAD_NETWORK);
	(void)net_mgmt(NET_REQUEST_WIFI_DISCONNECT, iface, NULL, 0);
	while (pqmqtt_wifi_is_up() && !sys_timepoint_expired(end)) {
		k_msleep(10);
	}
}

static const struct problem *associate(struct net_if *iface,
				       const struct pqmqtt_provision *provision)
{
	struct wifi_connect_req_params request = {
		.ssid = (const uint8_t *)provision->wifi_ssid,
		.ssid_length = strlen(provision->wifi_ssid),
		.psk = (const uint8_t *)provision->wifi_password,
		.psk_length = strlen(provision->wifi_password),
		.security = provision->wifi_password[0] != '\0' ? WIFI_SECURITY_TYPE_PSK
								: WIFI_SECURITY_TYPE_NONE,
		.band = WIFI_FREQ_BAND_UNKNOWN,
		.channel = WIFI_CHANNEL_ANY,
		.timeout = SYS_FOREVER_MS,
	};
	int ret;

	/* A quote in the name jams esp_at's parser of the status, and the link with it. */
	rssi_stale = sys_timepoint_calc(IS_ENABLED(CONFIG_WIFI_ESP_AT) &&
							strchr(provision->wifi_ssid, '"') != NULL
						? K_FOREVER
						: K_NO_WAIT);
	atomic_clear(&rssi);
	if (request.ssid_length == 0) {
		/* The application may join by itself, but the network that we joined does not
		 * count. */
		return !joined_by_us && pqmqtt_wifi_is_up() ? NULL : &pqmqtt_no_ssid;
	}
	if (pqmqtt_wifi_is_up()) {
		if (told) {
			return NULL;
		}
		leave(iface);
	}
	if (iface == NULL || !net_if_is_admin_up(iface)) {
		return &no_radio;
	}
	k_sem_reset(&answered);
	ret = net_mgmt(NET_REQUEST_WIFI_CONNECT, iface, &request, sizeof(request));
	if (ret == -EALREADY) {
		/* The Pico W's driver says so for ever after an access point has sent it away. */
		leave(iface);
	}
	if (ret < 0) {
		return ret == -EIO ? &no_radio : &pqmqtt_no_wifi;
	}
	told = true;
	joined_by_us = true;
	pqmqtt_supervision_feed(THREAD_NETWORK);
	(void)k_sem_take(&answered, JOIN_TIMEOUT);
	/* A driver may raise the result just before it brings the interface up. */
	k_msleep(10);
	return pqmqtt_wifi_is_up() ? NULL : &pqmqtt_no_wifi;
}

/* A modem that runs TCP/IP gets its own address. */
static bool get_address(struct net_if *iface)
{
	k_timepoint_t end;

	if (!IS_ENABLED(CONFIG_NET_DHCPV4) || net_if_is_offloaded(iface)) {
		return true;
	}
	end = sys_timepoint_calc(LEASE_TIMEOUT);
	while (net_if_ipv4_get_global_addr(iface, NET_ADDR_PREFERRED) == NULL) {
		if (sys_timepoint_expired(end) || !net_if_is_up(iface)) {
			return false;
		}
		/* Some drivers have started it, and then this does nothing. */
		net_dhcpv4_start(iface);
		pqmqtt_supervision_feed(THREAD_NETWORK);
		k_msleep(100);
	}
	return true;
}

const struct problem *pqmqtt_wifi_join(const struct pqmqtt_provision *provision)
{
	struct net_if *iface = net_if_get_first_wifi();
	const struct problem *problem = associate(iface, provision);

	if (problem == NULL && !get_address(iface)) {
		pqmqtt_link_forget_network();
		return &no_lease;
	}
	return problem;
}

void pqmqtt_link_idle(void)
{
	struct wifi_iface_status status = {0};

	if (!sys_timepoint_expired(rssi_stale)) {
		return;
	}
	rssi_stale = sys_timepoint_calc(RSSI_AGE);
	if (net_mgmt(NET_REQUEST_WIFI_IFACE_STATUS, net_if_get_first_wifi(), &status,
		     sizeof(status)) == 0) {
		atomic_set(&rssi, status.rssi);
	}
}

bool pqmqtt_link_rssi(int32_t *dbm)
{
	*dbm = (int32_t)atomic_get(&rssi);
	return *dbm != 0;
}
