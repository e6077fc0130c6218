/* SPDX-License-Identifier: Apache-2.0 */

/* Every compile-time switch of the module. Each is 0 or 1, and the build may set any of them. */

#ifndef PQCRYPTO_CONFIG_H_
#define PQCRYPTO_CONFIG_H_

#ifndef PQC_WITH_MLDSA_44
#define PQC_WITH_MLDSA_44 1
#endif
#ifndef PQC_WITH_MLDSA_65
#define PQC_WITH_MLDSA_65 1
#endif
#ifndef PQC_WITH_MLDSA_87
#define PQC_WITH_MLDSA_87 1
#endif
#ifndef PQC_WITH_MLKEM_512
#define PQC_WITH_MLKEM_512 1
#endif
#ifndef PQC_WITH_MLKEM_768
#define PQC_WITH_MLKEM_768 1
#endif
#ifndef PQC_WITH_MLKEM_1024
#define PQC_WITH_MLKEM_1024 1
#endif

/* ML-DSA key generation and signing return -ENOTSUP, and their code is left out. */
#ifndef PQC_MLDSA_VERIFY_ONLY
#define PQC_MLDSA_VERIFY_ONLY 0
#endif

/* Signing from commitments made ahead. */
#ifndef PQC_MLDSA_ONLINE
#define PQC_MLDSA_ONLINE (!PQC_MLDSA_VERIFY_ONLY)
#endif

/* The ARMv6-M assembly stands in for its C twins. */
#ifndef PQC_KERNELS_ARMV6M
#define PQC_KERNELS_ARMV6M 0
#endif

/* So does the ARMv7E-M assembly, with some of ARMv6-M's. */
#ifndef PQC_KERNELS_ARMV7EM
#define PQC_KERNELS_ARMV7EM 0
#endif

/* The AVR assembly does, and its tables lie in program memory. */
#ifndef PQC_KERNELS_AVR
#define PQC_KERNELS_AVR 0
#endif

/* Hot kernels go into sections that the start-up code copies to SRAM. */
#ifndef PQC_KERNELS_IN_RAM
#define PQC_KERNELS_IN_RAM 0
#endif

/* Not a switch: how those sections' names begin. Any linker script copies .data.* to SRAM. */
/* clang-format off */
#if !defined(PQC_RAM_SECTION) && defined(__ZEPHYR__)
#define PQC_RAM_SECTION .ramfunc
#elif !defined(PQC_RAM_SECTION)
#define PQC_RAM_SECTION .data.ramfunc
#endif
/* clang-format on */

#ifdef __ASSEMBLER__

/* Opens a kernel's own section, so that the linker can drop the kernel when it is unused. */
/* clang-format off */
#if PQC_KERNELS_IN_RAM
#define PQC_HOT_SECTION(name) .section PQC_RAM_SECTION.name, "ax", %progbits
#else
#define PQC_HOT_SECTION(name) .section .text.name, "ax", %progbits
#endif
/* clang-format on */

#else

#define PQC_NOINLINE     __attribute__((noinline))

/* Unrolls the loop that follows. avr-gcc 5 does not know the pragma. */
#define PQC_PRAGMA(text) _Pragma(#text)
#if defined(__clang__) || __GNUC__ >= 8
#define PQC_UNROLL(times) PQC_PRAGMA(GCC unroll times)
#else
#define PQC_UNROLL(times)
#endif

/* Mark a hot kernel in C, and its table. The linker adds veneers between flash and SRAM. */
#if PQC_KERNELS_IN_RAM
#define PQC_QUOTE(text)     #text
#define PQC_STRING(text)    PQC_QUOTE(text)
#define PQC_HOT_TABLE(name) __attribute__((section(PQC_STRING(PQC_RAM_SECTION) "." #name)))
#define PQC_HOT(name)       PQC_NOINLINE PQC_HOT_TABLE(name)
#else
#define PQC_HOT_TABLE(name)
#define PQC_HOT(name)
#endif

#endif /* __ASSEMBLER__ */

#endif /* PQCRYPTO_CONFIG_H_ */
