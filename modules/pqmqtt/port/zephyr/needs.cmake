# SPDX-License-Identifier: Apache-2.0
#
# Names all that the board lacks in one message, before the compiler can make many of it.

set(lacks "")
if(NOT CONFIG_FLASH_HAS_DRIVER_ENABLED OR NOT CONFIG_FLASH_HAS_PAGE_LAYOUT)
  list(APPEND lacks "flash with a driver that gives its page layout")
endif()

dt_chosen(entropy PROPERTY "zephyr,entropy")
if(NOT CONFIG_ENTROPY_HAS_DRIVER OR NOT entropy)
  list(APPEND lacks "a noise source with a driver, chosen as zephyr,entropy")
endif()

foreach(name provision state outbox settings)
  unset(partition)
  dt_nodelabel(partition NODELABEL pqmqtt_${name}_partition)
  if(NOT partition AND NOT name STREQUAL settings)
    list(APPEND lacks "the partition pqmqtt_${name}_partition")
  elseif(NOT partition AND CONFIG_PQMQTT_COMMANDS)
    list(APPEND lacks "the partition pqmqtt_settings_partition, or CONFIG_PQMQTT_COMMANDS=n")
  endif()
endforeach()

if(lacks)
  list(JOIN lacks "\n  - " lacks)
  message(FATAL_ERROR "pqmqtt needs what this board lacks:\n  - ${lacks}\n"
                      "See \"What a board needs\" in docs/guide/library.md.")
endif()
