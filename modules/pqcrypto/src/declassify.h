/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file Marks values that derive from a secret and yet may be known.
 *
 * `what` names a row of docs/design/cryptography.md, which gives the reason; a test holds the two
 * lists equal. With PQCRYPTO_TAINT each mark is an SVC for the interpreter in
 * tools/emulators/cycles, and a MOV that names its registers and is not executed. Other builds keep
 * the statement and its operands, so that the compiler shapes the checked code as it shapes the
 * shipped code.
 */

#ifndef PQCRYPTO_DECLASSIFY_H_
#define PQCRYPTO_DECLASSIFY_H_

#include <stddef.h>

#ifdef PQCRYPTO_TAINT
#define PQC_MARK(text) ".syntax unified\n\t" text
#else
#define PQC_MARK(text) ""
#endif

/** The @p len bytes at @p data are public from here on. */
#define PQC_DECLASSIFY(what, data, len)                                                            \
	__asm__ volatile(PQC_MARK("svc 1\n\tmov %0, %1")                                           \
			 :                                                                         \
			 : "r"(data), "r"((size_t)(len))                                           \
			 : "memory")

/** The integer @p variable, of at most 32 bits, is public from here on. */
#define PQC_DECLASSIFY_VALUE(what, variable)                                                       \
	__asm__ volatile(PQC_MARK("svc 2\n\tmov %0, %0") : "+r"(variable))

#endif /* PQCRYPTO_DECLASSIFY_H_ */
