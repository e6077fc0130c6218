# SPDX-License-Identifier: Apache-2.0

find_path(SIMAVR_HEADERS sim_avr.h PATH_SUFFIXES simavr)
if(SIMAVR_HEADERS)
  add_executable(avr-board EXCLUDE_FROM_ALL chip.c main.c)
  target_include_directories(avr-board SYSTEM PRIVATE ${SIMAVR_HEADERS})
  target_compile_definitions(avr-board PRIVATE _DEFAULT_SOURCE)
  target_link_libraries(avr-board PRIVATE simavr)
endif()
