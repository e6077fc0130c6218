/* SPDX-License-Identifier: Apache-2.0 */

/** @file The UART of a link, driven by interrupts. It also serves pqmqtt_link_wake(). */

#ifndef PQMQTT_ZEPHYR_LINK_UART_H_
#define PQMQTT_ZEPHYR_LINK_UART_H_

#include <zephyr/device.h>
#include <zephyr/kernel.h>

/** Bytes that arrive wait in @p buffer, and are lost while it is full. */
int pqmqtt_uart_init(const struct device *uart, uint8_t *buffer, size_t size);

/**
 * Returns once the driver has taken every byte, or with -ETIMEDOUT. The PL011 driver, which the
 * RP2040 has, keeps the calling thread busy for that long, and does not time out.
 */
int pqmqtt_uart_write(const void *data, size_t len, k_timepoint_t deadline);

/** Takes what has arrived, and returns its length. */
size_t pqmqtt_uart_read(uint8_t *data, size_t len);

/** Waits for new bytes or pqmqtt_link_wake(). It may return early. */
void pqmqtt_uart_wait(k_timeout_t timeout);

/** Whether pqmqtt_link_wake() was called since this was last asked. */
bool pqmqtt_uart_was_woken(void);

#endif /* PQMQTT_ZEPHYR_LINK_UART_H_ */
