# SPDX-License-Identifier: Apache-2.0

add_library(golden_check STATIC check.c)
target_include_directories(golden_check PRIVATE ${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)
target_link_libraries(golden_check PUBLIC pqmqtt_psa)

add_cmocka_tests(golden_check)
