/* SPDX-License-Identifier: Apache-2.0 */

/* What ML-DSA's assembly files share. */

#include "asm.inc"

.equ Q, 8380417
.equ POLY_BYTES, 1024
.equ CHUNK_BYTES, 128

/* The twin of reduce() in kernels.c. */
.macro reduce value, spare, q
	asrs	\spare, \value, #23
	muls	\spare, \q
	subs	\value, \spare
.endm
