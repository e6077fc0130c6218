/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The Keccak-f[1600] kernels. How a state holds its lanes is the kernel set's own affair: lanes
 * enter and leave only through these functions, each as two words, the low half first.
 */

#ifndef PQCRYPTO_SHA3_KECCAK_H_
#define PQCRYPTO_SHA3_KECCAK_H_

#include <stddef.h>
#include <stdint.h>

#include "secret.h"

#define PQC_KECCAK_WORDS 50

/*
 * The one exception: this state is its 200 bytes in order, and the sponge may reach them directly.
 * That spares an 8-bit core the shifts of words.
 */
#define PQC_KECCAK_IS_BYTES PQC_KERNELS_AVR

/* The stack in which a kernel may leave the state: its 62 or 496 bytes, and a small frame. */
#if PQC_KERNELS_AVR
#define PQC_KECCAK_STACK_BYTES 80
#else
#define PQC_KECCAK_STACK_BYTES (528 + PQC_STACK_SLACK)
#endif

/* A word that may lie in a caller's byte buffer. */
typedef uint32_t __attribute__((may_alias)) pqc_word;

#if !defined(__clang__) && __GNUC__ < 6
/* avr-gcc 5 takes the attribute for a change of type. */
#pragma GCC diagnostic ignored "-Wincompatible-pointer-types"
#endif

/** Whether the kernels can take these bytes as words. */
static inline bool pqc_is_words(const uint8_t *bytes)
{
	return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ &&
	       (uintptr_t)bytes % _Alignof(uint32_t) == 0;
}

/** Sets every lane to zero. */
void pqc_keccak_clear(uint32_t state[PQC_KECCAK_WORDS]);

/** FIPS 202, Algorithm 7, with 24 rounds. */
void pqc_keccak_permute(uint32_t state[PQC_KECCAK_WORDS]);

/** Adds to @p count lanes from lane @p first. 0 < count <= 25 - first. */
void pqc_keccak_add(uint32_t state[PQC_KECCAK_WORDS], size_t first, const pqc_word *words,
		    size_t count);

/** Copies out @p count lanes from lane @p first. 0 < count <= 25 - first. */
void pqc_keccak_read(const uint32_t state[PQC_KECCAK_WORDS], size_t first, pqc_word *words,
		     size_t count);

#endif /* PQCRYPTO_SHA3_KECCAK_H_ */
