# SPDX-License-Identifier: Apache-2.0

include_directories(${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)

add_executable(power_cuts EXCLUDE_FROM_ALL logger.c power_cuts.c)
target_link_libraries(power_cuts PRIVATE nor pqmqtt)

if(PQMQTT_TESTS)
  add_cmocka_tests(nor pqmqtt)
endif()
