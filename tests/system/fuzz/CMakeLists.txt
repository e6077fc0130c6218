# SPDX-License-Identifier: Apache-2.0
#
# The fuzzers and the oracle (docs/design/reliability.md). engine.py builds them with Clang, in a
# folder of their own. Any other build only declares the files, so that clang-tidy knows them.

set(core ${PROJECT_SOURCE_DIR}/modules/pqmqtt)
include(${core}/sources.cmake)
include(${core}/src/link/serial.cmake)
include_directories(${core}/src ${core}/port/posix ${core}/port/avr)
add_compile_definitions(_GNU_SOURCE)

set(targets frame tlv message2 downlink outbox state provision edit slot command line plan esp
  serial firmware)
set(helpers device.c flash.c memo.c recipe.c ../../pqmqtt/esp_rig.c)

if(NOT PQMQTT_FUZZ)
  list(TRANSFORM targets REPLACE ".+" "fuzz_\\0.c" OUTPUT_VARIABLE sources)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources} ${helpers} oracle.c)
  target_link_libraries(fuzz_sources PRIVATE pqmqtt)
  add_library(fuzz_modem_source OBJECT EXCLUDE_FROM_ALL fuzz_modem.c)
  target_link_libraries(fuzz_modem_source PRIVATE pqmqtt_tiny)
  return()
endif()

set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
set(profile -fprofile-instr-generate -fcoverage-mapping)
set(guide -fsanitize-coverage=inline-8bit-counters,pc-table)

# Only our parsers guide the search. Comparisons are traced except in loops over every byte, where
# that costs more than it finds.
function(instrument source)
  get_filename_component(name ${source} NAME)
  set(options ${profile} ${guide})
  if(name MATCHES "^(bytes|crc32)\\.c$")
    set(options "")
  elseif(NOT name MATCHES "^(ring|serial|slots|source|line|esp_[a-z]+)\\.c$")
    list(APPEND options -fsanitize-coverage=trace-cmp)
  endif()
  if(name STREQUAL "source.c")
    list(APPEND options -Dread=fuzz_read -Dpoll=fuzz_poll -U_FORTIFY_SOURCE)
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

set(parsers ${PQMQTT_SOURCES} ${PQMQTT_ESP_SOURCES} ${core}/port/posix/line.c ${core}/port/posix/source.c
  ${core}/src/measure/plan.c ${PQMQTT_SERIAL_SOURCES} ${PQMQTT_UPDATE_SOURCES})
foreach(source ${parsers})
  instrument(${source})
endforeach()

add_library(fuzz_core STATIC ${parsers} ${PQMQTT_PSA_SOURCES} ${helpers})
target_include_directories(fuzz_core PUBLIC ${PQMQTT_INCLUDE_DIR})
target_compile_options(fuzz_core PUBLIC ${sanitize})
target_link_options(fuzz_core PUBLIC ${sanitize} ${profile} -fuse-ld=lld)
target_link_libraries(fuzz_core PUBLIC pqcrypto mbedcrypto)

foreach(target ${targets})
  add_library(${target}_harness OBJECT fuzz_${target}.c)
  target_link_libraries(${target}_harness PUBLIC fuzz_core)
  target_link_options(${target}_harness PUBLIC -fsanitize=fuzzer -Wl,--wrap=pqc_mlkem_decaps)
  add_executable(fuzz_${target})
  target_link_libraries(fuzz_${target} PRIVATE ${target}_harness)
endforeach()

target_link_options(command_harness PUBLIC -Wl,--wrap=pqc_mldsa_verify)
target_link_options(firmware_harness PUBLIC -Wl,--wrap=pqc_mldsa_verify)

# The AVR port's clients go with the node's build of the core, whose types differ.
set(clients ${core}/port/avr/esp_at.c ${core}/port/avr/mqtt.c)
foreach(source ${clients})
  instrument(${source})
endforeach()
add_library(fuzz_tiny STATIC ${core}/src/bytes.c ${core}/src/crc32.c ${core}/src/provision.c
  ${core}/src/tlv.c ${clients} ../../port/avr/peer.c recipe.c)
target_compile_definitions(fuzz_tiny PUBLIC PQMQTT_TINY=1)
target_include_directories(fuzz_tiny PUBLIC ${PQMQTT_INCLUDE_DIR})
target_compile_options(fuzz_tiny PUBLIC ${sanitize})
target_link_options(fuzz_tiny PUBLIC ${sanitize} ${profile} -fuse-ld=lld -fsanitize=fuzzer)
target_link_libraries(fuzz_tiny PUBLIC pqcrypto)
add_library(modem_harness OBJECT fuzz_modem.c)
target_link_libraries(modem_harness PUBLIC fuzz_tiny)
add_executable(fuzz_modem)
target_link_libraries(fuzz_modem PRIVATE modem_harness)

add_library(oracle_harness OBJECT oracle.c)
target_link_libraries(oracle_harness PUBLIC fuzz_core)
add_executable(oracle)
target_link_libraries(oracle PRIVATE oracle_harness)

# A file planted/HARNESS-FLAW/NAME.c is linked before the library, and so replaces its NAME.c.
file(GLOB planted CONFIGURE_DEPENDS ${CMAKE_BINARY_DIR}/planted/*/*.c)
foreach(source ${planted})
  string(REGEX MATCH "planted/(([a-z0-9]+)-[^/]+)/[^/]+$" matched ${source})
  set(program ${CMAKE_MATCH_1})
  set(harness ${CMAKE_MATCH_2}_harness)
  instrument(${source})
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE
    ${core}/src/link ${core}/src/manage ${core}/src/measure ${core}/src/update
  )
  target_link_libraries(${program} PRIVATE ${harness})
endforeach()
