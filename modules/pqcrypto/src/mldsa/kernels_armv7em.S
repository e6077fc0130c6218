/* SPDX-License-Identifier: Apache-2.0 */

/* ML-DSA's products and rounding for ARMv7E-M. kernels.h has their bounds, kernels.c their twins. */

#include "mldsa/thumb.inc"

/* 2^47 / q, rounded down by 0.07. */
.equ RECIPROCAL, 16793614

/*
 * low = the 64-bit value modulo q, with RECIPROCAL in r12 and q in lr. In: at most 2^46 - 2^15 in
 * size, so that its top fits a word. The quotient is then rounded down, give or take 0.04.
 */
.macro reduce_long low, high
	lsl	\high, \high, #17
	orr	\high, \high, \low, lsr #15
	smmul	\high, \high, r12
	mls	\low, \high, lr, \low
.endm

/* r0-r3 the arguments; r4, r5 the sum; r6, r7 the factors. */
HOT_FUNCTION(pqc_mldsa_multiply_add)
	push	{r4-r7, lr}
	cbz	r3, 2f
	ldr	r12, =RECIPROCAL
	ldr	lr, =Q
1:	ldr	r4, [r0]
	ldr	r6, [r1], #4
	ldr	r7, [r2], #4
	asrs	r5, r4, #31
	smlal	r4, r5, r6, r7
	reduce_long r4, r5
	str	r4, [r0], #4
	subs	r3, #1
	bne	1b
2:	pop	{r4-r7, pc}
END(pqc_mldsa_multiply_add)

/*
 *   r0  v        r2  where its first row ends    r4-r11   the four rows' sums
 *   r1  matrix   r3  a coefficient of v          r12, lr  two entries, and then the constants
 */
.macro add_column how, column
	ldr	r3, [r0, #\column * POLY_BYTES]
	ldm	r1!, {r12, lr}
	\how	r4, r5, r12, r3
	\how	r6, r7, lr, r3
	ldm	r1!, {r12, lr}
	\how	r8, r9, r12, r3
	\how	r10, r11, lr, r3
.endm

HOT_FUNCTION(pqc_mldsa_multiply_square)
	push	{r4-r11, lr}
	add	r2, r0, #POLY_BYTES
1:	add_column smull, 0
.irp column, 1, 2, 3
	add_column smlal, \column
.endr
	ldr	r12, =RECIPROCAL
	ldr	lr, =Q
	reduce_long r4, r5
	reduce_long r6, r7
	reduce_long r8, r9
	reduce_long r10, r11
	str	r6, [r0, #POLY_BYTES]
	str	r8, [r0, #2 * POLY_BYTES]
	str	r10, [r0, #3 * POLY_BYTES]
	str	r4, [r0], #4
	cmp	r0, r2
	bne	1b
	pop	{r4-r11, pc}
END(pqc_mldsa_multiply_square)

/*
 * The result is w1 * r5 - raised * r6 + r7. The inverse in r3 is 2^41 / (2 * gamma2), rounded down
 * by about 0.01 for either gamma2, so that only an exact multiple lands in the interval below.
 *
 *   r0      w                   r5       1 + (2 * gamma2 << w1_bits)
 *   r1      where it ends       r6, r7   2^w1_bits, and gamma2 times that
 *   r2      gamma2              r8-r11   raised, and then the result
 *   r3      the inverse         r12, lr  temporary, and q
 */
HOT_FUNCTION(pqc_mldsa_decompose)
	push	{r5-r11, lr}
	ldm	r1, {r2, r3, r5}
	lsrs	r6, r2, #8
	mvn	r3, #0
	udiv	r3, r3, r6	/* Its time varies with its operands, which are constants of the set. */
	movs	r6, #1
	lsls	r6, r5
	mul	r7, r2, r6
	lsls	r5, r7, #1
	adds	r5, #1
	add	r1, r0, #POLY_BYTES
	ldr	lr, =Q
1:	ldm	r0, {r8-r11}
.irp w, r8, r9, r10, r11
	sxtb	r12, \w
	mls	\w, r12, lr, \w
	add	\w, r2, \w, asr #8
	and	r12, lr, \w, asr #31
	add	\w, r12
	smmul	r12, \w, r3
	asr	r12, r12, #9
	mla	r12, r12, r5, r7
	mls	\w, \w, r6, r12
.endr
	stm	r0!, {r8-r11}
	cmp	r0, r1
	bne	1b
	pop	{r5-r11, pc}
END(pqc_mldsa_decompose)

/*
 * A result is in range where result - lowest, as an unsigned number, is under the range's size.
 * The carry of that comparison is shifted into r12.
 *
 *   r0, r1  a, sums                 r5, r6   lowest, and the range's size
 *   r2-r4   rotation, mask, bias    r7-r10   two sums, and two of a
 *   r12     the bits so far         lr       where the sums end
 */
.macro add_lane a, sum
	rors	\sum, r2
	and	\sum, r3
	sub	\a, r4
	add	\a, \sum
	sub	\sum, \a, r5
	cmp	\sum, r6
	adc	r12, r12, r12
.endm

HOT_FUNCTION(pqc_mldsa_add_lane)
	push	{r4-r10, lr}
	ldm	r2, {r2-r6}
	subs	r6, r5
	adds	r6, #1
	add	lr, r1, #CHUNK_BYTES
1:
.rept 4
	ldm	r1!, {r7, r8}
	ldrd	r9, r10, [r0]
	add_lane r9, r7
	add_lane r10, r8
	stm	r0!, {r9, r10}
.endr
	cmp	r1, lr
	bne	1b
	mov	r0, r12
	pop	{r4-r10, pc}
END(pqc_mldsa_add_lane)
