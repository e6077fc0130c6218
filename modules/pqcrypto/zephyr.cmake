# SPDX-License-Identifier: Apache-2.0
#
# The Zephyr library `pqcrypto`, as Kconfig describes it. Including this file leaves the includer's
# own current library as it was.

include(${CMAKE_CURRENT_LIST_DIR}/sources.cmake)

function(pqcrypto_zephyr_library)
  set(backend tuned)
  set(kernels portable)
  set(optimization -O2)
  if(CONFIG_PQCRYPTO_BACKEND_PQCLEAN)
    set(backend pqclean)
    set(optimization -O3)
  elseif(CONFIG_PQCRYPTO_KERNELS_ARMV6M)
    set(kernels armv6m)
  elseif(CONFIG_PQCRYPTO_KERNELS_ARMV7EM)
    set(kernels armv7em)
  endif()

  # PQClean is not a Zephyr module, so it is found where west.yml puts it.
  if(NOT PQCLEAN_DIR)
    get_filename_component(PQCLEAN_DIR ${ZEPHYR_BASE}/../modules/crypto/pqclean ABSOLUTE)
  endif()
  pqcrypto_sources(lib BACKEND ${backend} KERNELS ${kernels} PQCLEAN_DIR ${PQCLEAN_DIR})

  set(CONFIG_PQCRYPTO_MLDSA_${CONFIG_PQCRYPTO_MLDSA_ALSO} y)
  foreach(set MLDSA_44 MLDSA_65 MLDSA_87 MLKEM_512 MLKEM_768 MLKEM_1024)
    list(APPEND lib_DEFINITIONS PQC_WITH_${set}=$<BOOL:${CONFIG_PQCRYPTO_${set}}>)
  endforeach()
  foreach(switch MLDSA_VERIFY_ONLY MLDSA_ONLINE KERNELS_IN_RAM)
    list(APPEND lib_DEFINITIONS PQC_${switch}=$<BOOL:${CONFIG_PQCRYPTO_${switch}}>)
  endforeach()

  zephyr_library_named(pqcrypto)
  zephyr_library_sources(${lib_SOURCES})
  zephyr_library_include_directories(${lib_INCLUDE_DIRS})
  zephyr_library_compile_definitions(${lib_DEFINITIONS})
  zephyr_include_directories(${lib_PUBLIC_INCLUDE_DIRS})
  zephyr_compile_definitions(${lib_PUBLIC_DEFINITIONS})

  # A source's options come last, so they override the application's level. The depths of the stack
  # wipes hold for optimised code only, so this applies to debug builds too.
  set_source_files_properties(${lib_SOURCES} PROPERTIES COMPILE_OPTIONS ${optimization})
endfunction()

if(CONFIG_PQCRYPTO)
  pqcrypto_zephyr_library()
endif()
