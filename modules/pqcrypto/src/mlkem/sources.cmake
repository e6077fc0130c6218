# SPDX-License-Identifier: Apache-2.0

set(files mlkem.c pke.c stream.c zetas.c)
if(arg_KERNELS STREQUAL "armv6m")
  list(APPEND files multiply_armv6m.S ntt_armv6m.S pack_armv6m.S sample_armv6m.S)
elseif(arg_KERNELS STREQUAL "armv7em")
  list(APPEND files arithmetic_armv7em.S pack_armv6m.S sample_armv6m.S)
elseif(arg_KERNELS STREQUAL "avr")
  list(APPEND files multiply_avr.S ntt_avr.S pack_avr.S sample_avr.S)
else()
  list(APPEND files arithmetic.c coding.c)
endif()
list(TRANSFORM files PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(APPEND sources ${files})
