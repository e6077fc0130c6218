/* SPDX-License-Identifier: Apache-2.0 */

/** @file The watchdog, and the health fields of the board and its threads. */

#include "port.h"

#include <zephyr/device.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/sys/reboot.h>
#include <zephyr/task_wdt/task_wdt.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

/* The health TLV's bits are hwinfo's lowest six. */
#define RESET_CAUSES BIT_MASK(6)

static struct k_thread *threads[THREAD_COUNT];

#ifdef CONFIG_PQMQTT_WATCHDOG

#define TIMEOUT_MS (CONFIG_PQMQTT_WATCHDOG_TIMEOUT_S * MSEC_PER_SEC)

static const struct device *hardware;
static int boot_channel;

/* Runs in the timer's interrupt. Letting the hardware bite resets the peripherals too. */
static void expired(int channel, void *name)
{
	LOG_PANIC();
	LOG_ERR("watchdog: the %s thread has stalled, so the board resets", (const char *)name);
	if (hardware == NULL) {
		sys_reboot(SYS_REBOOT_COLD);
	}
	(void)irq_lock();
	while (true) {
		k_busy_wait(USEC_PER_MSEC);
	}
}

static void feed(enum watched_thread which)
{
	static const char *const names[THREAD_COUNT] = {
		[THREAD_CRYPTO] = "crypto",
		[THREAD_NETWORK] = "network",
		[THREAD_APPLICATION] = "application",
	};
	static int channels[THREAD_COUNT];
	static uint32_t fed_ms[THREAD_COUNT];
	uint32_t now = k_uptime_get_32();

	if (threads[which] == NULL) {
		channels[which] = task_wdt_add(TIMEOUT_MS, expired, (void *)names[which]);
		if (channels[which] < 0) {
			LOG_ERR("the %s thread is not watched: raise CONFIG_TASK_WDT_CHANNELS",
				names[which]);
		}
	} else if (now - fed_ms[which] >= LONGEST_SLEEP_MS) {
		/* Feeding restarts a timer, which is too slow to do for each frame. */
		fed_ms[which] = now;
		(void)task_wdt_feed(channels[which]);
	}
}

static int watch_boot(void)
{
#if defined(CONFIG_WATCHDOG) && defined(CONFIG_TASK_WDT_HW_FALLBACK)
	hardware = DEVICE_DT_GET_OR_NULL(DT_ALIAS(watchdog0));
#endif
	if (!device_is_ready(hardware) || task_wdt_init(hardware) < 0) {
		hardware = NULL;
		(void)task_wdt_init(NULL);
	}
	boot_channel = task_wdt_add(TIMEOUT_MS, expired, "start-up");
	return 0;
}

static int end_boot(void)
{
	return task_wdt_delete(boot_channel);
}

/* Before a radio's driver, which can take many seconds to start. */
SYS_INIT(watch_boot, POST_KERNEL, 70);
SYS_INIT(end_boot, APPLICATION, 99);

#else

static void feed(enum watched_thread which)
{
}

#endif /* CONFIG_PQMQTT_WATCHDOG */

void pqmqtt_supervision_feed(enum watched_thread which)
{
	feed(which);
	threads[which] = k_current_get();
}

/* native_sim's threads run on the host's stacks. */
#if defined(CONFIG_INIT_STACKS) && defined(CONFIG_THREAD_STACK_INFO) && !defined(CONFIG_ARCH_POSIX)

static struct k_thread *main_thread;

/* This level runs in the thread that goes on to call main(). */
static int note_main_thread(void)
{
	main_thread = k_current_get();
	return 0;
}

SYS_INIT(note_main_thread, APPLICATION, 0);

/* Zephyr has no call for the size of a stack, so of the application's only main()'s is known. */
static bool stack_used(enum watched_thread which, uint32_t *bytes)
{
	static const size_t sizes[THREAD_COUNT] = {
		[THREAD_CRYPTO] = CONFIG_PQMQTT_CRYPTO_STACK_SIZE,
		[THREAD_NETWORK] = CONFIG_PQMQTT_NETWORK_STACK_SIZE,
		[THREAD_APPLICATION] = CONFIG_MAIN_STACK_SIZE,
	};
	const struct k_thread *thread = threads[which];
	size_t unused;

	if (thread == NULL || (which == THREAD_APPLICATION && thread != main_thread) ||
	    k_thread_stack_space_get(thread, &unused) != 0) {
		return false;
	}
	*bytes = sizes[which] - MIN(unused, sizes[which]);
	return true;
}

#else

static bool stack_used(enum watched_thread which, uint32_t *bytes)
{
	return false;
}

#endif

bool pqmqtt_supervision_health(enum pqmqtt_health_field field, uint32_t *value)
{
	size_t thread = (size_t)field - PQMQTT_HEALTH_STACK_CRYPTO;

	if (field == PQMQTT_HEALTH_RESET_CAUSE && pqmqtt_hardware_reset_cause(value) == 0) {
		*value &= RESET_CAUSES;
		return true;
	}
	return thread < THREAD_COUNT && stack_used(thread, value);
}
