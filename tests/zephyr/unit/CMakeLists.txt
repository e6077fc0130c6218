# SPDX-License-Identifier: Apache-2.0

cmake_minimum_required(VERSION 3.20)
get_filename_component(repository ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES ${repository})
if(NOT BOARD MATCHES "^rpi_pico")
  list(APPEND EXTRA_CONF_FILE core.conf)
endif()
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(pqmqtt_unit LANGUAGES C)

set(generated ${ZEPHYR_BINARY_DIR}/include/generated)
add_custom_command(
  OUTPUT ${generated}/answers.inc
  COMMAND ${PYTHON_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/answers.py ${generated}/answers.inc
  DEPENDS answers.py
)
add_custom_target(answers DEPENDS ${generated}/answers.inc)
add_dependencies(zephyr_generated_headers answers)
target_sources(app PRIVATE src/pqcrypto.c)

if(CONFIG_PQMQTT)
  foreach(name frames mldsa44-mlkem768 mldsa65-mlkem512 mldsa87-mlkem1024-hybrid)
    generate_inc_file_for_target(zephyr_generated_headers ${repository}/tests/system/golden/${name}.txt
                                 ${generated}/${name}.inc)
  endforeach()
  target_sources(app PRIVATE src/flash.c src/golden.c ${repository}/tests/system/golden/check.c)
  target_include_directories(app PRIVATE ${repository}/tests ${repository}/modules/pqmqtt/src
                                         ${repository}/modules/pqmqtt/port/zephyr)
endif()
