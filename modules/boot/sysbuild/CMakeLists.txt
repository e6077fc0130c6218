# SPDX-License-Identifier: Apache-2.0

# Sysbuild calls this once it knows its images, and before it configures them.
function(pqmqtt_pre_cmake)
  if(NOT SB_CONFIG_PQMQTT_UPDATE)
    return()
  endif()
  get_filename_component(boot ${CMAKE_CURRENT_FUNCTION_LIST_DIR} DIRECTORY)
  set(keys "${SB_CONFIG_PQMQTT_FIRMWARE_KEYS}")
  if(NOT SB_CONFIG_MCUBOOT_MODE_SWAP_USING_MOVE OR NOT SB_CONFIG_BOOT_SIGNATURE_TYPE_ECDSA_P256)
    message(FATAL_ERROR "pqmqtt's updates need MCUboot with swap using move, and ECDSA P-256.")
  endif()
  if(NOT IS_ABSOLUTE "${keys}" OR SB_CONFIG_BOOT_SIGNATURE_KEY_FILE)
    message(FATAL_ERROR "The firmware needs keys of your own, and MCUboot's sample key is public. "
                        "Run `pqmqtt firmware keygen DIR`, export PQMQTT_FIRMWARE_KEYS=/path/to/DIR, "
                        "leave SB_CONFIG_BOOT_SIGNATURE_KEY_FILE unset, and build anew with -p.")
  endif()

  include(${boot}/command.cmake)
  execute_process(COMMAND ${PQMQTT_FIRMWARE} fingerprint ${keys}
    OUTPUT_VARIABLE said ERROR_VARIABLE said
  )
  if(NOT said MATCHES "^ML-DSA-([0-9]+) ([0-9a-f]+)\n$")
    message(FATAL_ERROR "${said}")
  endif()
  file(GLOB public ${keys}/*.pub)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public})
  foreach(image mcuboot ${DEFAULT_IMAGE})
    set_config_int(${image} CONFIG_PQCRYPTO_MLDSA_ALSO ${CMAKE_MATCH_1})
    set_config_string(${image} CONFIG_PQMQTT_FIRMWARE_FINGERPRINT ${CMAKE_MATCH_2})
  endforeach()
  set_config_string(mcuboot CONFIG_BOOT_SIGNATURE_KEY_FILE ${keys}/ecdsa.pub)
  set_config_string(${DEFAULT_IMAGE} CONFIG_PQMQTT_FIRMWARE_KEYS ${keys})
  set_config_bool(${DEFAULT_IMAGE} CONFIG_PQMQTT_UPDATE y)
  # It would say "Swap type: revert" at every start on trial.
  set_config_bool(${DEFAULT_IMAGE} CONFIG_MCUBOOT_UTIL_LOG_LEVEL_WRN y)

  file(STRINGS ${boot}/mcuboot.conf settings REGEX "^CONFIG_")
  foreach(setting ${settings})
    set_property(TARGET mcuboot APPEND_STRING PROPERTY CONFIG "${setting}\n")
  endforeach()
  if(SB_CONFIG_SOC_SERIES_RP2040)
    set(mcuboot_EXTRA_DTC_OVERLAY_FILE ${boot}/rpi_pico.overlay CACHE FILEPATH "")
    set(${DEFAULT_IMAGE}_DTS_EXTRA_CPPFLAGS -DPQMQTT_MCUBOOT CACHE STRING "")
  endif()

  # A Pico leaves BOOTSEL after one file, so the application's holds both images.
  add_dependencies(${DEFAULT_IMAGE} mcuboot)
  set_target_properties(mcuboot PROPERTIES BUILD_ONLY TRUE)
endfunction()

function(pqmqtt_post_cmake)
  if(NOT SB_CONFIG_PQMQTT_UPDATE)
    return()
  endif()
  sysbuild_get(CONFIG_PQMQTT_UPDATE IMAGE ${DEFAULT_IMAGE} KCONFIG)
  if(NOT CONFIG_PQMQTT_UPDATE)
    message(FATAL_ERROR "Updates need CONFIG_PQMQTT, CONFIG_PQMQTT_COMMANDS and "
                        "CONFIG_PQMQTT_WATCHDOG: turn them on, or build without --sysbuild.")
  endif()
endfunction()
