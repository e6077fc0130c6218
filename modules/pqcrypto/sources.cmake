# SPDX-License-Identifier: Apache-2.0
#
# pqcrypto_sources(<prefix> BACKEND tuned|pqclean KERNELS portable|armv6m|armv7em|avr
#                  [PQCLEAN_DIR <dir>])
#
# Sets, in the caller's scope:
#   <prefix>_SOURCES             C and assembly files, as absolute paths
#   <prefix>_INCLUDE_DIRS        private include folders
#   <prefix>_DEFINITIONS         private definitions; src/config.h lists those that a build may add
#   <prefix>_PUBLIC_INCLUDE_DIRS and <prefix>_PUBLIC_DEFINITIONS, for the module and its users

function(pqcrypto_sources prefix)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BACKEND;KERNELS;PQCLEAN_DIR" "")
  set(src ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/src)
  set(sources ${src}/common.c ${src}/sha3/sponge.c ${src}/mlkem/check.c)
  set(includes ${src})
  set(public_includes ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
  set(definitions "")
  set(public_definitions "")

  if(arg_KERNELS MATCHES "^(armv6m|armv7em)$")
    string(TOUPPER PQC_KERNELS_${arg_KERNELS}=1 definitions)
    list(APPEND sources ${src}/sha3/keccak_permute_${arg_KERNELS}.S)
    list(APPEND sources ${src}/sha3/keccak_lanes_${arg_KERNELS}.S ${src}/wipe_armv6m.S)
  elseif(arg_KERNELS STREQUAL "avr")
    list(APPEND definitions PQC_KERNELS_AVR=1)
    list(APPEND sources ${src}/sha3/keccak_permute_avr.S ${src}/sha3/keccak_lanes_avr.S)
    list(APPEND sources ${src}/wipe.c)
  elseif(arg_KERNELS STREQUAL "portable")
    list(APPEND sources ${src}/sha3/keccak.c ${src}/wipe.c)
  else()
    message(FATAL_ERROR "pqcrypto has no kernels '${arg_KERNELS}': "
                        "choose portable, armv6m, armv7em or avr")
  endif()

  if(CMAKE_C_COMPILER MATCHES "avr-gcc[^/]*$")
    list(APPEND public_includes ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compat/avr)
  endif()

  # These files append to the lists above.
  if(arg_BACKEND STREQUAL "tuned")
    include(${src}/mlkem/sources.cmake)
    include(${src}/mldsa/sources.cmake OPTIONAL)
  elseif(arg_BACKEND STREQUAL "pqclean")
    include(${src}/pqclean/sources.cmake)
  else()
    message(FATAL_ERROR "pqcrypto has no backend '${arg_BACKEND}': choose tuned or pqclean")
  endif()

  set(${prefix}_SOURCES ${sources} PARENT_SCOPE)
  set(${prefix}_INCLUDE_DIRS ${includes} PARENT_SCOPE)
  set(${prefix}_DEFINITIONS ${definitions} PARENT_SCOPE)
  set(${prefix}_PUBLIC_INCLUDE_DIRS ${public_includes} PARENT_SCOPE)
  set(${prefix}_PUBLIC_DEFINITIONS ${public_definitions} PARENT_SCOPE)
endfunction()
