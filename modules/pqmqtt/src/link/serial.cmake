# SPDX-License-Identifier: Apache-2.0
#
# The portable part of the serial link. It needs the core's crc32.c.

set(PQMQTT_SERIAL_SOURCES ${CMAKE_CURRENT_LIST_DIR}/serial.c)
