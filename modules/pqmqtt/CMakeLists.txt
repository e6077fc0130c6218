# SPDX-License-Identifier: Apache-2.0
#
# For a host: the portable core `pqmqtt`, and `pqmqtt_psa`, its cryptography on mbedTLS.

include(sources.cmake)

add_library(pqmqtt STATIC ${PQMQTT_SOURCES})
target_include_directories(pqmqtt PUBLIC ${PQMQTT_INCLUDE_DIR})
target_link_libraries(pqmqtt PUBLIC pqcrypto)

add_library(pqmqtt_psa STATIC ${PQMQTT_PSA_SOURCES})
target_link_libraries(pqmqtt_psa PUBLIC pqmqtt mbedcrypto)

add_library(pqmqtt_update STATIC EXCLUDE_FROM_ALL ${PQMQTT_UPDATE_SOURCES})
target_link_libraries(pqmqtt_update PUBLIC pqmqtt_psa)

# All three, as `pqmqtt measure` drives them. A program links it with one backend.
add_library(pqmqtt_measure OBJECT EXCLUDE_FROM_ALL
  ${PQMQTT_SOURCES} ${PQMQTT_PSA_SOURCES} ${PQMQTT_UPDATE_SOURCES} ${PQMQTT_MEASURE_SOURCES}
)
target_compile_definitions(pqmqtt_measure PUBLIC PQMQTT_MEASURE)
target_include_directories(pqmqtt_measure PUBLIC
  ${PQMQTT_INCLUDE_DIR} $<TARGET_PROPERTY:pqcrypto,INTERFACE_INCLUDE_DIRECTORIES>
)
target_link_libraries(pqmqtt_measure PUBLIC mbedcrypto)

add_subdirectory(port/posix)
