# SPDX-License-Identifier: Apache-2.0
#
# The library `nor`, a model of flash, and `harness`, which harness.py runs.

add_library(nor STATIC EXCLUDE_FROM_ALL nor.c)
target_include_directories(nor PUBLIC
  ${PROJECT_SOURCE_DIR}/tests
  ${PROJECT_SOURCE_DIR}/modules/pqmqtt/include
)

add_executable(harness EXCLUDE_FROM_ALL harness.c)
target_include_directories(harness PRIVATE ${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)
target_link_libraries(harness PRIVATE nor pqmqtt_update)
