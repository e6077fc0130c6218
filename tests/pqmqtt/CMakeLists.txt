# SPDX-License-Identifier: Apache-2.0

include_directories(${PROJECT_SOURCE_DIR}/modules/pqmqtt/src)
add_cmocka_tests(pqmqtt_psa)

include(${PROJECT_SOURCE_DIR}/modules/pqmqtt/sources.cmake)
target_sources(pqmqtt_test_esp_client PRIVATE esp_rig.c ${PQMQTT_ESP_SOURCES})
