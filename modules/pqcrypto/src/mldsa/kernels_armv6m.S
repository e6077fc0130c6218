/* SPDX-License-Identifier: Apache-2.0 */

/* ML-DSA's products and rounding for ARMv6-M. kernels.h has their bounds, kernels.c their twins. */

#include "mldsa/thumb.inc"

/*
 * 21 cycles a coefficient.
 *
 *   r0-r2   sum, a, b           r6, r7   the top of the product, then the quotient
 *   r3      q                   r12      where sum ends
 *   r4, r5  the factors         lr       where its last whole four end
 */
.macro multiply_add_one
	ldm	r1!, {r4}
	ldm	r2!, {r5}
	asrs	r6, r4, #7
	asrs	r7, r5, #7
	muls	r6, r7
	asrs	r7, r6, #19
	asrs	r6, #9
	adds	r6, r7
	muls	r6, r3
	muls	r4, r5
	subs	r4, r6
	ldr	r5, [r0]
	adds	r4, r5
	reduce	r4, r6, r3
	stm	r0!, {r4}
.endm

HOT_FUNCTION(pqc_mldsa_multiply_add)
	push	{r4-r7, lr}
	lsls	r4, r3, #2
	adds	r4, r0
	mov	r12, r4
	lsrs	r3, #2
	lsls	r3, #4
	adds	r3, r0
	mov	lr, r3
	ldr	r3, =Q
	b	2f
1:
.rept 4
	multiply_add_one
.endr
2:	cmp	r0, lr
	bne	1b
	b	4f
3:	multiply_add_one
4:	cmp	r0, r12
	bne	3b
	pop	{r4-r7, pc}
END(pqc_mldsa_multiply_add)

/*
 * 14 cycles a product. Each row has two sums: its products' low words, and their tops.
 *
 *   r0      the matrix          r5       the coefficient's place, from the end of its row
 *   r1, r2  v, and its top      r6-lr    the sums, two registers a row
 *   r3, r4  an entry, its top   stack    the four rows' ends
 */
.macro add_product how, low, top
	ldm	r0!, {r3}
	asrs	r4, r3, #6
	muls	r4, r2
	asrs	r4, #2
	muls	r3, r1
	\how	\top, r4
	\how	\low, r3
.endm

.macro add_column how, column
	ldr	r1, [sp, #4 * \column]
	ldr	r1, [r1, r5]
	movs	r2, #64
	adds	r2, r1
	asrs	r2, #7
	add_product \how, r6, r7
	add_product \how, r8, r9
	add_product \how, r10, r11
	add_product \how, r12, lr
.endm

/* From the sums in r6 and r7, with q in r1. */
.macro store_row row
	asrs	r2, r7, #10
	adds	r7, r2
	asrs	r2, #10
	adds	r7, r2
	asrs	r7, #8
	muls	r7, r1
	subs	r6, r7
	reduce	r6, r7, r1
	ldr	r2, [sp, #4 * \row]
	str	r6, [r2, r5]
.endm

.macro store_high_row row, low, top
	mov	r6, \low
	mov	r7, \top
	store_row \row
.endm

HOT_FUNCTION(pqc_mldsa_multiply_square)
	SAVE_ALL
	ldr	r5, =-POLY_BYTES
	subs	r2, r0, r5
	subs	r3, r2, r5
	subs	r4, r3, r5
	subs	r6, r4, r5
	push	{r2-r4, r6}
	movs	r0, r1
1:	add_column mov, 0
.irp column, 1, 2, 3
	add_column add, \column
.endr
	ldr	r1, =Q
	store_row 0
	store_high_row 1, r8, r9
	store_high_row 2, r10, r11
	store_high_row 3, r12, lr
	adds	r5, #4
	beq	2f
	b	1b
2:	add	sp, #16
	RESTORE_ALL_AND_RETURN
END(pqc_mldsa_multiply_square)

/*
 * The result is w1 * r5 - (raised << r6) + r8.
 *
 *   r0      w                   r5       1 + (2 * gamma2 << w1_bits)
 *   r1      raised              r6       w1_bits
 *   r2      a spare, then w1    r7       127
 *   r3      q                   r8       gamma2 << w1_bits
 *   r4      gamma2_inverse      r12, lr  gamma2, and where w ends
 */
HOT_FUNCTION(pqc_mldsa_decompose)
	push	{r4-r7, lr}
	mov	r4, r8
	push	{r4}
	ldm	r1!, {r2, r4, r6}
	mov	r12, r2
	lsls	r2, r6
	mov	r8, r2
	lsls	r5, r2, #1
	adds	r5, #1
	movs	r7, #127
	ldr	r3, =POLY_BYTES
	adds	r3, r0
	mov	lr, r3
	ldr	r3, =Q
1:
.rept 4
	ldr	r1, [r0]
	sxtb	r2, r1
	muls	r2, r3
	subs	r1, r2
	asrs	r1, #8
	add	r1, r12
	asrs	r2, r1, #31
	ands	r2, r3
	adds	r1, r2
	adds	r2, r1, r7
	asrs	r2, #7
	muls	r2, r4
	asrs	r2, #24
	muls	r2, r5
	lsls	r1, r6
	subs	r2, r1
	add	r2, r8
	stm	r0!, {r2}
.endr
	cmp	r0, lr
	bne	1b
	pop	{r4}
	mov	r8, r4
	pop	{r4-r7, pc}
END(pqc_mldsa_decompose)

/*
 * A result is in range where result - lowest, as an unsigned number, is under the range's size.
 * The carry of that comparison is shifted into r0.
 *
 *   r0      the bits so far     r5, r6   working values
 *   r1      sums                r7       a
 *   r2-r4   rotation, mask,     r8       where the sums end
 *           bias                r12, lr  -lowest, and the range's size
 */
HOT_FUNCTION(pqc_mldsa_add_lane)
	push	{r4-r7, lr}
	mov	r4, r8
	push	{r4}
	movs	r7, r0
	ldm	r2, {r2-r6}
	subs	r6, r5
	adds	r6, #1
	mov	lr, r6
	negs	r5, r5
	mov	r12, r5
	movs	r0, #CHUNK_BYTES
	adds	r0, r1
	mov	r8, r0
1:
.rept 8
	ldm	r1!, {r5}
	rors	r5, r2
	ands	r5, r3
	subs	r5, r4
	ldr	r6, [r7]
	adds	r5, r6
	stm	r7!, {r5}
	add	r5, r12
	cmp	r5, lr
	adcs	r0, r0
.endr
	cmp	r1, r8
	bne	1b
	pop	{r4}
	mov	r8, r4
	pop	{r4-r7, pc}
END(pqc_mldsa_add_lane)
