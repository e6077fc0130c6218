/* SPDX-License-Identifier: Apache-2.0 */

/** @file The `sealed` publisher on an 8-bit AVR, with an ESP-AT modem (docs/guide/avr.md). */

#ifndef PQMQTT_NODE_H_
#define PQMQTT_NODE_H_

#include <pqmqtt/readings.h>

/**
 * Runs the node, which says on the console what goes wrong. Call it first: it owns both UARTs,
 * timer 1, the watchdog and the ADC.
 *
 * @param read Fills in a sample, at the provisioned interval. It must return within 4 seconds. A
 * negative errno skips the sample.
 */
_Noreturn void pqmqtt_node_run(int (*read)(struct pqmqtt_readings *readings));

/** Converts one channel of the ADC, to 1,024ths of AVCC. */
uint16_t pqmqtt_node_convert(uint8_t channel);

#endif /* PQMQTT_NODE_H_ */
