/* SPDX-License-Identifier: Apache-2.0 */

/** @file The Wi-Fi under the sockets link, which also has that link's functions for it. */

#ifndef PQMQTT_ZEPHYR_LINK_WIFI_H_
#define PQMQTT_ZEPHYR_LINK_WIFI_H_

#include "../link.h"

/** Returns NULL once the radio is on the provisioned network, and else what failed. */
const struct problem *pqmqtt_wifi_join(const struct pqmqtt_provision *provision);
bool pqmqtt_wifi_is_up(void);

#endif /* PQMQTT_ZEPHYR_LINK_WIFI_H_ */
