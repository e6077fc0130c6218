# SPDX-License-Identifier: Apache-2.0
#
# Adds to Zephyr's library of entropy drivers, which it finds by this folder's name.

get_filename_component(port ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
zephyr_library_amend(${port})
zephyr_library_sources_ifdef(CONFIG_PQMQTT_RP2040_ENTROPY ${port}/entropy_rp2040.c)
zephyr_library_sources_ifdef(CONFIG_PQMQTT_SEMIHOST_ENTROPY ${port}/entropy_semihost.c)
zephyr_library_compile_options(-Wextra -Wno-unused-parameter -Wno-sign-compare -Wno-type-limits)
