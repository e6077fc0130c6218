# SPDX-License-Identifier: Apache-2.0

add_library(measure_build OBJECT build.c)
target_link_libraries(measure_build PRIVATE pqmqtt_measure)

add_cmocka_tests(pqmqtt_measure measure_build pqcrypto)

add_executable(measure_harness EXCLUDE_FROM_ALL ../../support/harness.c)
target_include_directories(measure_harness PRIVATE ${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)
target_link_libraries(measure_harness PRIVATE nor pqmqtt_measure measure_build pqcrypto)
