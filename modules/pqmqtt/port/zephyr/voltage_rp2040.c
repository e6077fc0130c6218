/* SPDX-License-Identifier: Apache-2.0 */

/** @file Raises the RP2040's core to 1.15 V, before the clock driver takes it to 200 MHz. */

#include <hardware/structs/vreg_and_chip_reset.h>
#include <zephyr/init.h>

/* RP2040 datasheet, section 2.10.6. */
#define VSEL_1_15_V 0xCU

/* The Pico SDK waits 1 ms. This takes at least as long at the 125 MHz that a boot loader leaves. */
#define SETTLING_TURNS 42000

static int raise_voltage(void)
{
	hw_write_masked(&vreg_and_chip_reset_hw->vreg,
			VSEL_1_15_V << VREG_AND_CHIP_RESET_VREG_VSEL_LSB,
			VREG_AND_CHIP_RESET_VREG_VSEL_BITS);
	for (int i = 0; i < SETTLING_TURNS; i++) {
		__asm__ volatile("");
	}
	return 0;
}

SYS_INIT(raise_voltage, EARLY, 0);
