# SPDX-License-Identifier: Apache-2.0
#
# The application's last build step. Its files for flashing then hold the boot loader too.

include(${CMAKE_CURRENT_LIST_DIR}/command.cmake)

set(output ${ZEPHYR_BINARY_DIR}/${KERNEL_NAME})
set_target_properties(runners_yaml_props_target PROPERTIES hex_file ${output}.signed.hex)
set_property(GLOBAL APPEND PROPERTY extra_post_build_commands
  # Zephyr's own UF2 is unsigned, and has the wrong address.
  COMMAND ${CMAKE_COMMAND} -E rm -f ${output}.uf2 ${output}.signed.bin ${output}.signed.hex
  COMMAND ${PQMQTT_FIRMWARE} sign ${APPLICATION_BINARY_DIR} --keys ${CONFIG_PQMQTT_FIRMWARE_KEYS}
          --if-possible
)
