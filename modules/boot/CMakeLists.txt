# SPDX-License-Identifier: Apache-2.0

include(../pqmqtt/sources.cmake)

zephyr_library_named(pqmqtt_boot)
zephyr_library_sources(hooks.c ${PQMQTT_CHECK_SOURCES})
zephyr_library_sources_ifdef(CONFIG_SOC_SERIES_RP2040 reset_cause_rp2040.c)
zephyr_library_include_directories(
  ${PQMQTT_INCLUDE_DIR} ../pqmqtt/src ../pqmqtt/port/zephyr ${APPLICATION_SOURCE_DIR}/include
)
zephyr_library_link_libraries(MCUBOOT_BOOTUTIL)
zephyr_library_compile_options(-Wextra -Werror -Wno-unused-parameter -Wno-sign-compare -Wno-type-limits)
include(fingerprint.cmake)
