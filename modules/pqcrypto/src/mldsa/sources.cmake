# SPDX-License-Identifier: Apache-2.0

set(files attempt.c dual.c key.c keygen.c online.c pack.c params.c sample.c sign.c twiddles.c
  verify.c
)
if(arg_KERNELS MATCHES "^armv")
  list(APPEND files kernels_${arg_KERNELS}.S shared_armv6m.S ntt_${arg_KERNELS}.S)
else()
  list(APPEND files kernels.c)
endif()
list(TRANSFORM files PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(APPEND sources ${files})
