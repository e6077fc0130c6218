/* SPDX-License-Identifier: Apache-2.0 */

/** @file Keeps the cause of a reset for the application, which the watchdog's driver would lose. */

#include "rp2040_marks.h"

#include <zephyr/init.h>

#include <bootutil/mcuboot_status.h>

static uint32_t mark;

static int read_mark(void)
{
	mark = RESET_MARK;
	return 0;
}

SYS_INIT(read_mark, EARLY, 0);

void mcuboot_status_change(mcuboot_status_type_t status)
{
	if (status == MCUBOOT_STATUS_BOOTABLE_IMAGE_FOUND) {
		RESET_MARK = mark;
	}
}
