/* SPDX-License-Identifier: Apache-2.0 */

/** @file In place of wifi.c, for an interface that needs no joining. */

#include "wifi.h"

const struct link_steps pqmqtt_link_steps = {"modem", .has_peer = false, .has_wifi = false};

const struct problem *pqmqtt_wifi_join(const struct pqmqtt_provision *provision)
{
	return NULL;
}

bool pqmqtt_wifi_is_up(void)
{
	return true;
}

void pqmqtt_link_forget_network(void)
{
}

void pqmqtt_link_idle(void)
{
}

bool pqmqtt_link_rssi(int32_t *dbm)
{
	return false;
}
