/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file What the watchdog's scratch register 4 says of the last reset.
 *
 * The boot ROM leaves a UF2 file through the watchdog too, but first clears that register. So a
 * mark there tells a real bite from that, and another a restart on purpose. Zephyr's driver clears
 * the register each time that it sets the watchdog up, the first time at PRE_KERNEL_1.
 */

#ifndef PQMQTT_ZEPHYR_RP2040_MARKS_H_
#define PQMQTT_ZEPHYR_RP2040_MARKS_H_

#include <hardware/structs/watchdog.h>

#define RESET_MARK    (watchdog_hw->scratch[4])
/* The Pico SDK's own. */
#define MARK_WATCHDOG 0x6ab73121
#define MARK_RESTART  0x50514d52

#endif /* PQMQTT_ZEPHYR_RP2040_MARKS_H_ */
