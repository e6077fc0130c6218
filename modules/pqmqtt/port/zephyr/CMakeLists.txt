# SPDX-License-Identifier: Apache-2.0

include(needs.cmake)
if(CONFIG_TEST_RANDOM_GENERATOR AND NOT CONFIG_ARCH_POSIX AND NOT CONFIG_QEMU_TARGET)
  message(FATAL_ERROR "pqmqtt refuses Zephyr's test random generator on a real board: "
                      "turn off CONFIG_TEST_RANDOM_GENERATOR, and whatever selects it")
endif()

get_filename_component(core ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
include(${core}/sources.cmake)

zephyr_include_directories(include ${PQMQTT_INCLUDE_DIR})
zephyr_library_named(pqmqtt)
zephyr_library_link_libraries(mbedTLS)
zephyr_library_compile_options(-Wextra -Wno-unused-parameter -Wno-sign-compare -Wno-type-limits)
zephyr_library_sources(${PQMQTT_SOURCES} ${PQMQTT_PSA_SOURCES})
zephyr_library_sources(broker.c buffers.c client.c events.c exchange.c link/problems.c log.c network.c
  settings.c status.c storage.c supervision.c transport.c worker.c
)
zephyr_library_sources_ifdef(CONFIG_PQMQTT_SHELL
  shell/doctor.c shell/keys.c shell/running.c shell/shell.c
)

if(CONFIG_PQMQTT_UPDATE)
  include(../../../boot/fingerprint.cmake)
  zephyr_library_sources(firmware.c ${PQMQTT_UPDATE_SOURCES})
  set_target_properties(zephyr_property_target PROPERTIES
    SIGNING_SCRIPT ${core}/../boot/sign.cmake
  )
else()
  # These are empty for an application that has no VERSION file.
  math(EXPR version
    "(0${APP_VERSION_MAJOR} << 24) | (0${APP_VERSION_MINOR} << 16) | 0${APP_PATCHLEVEL}"
  )
  zephyr_library_compile_definitions(APPLICATION_VERSION=${version}U)
  zephyr_library_sources(no_firmware.c)
endif()

if(CONFIG_PQMQTT_RP2040_ENTROPY OR CONFIG_PQMQTT_SEMIHOST_ENTROPY)
  add_subdirectory(drivers/entropy)
endif()

if(NOT CONFIG_PQMQTT_HYBRID)
  zephyr_library_compile_definitions(PQMQTT_NO_HYBRID)
endif()

if(CONFIG_SOC_SERIES_RP2040)
  zephyr_library_sources(hardware_rp2040.c)
  zephyr_library_sources_ifdef(CONFIG_PQMQTT_RP2040_FAST_FLASH flash_clock_rp2040.c)
  zephyr_library_sources_ifdef(CONFIG_PQMQTT_RP2040_1_15_V voltage_rp2040.c)
else()
  zephyr_library_sources(hardware_generic.c)
endif()

if(CONFIG_PQMQTT_SIGN_DUAL)
  zephyr_library_sources(second_core_rp2040.c ${core}/port/rp2040/core1.c)
  # All that core 1 runs, apart from the hot kernels, which are there already.
  set(files mldsa/attempt.c mldsa/dual.c mldsa/key.c mldsa/pack.c mldsa/params.c mldsa/sample.c
    mldsa/sign.c sha3/sponge.c wipe_armv6m.S
  )
  get_filename_component(crypto ${core}/../pqcrypto/src ABSOLUTE)
  list(TRANSFORM files PREPEND ${crypto}/)
  zephyr_code_relocate(FILES ${files} ${core}/port/rp2040/core1.c LOCATION RAM NOKEEP)
endif()

if(CONFIG_PQMQTT_LINK_ESP_AT)
  zephyr_library_sources(link/esp_at.c link/uart.c ${PQMQTT_ESP_SOURCES})
  # This link alone can send a frame that is still being sealed.
  zephyr_library_compile_definitions(PQMQTT_PSA_IN_PARTS)
elseif(CONFIG_PQMQTT_LINK_SERIAL)
  zephyr_library_sources(link/uart.c)
  include(link/serial.cmake)
elseif(CONFIG_PQMQTT_WIFI)
  zephyr_library_sources(link/sockets.c link/wifi.c)
else()
  zephyr_library_sources(link/sockets.c link/no_wifi.c)
endif()

# Sealing is on every frame's path. ARMv6-M has no long multiply, and libgcc's stand-in is slow.
if(CONFIG_MBEDTLS_BUILTIN)
  set(library ${ZEPHYR_MBEDTLS_MODULE_DIR}/library)
  set(options -O3)
  if(CONFIG_ARMV6_M_ARMV8_M_BASELINE)
    list(APPEND options -DMBEDTLS_NO_64BIT_MULTIPLICATION)
  endif()
  # Zephyr may read the mbedtls module after this one, so wait until it has read them all.
  cmake_language(EVAL CODE "
    cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]] CALL
      set_source_files_properties [[${library}/chacha20.c]] [[${library}/poly1305.c]]
      DIRECTORY [[${ZEPHYR_MBEDTLS_CMAKE_DIR}]] PROPERTIES COMPILE_OPTIONS [[${options}]])"
  )
endif()
