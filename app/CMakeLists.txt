# SPDX-License-Identifier: Apache-2.0

cmake_minimum_required(VERSION 3.20)

# The checkout need not be the workspace's manifest repository.
get_filename_component(repository ${CMAKE_CURRENT_LIST_DIR}/.. ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES ${repository})
if(DEFINED CACHE{EXTRA_ZEPHYR_MODULES})
  # Zephyr reads the command line's list in place of this one.
  list(REMOVE_DUPLICATES EXTRA_ZEPHYR_MODULES)
  set_property(CACHE EXTRA_ZEPHYR_MODULES PROPERTY VALUE ${EXTRA_ZEPHYR_MODULES})
endif()

set(target "${BOARD}")
if(SYSBUILD)
  # Zephyr reads the board from this file, but too late for these defaults.
  file(STRINGS ${SYSBUILD_CACHE} target REGEX "^BOARD:")
  string(REGEX REPLACE ".*=" "" target "${target}")
endif()
if(target MATCHES "^rpi_pico(/rp2040)?$" AND NOT DEFINED SHIELD)
  set(SHIELD esp_at_pico)
endif()
if(target MATCHES "^rpi_pico(/|$)")
  set(BOARD_FLASH_RUNNER uf2 CACHE STRING "The default runner of west flash")
endif()

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(pqmqtt_app LANGUAGES C)

target_sources(app PRIVATE src/console.c src/main.c src/sensors.c)
target_sources_ifdef(CONFIG_APP_SIMULATED_SENSOR app PRIVATE src/simulated_sensor.c)
add_subdirectory_ifdef(CONFIG_APP_MEASURE measure)
