# SPDX-License-Identifier: Apache-2.0
#
# The library `pqmqtt_node`: the core, pqcrypto and this port, for a build that has
# atmega1284p.cmake as its toolchain file. A program that links it is held to an ATmega4808's sizes.

set(PQMQTT_OUTBOX_SECTORS 4 CACHE STRING "The outbox, in sectors of 512 bytes: at least 3")

include(../../sources.cmake)
include(../../../pqcrypto/sources.cmake)
pqcrypto_sources(PQC BACKEND tuned KERNELS avr)

# Found by trial with avr-gcc 5.4, which spills registers in large functions. pqcrypto wipes the
# stack to fixed depths, so it has only the flags that tools/emulators/avr/leaks.py checks.
set(small -flto -mcall-prologues -mstrict-X -fno-move-loop-invariants -fno-tree-dominator-opts
  -fno-inline-small-functions --param=large-function-insns=150 --param=large-function-growth=10
)

add_library(pqmqtt_node_kem STATIC ${PQC_SOURCES})
target_include_directories(pqmqtt_node_kem
  PUBLIC ${PQC_PUBLIC_INCLUDE_DIRS} PRIVATE ${PQC_INCLUDE_DIRS}
)
target_compile_definitions(pqmqtt_node_kem
  PRIVATE ${PQC_DEFINITIONS} PQC_WITH_MLKEM_768=0 PQC_WITH_MLKEM_1024=0
)
target_compile_options(pqmqtt_node_kem PRIVATE -mcall-prologues -mstrict-X)

add_library(pqmqtt_node OBJECT ${PQMQTT_TINY_SOURCES} ${PQMQTT_AVR_SOURCES} atmega1284p.c node.c)
target_include_directories(pqmqtt_node PUBLIC include ${PQMQTT_INCLUDE_DIR} PRIVATE ../../src)
target_compile_definitions(pqmqtt_node
  PUBLIC PQMQTT_TINY=1 PRIVATE OUTBOX_SECTORS=${PQMQTT_OUTBOX_SECTORS}U
)
target_compile_options(pqmqtt_node PUBLIC ${small})
target_link_libraries(pqmqtt_node PUBLIC pqmqtt_node_kem)
target_link_options(pqmqtt_node PUBLIC ${small}
  -Wl,--section-start=.boot=0x1FC00
  -Wl,--defsym=__stack=0x18FF
  -Wl,--defsym=outbox_sectors=${PQMQTT_OUTBOX_SECTORS}
  ${CMAKE_CURRENT_SOURCE_DIR}/limits.ld
)
