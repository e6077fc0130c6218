/* SPDX-License-Identifier: Apache-2.0 */

/*
 * One TCP connection through a modem with ESP-AT version 2. The modem holds what it receives until
 * it is asked, so it sends nothing but short notices while the node is busy.
 *
 * Every wait has a limit. After any failure the connection counts as closed, and each call but
 * esp_open() then does nothing.
 */

#ifndef PQMQTT_AVR_ESP_AT_H_
#define PQMQTT_AVR_ESP_AT_H_

#include "board.h"

/* The most that one read takes. Ten times as much still fits 16 bits. */
#define ESP_READ_MAX 1024U

/* -ETIMEDOUT: no modem answers. -ENETDOWN: it cannot join. -ENOTCONN: no broker answers. */
int esp_open(const struct pqmqtt_provision *provision);
void esp_close(void);
bool esp_is_open(void);

/* Whether the other end has closed the last connection. */
bool esp_was_closed(void);

/* Exactly `len` bytes, from 1 to 2,048, must be put between the begin and the end. */
void esp_begin(size_t len);
void esp_put(uint8_t byte);
void esp_end(void);

/* Whether a read would ask the modem now. */
bool esp_may_have_data(void);

/* Takes up to `len` bytes that have come, and returns their number. A NULL `out` drops them. */
size_t esp_read(uint8_t *out, size_t len);

/* A byte of text that is still in the image. */
static inline uint8_t text_at(const struct pqmqtt_text *text, uint8_t index)
{
	uint8_t byte;

	board_read_image(&byte, text->data + index, 1);
	return byte;
}

#endif /* PQMQTT_AVR_ESP_AT_H_ */
