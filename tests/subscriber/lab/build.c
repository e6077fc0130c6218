/* SPDX-License-Identifier: Apache-2.0 */

#include <pqmqtt/measure.h>

struct pqmqtt_measure_build pqmqtt_measure_build(void)
{
	return (struct pqmqtt_measure_build){.sample_size = 128, .signing = PQMQTT_MEASURE_CACHED};
}
