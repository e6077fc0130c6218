/* SPDX-License-Identifier: Apache-2.0 */

#include "exchange.h"

struct exchange pqmqtt_exchange;

static K_SEM_DEFINE(wake, 0, 1);

void pqmqtt_exchange_wake(void)
{
	k_sem_give(&wake);
}

void pqmqtt_exchange_sleep(k_timeout_t timeout)
{
	(void)k_sem_take(&wake, timeout);
}

atomic_val_t pqmqtt_exchange_restart(void)
{
	atomic_val_t number = atomic_inc(&pqmqtt_exchange.restarts) + 1;

	pqmqtt_link_wake();
	return number;
}

bool pqmqtt_exchange_is_current(void)
{
	return atomic_get(&pqmqtt_exchange.restart_served) == atomic_get(&pqmqtt_exchange.restarts);
}

static atomic_ptr_t held_from;
static K_SEM_DEFINE(released, 0, 1);

bool pqmqtt_exchange_release(const uint8_t *end)
{
	const bool held = atomic_ptr_set(&held_from, (void *)end) != NULL;

	k_sem_give(&released);
	return held;
}

void pqmqtt_exchange_await(const uint8_t *data, size_t len)
{
	while ((uintptr_t)atomic_ptr_get(&held_from) - (uintptr_t)data < len) {
		(void)k_sem_take(&released, K_FOREVER);
	}
}
