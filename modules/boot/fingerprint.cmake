# SPDX-License-Identifier: Apache-2.0
#
# Tells the current library which keys an image must be signed with.

if(NOT CONFIG_PQMQTT_FIRMWARE_FINGERPRINT MATCHES "^[0-9a-f]+$")
  message(FATAL_ERROR "Updates need the boot loader and its keys: build with --sysbuild and "
                      "SB_CONFIG_PQMQTT_UPDATE=y, as docs/guide/updating.md says.")
endif()
string(REGEX REPLACE "(..)" "0x\\1," bytes ${CONFIG_PQMQTT_FIRMWARE_FINGERPRINT})
zephyr_library_compile_definitions(
  FIRMWARE_FINGERPRINT=${bytes} FIRMWARE_MLDSA=PQC_MLDSA_${CONFIG_PQCRYPTO_MLDSA_ALSO}
)
