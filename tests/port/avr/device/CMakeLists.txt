# SPDX-License-Identifier: Apache-2.0
#
# Programs for test_simulated.py. They have all of the ATmega1284P's memory.

cmake_minimum_required(VERSION 3.20)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
set(core ${root}/modules/pqmqtt)
set(CMAKE_TOOLCHAIN_FILE ${core}/port/avr/atmega1284p.cmake)
project(avr_tests C ASM)

add_compile_options(-Wall -Wextra -Werror)
add_subdirectory(${core}/port/avr port EXCLUDE_FROM_ALL)
include(${core}/sources.cmake)
include(../golden.cmake)
include_directories(. ${root}/tests ${core}/src ${core}/port/avr ${PQMQTT_INCLUDE_DIR})
link_libraries(pqmqtt_node_kem)

# The whole core, with its wide types, and then the node's build of it.
add_library(whole STATIC ${PQMQTT_SOURCES} ${core}/port/avr/aead.c ${core}/port/avr/hkdf.c)
add_library(tiny STATIC ${PQMQTT_TINY_SOURCES} ${PQMQTT_AVR_SOURCES})
target_compile_definitions(tiny PUBLIC PQMQTT_TINY=1)
add_library(runtime OBJECT runtime.c)

function(add_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE runtime ${library})
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND ${CMAKE_OBJCOPY} -O ihex ${name}.elf ${name}.hex
  )
endfunction()

foreach(name clock contact crc32 drbg noise provision session tlv)
  add_program(${name} ${root}/tests/pqmqtt/test_${name}.c whole)
endforeach()
add_program(golden ../test_golden.c tiny)
add_program(answers ../answers.c tiny)
add_program(timing timing.c tiny)
