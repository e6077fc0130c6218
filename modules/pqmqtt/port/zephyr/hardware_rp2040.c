/* SPDX-License-Identifier: Apache-2.0 */

/** @file Clock, noise and resets on the RP2040. Sections are those of its datasheet. */

#include "port.h"
#include "rp2040_marks.h"

#include <hardware/structs/psm.h>
#include <hardware/structs/rosc.h>
#include <hardware/structs/timer.h>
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

static uint32_t marked_cause;

static int read_watchdog(void)
{
	if (watchdog_hw->reason != 0) {
		marked_cause = RESET_MARK == MARK_WATCHDOG  ? RESET_WATCHDOG
			       : RESET_MARK == MARK_RESTART ? RESET_SOFTWARE
							    : 0;
	}
	return 0;
}

static int mark_watchdog(void)
{
	RESET_MARK = MARK_WATCHDOG;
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
	if (marked_cause != 0) {
		*cause = marked_cause;
		return 0;
	}
	return hwinfo_get_reset_cause(cause);
}

/* The core's own reset would leave the peripherals running (section 2.13). */
void pqmqtt_hardware_restart(void)
{
	(void)irq_lock();
	RESET_MARK = MARK_RESTART;
	psm_hw->wdsel = PSM_WDSEL_BITS & ~(PSM_WDSEL_ROSC_BITS | PSM_WDSEL_XOSC_BITS);
	hw_set_bits(&watchdog_hw->ctrl, WATCHDOG_CTRL_TRIGGER_BITS);
	while (true) {
	}
}
