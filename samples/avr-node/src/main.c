/* SPDX-License-Identifier: Apache-2.0 */

/* Publishes the voltage on ADC0 from an 8-bit node, sealed. docs/guide/avr.md says how to run it.
 */

#include <pqmqtt/node.h>

/* A 1,024th of 3.3 V. */
#define MICROVOLTS_A_COUNT INT32_C(3223)

static int read_sensor(struct pqmqtt_readings *readings)
{
	const int32_t microvolts = pqmqtt_node_convert(0) * MICROVOLTS_A_COUNT;

	return pqmqtt_readings_add(readings, PQMQTT_VOLTAGE, 0, microvolts);
}

int main(void)
{
	pqmqtt_node_run(read_sensor);
}
