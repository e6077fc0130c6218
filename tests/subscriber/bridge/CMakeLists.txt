# SPDX-License-Identifier: Apache-2.0

set(core ${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)
include(${core}/link/serial.cmake)

add_executable(serial_board board.c ${PQMQTT_SERIAL_SOURCES})
target_include_directories(serial_board PRIVATE ${core})
target_link_libraries(serial_board PRIVATE pqmqtt)
