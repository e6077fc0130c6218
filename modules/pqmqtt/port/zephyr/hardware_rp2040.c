/* SPDX-License-Identifier: Apache-2.0 */

/** @file Clock, noise and reset cause on the RP2040. Sections are those of its datasheet. */

#include "port.h"

#include <hardware/structs/rosc.h>
#include <hardware/structs/timer.h>
#include <hardware/structs/watchdog.h>
#include <zephyr/drivers/hwinfo.h>
#include <zephyr/init.h>

/*
 * By default the timer stands still while a debugger halts either core, and a
 * debugger may leave the unused core halted. Drivers reset the timer at PRE_KERNEL_1.
 */
static int keep_timer_running(void)
{
	timer_hw->dbgpause = 0;
	return 0;
}

SYS_INIT(keep_timer_running, PRE_KERNEL_2, 0);

/*
 * The kernel's SysTick counts one wrap at most while interrupts are locked, so it loses time in
 * flash erases. The 64-bit timer (section 4.6) does not.
 */
uint64_t pqmqtt_client_uptime_us(void)
{
	uint32_t high;
	uint32_t low;

	do {
		high = timer_hw->timerawh;
		low = timer_hw->timerawl;
	} while (high != timer_hw->timerawh);
	return (uint64_t)high << 32 | low;
}

/* Section 2.17.5. The oscillator runs at some 6 MHz, so its bit is read once a microsecond. */
int pqmqtt_hardware_noise(void *context, uint8_t *out, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		uint32_t byte = 0;

		for (int bit = 0; bit < 8; bit++) {
			uint32_t start = timer_hw->timerawl;

			while (timer_hw->timerawl == start) {
			}
			byte = byte << 1 | (rosc_hw->randombit & 1);
		}
		out[i] = byte;
	}
	return 0;
}

/*
 * The boot ROM leaves a UF2 file through the watchdog too, but first clears scratch register 4.
 * So a mark there, the Pico SDK's own, tells a real bite from that. Zephyr's driver clears the
 * register each time that it sets the watchdog up, the first time at PRE_KERNEL_1.
 */
#define WATCHDOG_MARK 0x6ab73121

static bool bitten;

static int read_watchdog(void)
{
	bitten = watchdog_hw->reason != 0 && watchdog_hw->scratch[4] == WATCHDOG_MARK;
	return 0;
}

static int mark_watchdog(void)
{
	watchdog_hw->scratch[4] = WATCHDOG_MARK;
	return 0;
}

SYS_INIT(read_watchdog, EARLY, 0);
/* Straight after supervision.c has set the watchdog up. */
SYS_INIT(mark_watchdog, POST_KERNEL, 71);

/* After the watchdog's reset, hwinfo still gives the cause of the one before. */
int pqmqtt_hardware_reset_cause(uint32_t *cause)
{
	/* Without PQMQTT_WATCHDOG, the application may have set the watchdog up since. */
	(void)mark_watchdog();
	if (bitten) {
		*cause = RESET_WATCHDOG;
		return 0;
	}
	return hwinfo_get_reset_cause(cause);
}
