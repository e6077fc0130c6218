/* SPDX-License-Identifier: Apache-2.0 */

#ifndef PQMQTT_ZEPHYR_PARTITIONS_H_
#define PQMQTT_ZEPHYR_PARTITIONS_H_

#include <zephyr/storage/flash_map.h>

/* Zephyr 4.4 has these names, and deprecates the older ones. */
#ifndef PARTITION_ID
#define PARTITION_ID(label)      FIXED_PARTITION_ID(label)
#define PARTITION_ADDRESS(label) DT_FIXED_PARTITION_ADDR(DT_NODELABEL(label))
#endif

#endif /* PQMQTT_ZEPHYR_PARTITIONS_H_ */
