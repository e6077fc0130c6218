/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file Runs the Pico's flash at half of the system clock, as the Pico SDK does on that board.
 *
 * Zephyr's second-stage loader divides by 4, and runs again after each write or erase. Those also
 * empty the flash cache, so each sample's code is fetched anew. The loader has already set the pads
 * and the sampling delay for the faster clock.
 */

#include "port.h"

#include <hardware/structs/ssi.h>

#define DIVIDER 2

/* The divider changes only while the interface is off (RP2040 datasheet, section 4.10.13). */
static __ramfunc void set_divider(void)
{
	while ((ssi_hw->sr & SSI_SR_BUSY_BITS) != 0) {
	}
	ssi_hw->ssienr = 0;
	ssi_hw->baudr = DIVIDER;
	ssi_hw->ssienr = 1;
}

void pqmqtt_hardware_restore_flash_clock(void)
{
	const unsigned int key = irq_lock();

	set_divider();
	irq_unlock(key);
}
