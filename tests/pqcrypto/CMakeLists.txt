# SPDX-License-Identifier: Apache-2.0

add_cmocka_tests(pqcrypto pthread)

# Python builds these. They are listed so that clang-tidy finds them.
set(avr ${PROJECT_SOURCE_DIR}/tools/emulators/avr)
add_library(avr_tools OBJECT EXCLUDE_FROM_ALL ${avr}/buffered.c ${avr}/fixed_matrix.c)
target_include_directories(avr_tools PRIVATE ${PROJECT_SOURCE_DIR}/modules/pqcrypto/src)
target_link_libraries(avr_tools PRIVATE pqcrypto)
find_path(SIMAVR_INCLUDE_DIR sim_avr.h PATH_SUFFIXES simavr)
if(SIMAVR_INCLUDE_DIR)
  target_sources(avr_tools PRIVATE ${avr}/core.c)
  target_include_directories(avr_tools SYSTEM PRIVATE ${SIMAVR_INCLUDE_DIR})
endif()
