# SPDX-License-Identifier: Apache-2.0

include(${CMAKE_CURRENT_LIST_DIR}/../../../src/link/serial.cmake)
zephyr_library_sources(${CMAKE_CURRENT_LIST_DIR}/serial.c ${PQMQTT_SERIAL_SOURCES})
