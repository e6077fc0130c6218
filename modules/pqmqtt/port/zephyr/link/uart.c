/* SPDX-License-Identifier: Apache-2.0 */

#include "uart.h"

#include "../link.h"

#include <zephyr/drivers/uart.h>
#include <zephyr/sys/ring_buffer.h>

static const struct device *device;
static struct k_spinlock lock;
static struct ring_buf received;
static const uint8_t *unsent;
static size_t unsent_len;

static K_SEM_DEFINE(stirred, 0, 1);
static K_SEM_DEFINE(sent, 0, 1);
static atomic_t woken;

static void receive(void)
{
	uint8_t bytes[32];
	int len;

	while ((len = uart_fifo_read(device, bytes, sizeof(bytes))) > 0) {
		K_SPINLOCK(&lock)
		{
			(void)ring_buf_put(&received, bytes, len);
		}
	}
	k_sem_give(&stirred);
}

static void transmit(void)
{
	bool done = false;

	K_SPINLOCK(&lock)
	{
		int len = unsent_len > 0 ? uart_fifo_fill(device, unsent, (int)unsent_len) : 0;

		unsent += MAX(len, 0);
		unsent_len -= MAX(len, 0);
		done = unsent_len == 0;
	}
	if (done) {
		uart_irq_tx_disable(device);
		k_sem_give(&sent);
	}
}

static void on_interrupt(const struct device *unused, void *context)
{
	uart_irq_update(device);
	if (uart_irq_rx_ready(device) > 0) {
		receive();
	}
	if (uart_irq_tx_ready(device) > 0) {
		transmit();
	}
}

int pqmqtt_uart_init(const struct device *uart, uint8_t *buffer, size_t size)
{
	int ret = device_is_ready(uart) ? 0 : -ENODEV;

	device = uart;
	ring_buf_init(&received, size, buffer);
	if (ret == 0) {
		ret = uart_irq_callback_set(uart, on_interrupt);
	}
	if (ret == 0) {
		uart_irq_rx_enable(uart);
	}
	return ret;
}

int pqmqtt_uart_write(const void *data, size_t len, k_timepoint_t deadline)
{
	k_sem_reset(&sent);
	K_SPINLOCK(&lock)
	{
		unsent = data;
		unsent_len = len;
	}
	uart_irq_tx_enable(device);
	if (k_sem_take(&sent, K_NO_WAIT) == 0 ||
	    k_sem_take(&sent, sys_timepoint_timeout(deadline)) == 0) {
		return 0;
	}
	K_SPINLOCK(&lock)
	{
		unsent_len = 0;
	}
	uart_irq_tx_disable(device);
	return -ETIMEDOUT;
}

size_t pqmqtt_uart_read(uint8_t *data, size_t len)
{
	K_SPINLOCK(&lock)
	{
		len = ring_buf_get(&received, data, len);
	}
	return len;
}

void pqmqtt_uart_wait(k_timeout_t timeout)
{
	(void)k_sem_take(&stirred, timeout);
}

bool pqmqtt_uart_was_woken(void)
{
	return atomic_clear(&woken) != 0;
}

void pqmqtt_link_wake(void)
{
	atomic_set(&woken, true);
	k_sem_give(&stirred);
}
