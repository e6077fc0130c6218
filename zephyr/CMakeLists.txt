# SPDX-License-Identifier: Apache-2.0

include(${ZEPHYR_CURRENT_MODULE_DIR}/modules/pqcrypto/zephyr.cmake)
add_subdirectory_ifdef(CONFIG_PQMQTT ${ZEPHYR_CURRENT_MODULE_DIR}/modules/pqmqtt/port/zephyr pqmqtt)
add_subdirectory_ifdef(CONFIG_PQMQTT_BOOT ${ZEPHYR_CURRENT_MODULE_DIR}/modules/boot pqmqtt_boot)
