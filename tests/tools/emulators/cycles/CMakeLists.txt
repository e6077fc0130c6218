# SPDX-License-Identifier: Apache-2.0

set(cycles ${PROJECT_SOURCE_DIR}/tools/emulators/cycles)
file(GLOB core CONFIGURE_DEPENDS ${cycles}/core/*.c)
add_library(armv6m STATIC ${core})
target_include_directories(armv6m PUBLIC ${cycles}/core)
add_cmocka_tests(armv6m)

# Python builds these for other processors. They are listed so that clang-tidy finds them.
add_library(cycles_guests OBJECT EXCLUDE_FROM_ALL
  planted.c ${cycles}/dual.c ${cycles}/qemu_guest.c ${cycles}/sizes.c
)
set_source_files_properties(${cycles}/dual.c ${cycles}/qemu_guest.c PROPERTIES
  COMPILE_OPTIONS "--target=thumbv7em-none-eabi;-ffreestanding;-fno-sanitize=all"
)
target_include_directories(cycles_guests PRIVATE ${PROJECT_SOURCE_DIR}/modules/pqcrypto/src)
target_link_libraries(cycles_guests PRIVATE pqcrypto)
