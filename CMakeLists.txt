# SPDX-License-Identifier: Apache-2.0
#
# The host build: the portable modules, the Linux publisher and the C tests.
# Zephyr enters through zephyr/CMakeLists.txt instead.

cmake_minimum_required(VERSION 3.20)
project(pqmqtt C)

option(PQMQTT_SANITIZE "Build with ASan and UBSan" OFF)
option(PQMQTT_TESTS "Build the tests, which need cmocka" OFF)
set(PQCLEAN_DIR "" CACHE PATH "PQClean's tree, for the pqclean backend")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Werror)
if(PQMQTT_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(modules/pqcrypto)
add_subdirectory(modules/pqmqtt)
add_subdirectory(tests/support)
add_subdirectory(tools/emulators/avr/board)

if(PQMQTT_TESTS)
  # Makes each test_NAME.c of the calling folder FOLDER a cmocka program, FOLDER_test_NAME,
  # linked with the arguments. tests/conftest.py builds and runs them by that name.
  function(add_cmocka_tests)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    file(GLOB sources CONFIGURE_DEPENDS test_*.c)
    foreach(source ${sources})
      get_filename_component(name ${source} NAME_WE)
      add_executable(${folder}_${name} ${source})
      target_include_directories(${folder}_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
      target_link_libraries(${folder}_${name} PRIVATE cmocka ${ARGN})
    endforeach()
  endfunction()

  add_subdirectory(tests/port/avr)
  add_subdirectory(tests/subscriber/bridge)
  add_subdirectory(tests/tools/emulators/cycles)
  add_subdirectory(tests/system/fuzz)
  add_subdirectory(tests/system/golden)
  add_subdirectory(tests/subscriber/lab)
  add_subdirectory(tests/pqcrypto)
  add_subdirectory(tests/pqmqtt)
endif()

# Its long forms run optimised too.
add_subdirectory(tests/system/faults)
