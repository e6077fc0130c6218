# SPDX-License-Identifier: Apache-2.0
#
# The libraries `pqcrypto` (tuned) and, when PQCLEAN_DIR is set, `pqcrypto_pqclean`, for a host or
# with a toolchain file. Zephyr enters through zephyr.cmake instead.

cmake_minimum_required(VERSION 3.20)
project(pqcrypto C)

set(PQCRYPTO_KERNELS portable CACHE STRING "tuned's kernels: portable, armv6m, armv7em or avr")
set(PQCRYPTO_DEFINITIONS "" CACHE STRING "Switches of src/config.h, such as PQC_WITH_MLKEM_512=0")

include(sources.cmake)

if(NOT PQCRYPTO_KERNELS STREQUAL "portable")
  enable_language(ASM)
endif()

function(pqcrypto_library name backend kernels)
  pqcrypto_sources(lib BACKEND ${backend} KERNELS ${kernels} PQCLEAN_DIR "${PQCLEAN_DIR}")
  add_library(${name} STATIC ${lib_SOURCES})
  target_include_directories(${name} PUBLIC ${lib_PUBLIC_INCLUDE_DIRS} PRIVATE ${lib_INCLUDE_DIRS})
  target_compile_definitions(${name}
    PUBLIC ${lib_PUBLIC_DEFINITIONS}
    PRIVATE ${lib_DEFINITIONS} ${PQCRYPTO_DEFINITIONS}
  )
  if("PQC_KERNELS_IN_RAM=1" IN_LIST PQCRYPTO_DEFINITIONS)
    # GNU as warns of code in .data.*, which is meant here.
    target_compile_options(${name} PRIVATE -Wa,--no-warn)
  endif()
endfunction()

pqcrypto_library(pqcrypto tuned ${PQCRYPTO_KERNELS})
if(PQCLEAN_DIR)
  pqcrypto_library(pqcrypto_pqclean pqclean portable)
  target_compile_options(pqcrypto_pqclean PRIVATE -O3)
endif()
