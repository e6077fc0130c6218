# SPDX-License-Identifier: Apache-2.0

set(sources broker.c host.c line.c loop.c main.c options.c report.c sieve.c source.c storage.c)

add_executable(pqmqtt-publisher ${sources} no_measure.c)
target_compile_definitions(pqmqtt-publisher PRIVATE _GNU_SOURCE)
target_link_libraries(pqmqtt-publisher PRIVATE pqmqtt_psa mosquitto)
install(TARGETS pqmqtt-publisher)

# pqmqtt-measure-BACKEND takes its samples from the commands of `pqmqtt measure`.
function(measuring_publisher backend library)
  set(name pqmqtt-measure-${backend})
  add_executable(${name} EXCLUDE_FROM_ALL ${sources} measure.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE MEASURE_BACKEND="${backend}")
  target_link_libraries(${name} PRIVATE pqmqtt_measure ${library} mosquitto)
endfunction()

measuring_publisher(tuned pqcrypto)
if(TARGET pqcrypto_pqclean)
  measuring_publisher(pqclean pqcrypto_pqclean)
endif()
