/* SPDX-License-Identifier: Apache-2.0 */

/** @file What esp_stream.c, the client's receiving half, offers esp_client.c. */

#ifndef PQMQTT_ESP_STREAM_H_
#define PQMQTT_ESP_STREAM_H_

#include "esp_client.h"

#define ESP_NEVER UINT64_MAX

/** Ends the connection for @p error, and drops what came over it. */
void pqmqtt_esp_break(struct esp_client *esp, int error);

/** Notices data that has stopped short. Returns when to call again. */
uint64_t pqmqtt_esp_watch_data(struct esp_client *esp, uint64_t now_us);

#endif /* PQMQTT_ESP_STREAM_H_ */
