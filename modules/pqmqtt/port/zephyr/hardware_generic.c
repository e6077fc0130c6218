/* SPDX-License-Identifier: Apache-2.0 */

/** @file Clock, noise and resets on any board with an entropy driver. */

#include "port.h"

#include <zephyr/drivers/entropy.h>
#include <zephyr/drivers/hwinfo.h>
#include <zephyr/sys/reboot.h>

uint64_t pqmqtt_client_uptime_us(void)
{
	if (IS_ENABLED(CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER)) {
		return k_cyc_to_us_floor64(k_cycle_get_64());
	}
	return k_ticks_to_us_floor64(k_uptime_ticks());
}

int pqmqtt_hardware_noise(void *context, uint8_t *out, size_t len)
{
	const struct device *source = DEVICE_DT_GET(DT_CHOSEN(zephyr_entropy));

	if (!device_is_ready(source)) {
		return -ENODEV;
	}
	return len > UINT16_MAX ? -EINVAL : entropy_get_entropy(source, out, len);
}

int pqmqtt_hardware_reset_cause(uint32_t *cause)
{
	return hwinfo_get_reset_cause(cause);
}

void pqmqtt_hardware_restart(void)
{
	sys_reboot(SYS_REBOOT_COLD);
}
