# SPDX-License-Identifier: Apache-2.0
#
# Writes golden.inc: `GOLDEN(name, "bytes")` for each line of the files that an AVR can check.

set(text "")
foreach(name frames mldsa65-mlkem512)
  set(path ${CMAKE_CURRENT_LIST_DIR}/../../system/golden/${name}.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(STRINGS ${path} lines)
  foreach(line ${lines})
    string(REGEX MATCH "^([^ ]+) = ?(.*)" matched "${line}")
    set(key ${CMAKE_MATCH_1})
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${CMAKE_MATCH_2}")
    string(APPEND text "GOLDEN(${key}, \"${bytes}\")\n")
  endforeach()
endforeach()
file(GENERATE OUTPUT golden.inc CONTENT "${text}")
include_directories(${CMAKE_CURRENT_BINARY_DIR})
