# SPDX-License-Identifier: Apache-2.0
#
# The 8-bit node's build of the core, and the port's portable parts, on the host.

set(core ${PROJECT_SOURCE_DIR}/modules/pqmqtt)
include(${core}/sources.cmake)
include(golden.cmake)
include_directories(${core}/src ${core}/port/avr ${PROJECT_SOURCE_DIR}/tests)

add_library(pqmqtt_tiny STATIC EXCLUDE_FROM_ALL ${PQMQTT_TINY_SOURCES} ${PQMQTT_AVR_SOURCES} peer.c)
target_compile_definitions(pqmqtt_tiny PUBLIC PQMQTT_TINY=1)
target_include_directories(pqmqtt_tiny PUBLIC ${PQMQTT_INCLUDE_DIR})
target_link_libraries(pqmqtt_tiny PUBLIC pqcrypto)

add_library(pqmqtt_tiny_psa STATIC EXCLUDE_FROM_ALL ${PQMQTT_PSA_SOURCES})
target_link_libraries(pqmqtt_tiny_psa PUBLIC pqmqtt_tiny mbedcrypto)

add_cmocka_tests(pqmqtt_tiny_psa)

add_executable(avr_answers EXCLUDE_FROM_ALL answers.c)
target_link_libraries(avr_answers PRIVATE pqmqtt_tiny_psa)

add_executable(avr_power_cuts EXCLUDE_FROM_ALL
  ../../system/faults/logger.c ../../system/faults/power_cuts.c ../../support/nor.c
)
target_link_libraries(avr_power_cuts PRIVATE pqmqtt_tiny)

# So that clang-tidy knows them.
add_library(avr_node_sources OBJECT EXCLUDE_FROM_ALL
  ${core}/port/avr/node.c ${PROJECT_SOURCE_DIR}/samples/avr-node/src/main.c
)
target_include_directories(avr_node_sources PRIVATE ${core}/port/avr/include)
target_compile_definitions(avr_node_sources PRIVATE OUTBOX_SECTORS=4U)
target_link_libraries(avr_node_sources PRIVATE pqmqtt_tiny)
