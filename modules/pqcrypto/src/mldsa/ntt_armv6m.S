/* SPDX-License-Identifier: Apache-2.0 */

/*
 * ML-DSA's transforms for ARMv6-M. kernels.h states their bounds, and kernels.c has their twins.
 *
 * The two shortest layers share a pass, which holds four neighbours in r0-r3. Each longer layer is
 * a pass of its own, since its addresses would cost more than merging saves.
 *
 *           in a longer layer                        in the two shortest
 *   r0, r1  the lower and the upper address          coefficients
 *   r2-r4   working values                           coefficients, and a working value
 *   r5      the twiddle's ratio                      a working value
 *   r6      its root                                 the next twiddle's address
 *   r8      the next twiddle's address               the coefficients' address
 *   r9      the layer's length in bytes              2^22
 *   r10     where r0 leaves the loop                 the first coefficient, set aside
 *   r7      q
 *   r12, lr the polynomial's start and end
 */

#include "mldsa/thumb.inc"

.equ TWIDDLE_BYTES, 8

/* value = multiply_root(value). */
.macro multiply_root value, spare, ratio=r5, root=r6, dropped=8
	asrs	\spare, \value, #\dropped
	muls	\spare, \ratio
	asrs	\spare, #16 - \dropped
	muls	\spare, r7
	muls	\value, \root
	subs	\value, \spare
.endm

/* root = multiply_root(value), which needs no spare register. Spoils value. */
.macro multiply_into root, value, ratio
	muls	\root, \value
	asrs	\value, #8
	muls	\value, \ratio
	asrs	\value, #8
	muls	\value, r7
	subs	\root, \value
.endm

.macro multiply_any value, spare, twiddle:vararg
	reduce	\value, \spare, r7
	multiply_root \value, \spare, \twiddle
	reduce	\value, \spare, r7
.endm

.macro reduce_centred value
	asrs	r2, \value, #10
	adds	r2, \value
	add	r2, r9
	asrs	r2, #23
	muls	r2, r7
	subs	\value, r2
.endm

.macro enter
	push	{r4-r7, lr}
	mov	r4, r8
	mov	r5, r9
	mov	r6, r10
	push	{r4-r6}
	mov	r12, r0
	ldr	r7, =Q
	ldr	r1, =POLY_BYTES
	adds	r1, r0
	mov	lr, r1
.endm

.macro leave
	pop	{r4-r6}
	mov	r8, r4
	mov	r9, r5
	mov	r10, r6
	pop	{r4-r7, pc}
.endm

/* Cooley and Tukey's butterfly, around a multiplication of r2. */
.macro forward multiplication:vararg
	ldr	r2, [r1]
	\multiplication
	ldr	r3, [r0]
	subs	r4, r3, r2
	adds	r3, r2
	stm	r0!, {r3}
	stm	r1!, {r4}
.endm

.macro last_forward lower, upper
	reduce	\upper, r2, r7
	ldm	r6!, {r2, r3}
	multiply_into r3, \upper, r2
	subs	\upper, \lower, r3
	adds	\lower, r3
	reduce_centred \lower
	reduce_centred \upper
.endm

HOT_FUNCTION(pqc_mldsa_ntt)
	enter
	ldr	r1, =POLY_BYTES / 2
	adds	r1, r0
	ldr	r3, =pqc_mldsa_twiddles
	ldm	r3!, {r5, r6}
	mov	r8, r3
0:
.rept 4
	forward	multiply_root r2, r3, dropped=4
.endr
	cmp	r1, lr
	bne	0b

	ldr	r1, =POLY_BYTES / 4
1:	mov	r9, r1
	mov	r1, r12
2:	mov	r3, r8
	ldm	r3!, {r5, r6}
	mov	r8, r3
	movs	r0, r1
	add	r1, r9
	mov	r10, r1
3:
.rept 4
	forward	multiply_any r2, r3
.endr
	cmp	r0, r10
	bne	3b
	cmp	r1, lr
	bne	2b
	mov	r1, r9
	lsrs	r1, #1
	cmp	r1, #8
	bne	1b

	mov	r6, r8
	lsls	r1, #19
	mov	r9, r1
	mov	r2, r12
4:	mov	r8, r2
	ldm	r2, {r0-r3}
	mov	r10, r0
	ldm	r6!, {r4, r5}
	multiply_any r2, r0, r4, r5
	multiply_any r3, r0, r4, r5
	mov	r0, r10
	subs	r4, r0, r2
	adds	r0, r2
	subs	r5, r1, r3
	adds	r1, r3
	last_forward r0, r1
	last_forward r4, r5
	mov	r2, r8
	stm	r2!, {r0, r1, r4, r5}
	cmp	r2, lr
	bne	4b
	leave
END(pqc_mldsa_ntt)

/* Gentleman and Sande's butterfly. A difference of sums is reduced first; one of products is not. */
.macro inverse of_sums
	ldr	r2, [r1]
	ldr	r3, [r0]
	adds	r4, r3, r2
	subs	r2, r3
	stm	r0!, {r4}
.if \of_sums
	reduce	r2, r3, r7
.endif
	multiply_root r2, r3
	reduce	r2, r3, r7
	stm	r1!, {r2}
.endm

/* The same on registers, with the twiddle that is `index` places after r6. */
.macro first_inverse lower, upper, index, of_sums=0
	subs	r4, \upper, \lower
	adds	\lower, \upper
.if \of_sums
	reduce	r4, r5, r7
.endif
	ldr	r5, [r6, #TWIDDLE_BYTES * \index]
	ldr	\upper, [r6, #TWIDDLE_BYTES * \index + 4]
	multiply_into \upper, r4, r5
	reduce	\upper, r4, r7
.endm

/* Starts the block at r1. */
.macro open_inverse_block
	mov	r5, r8
	subs	r5, #TWIDDLE_BYTES
	mov	r8, r5
	ldm	r5, {r5, r6}
	movs	r0, r1
.endm

.macro half_of_inverse_block of_sums
	mov	r2, r9
	lsrs	r2, #1
	adds	r2, r0
	mov	r10, r2
9:
.rept 4
	inverse	\of_sums
.endr
	cmp	r0, r10
	bne	9b
.endm

HOT_FUNCTION(pqc_mldsa_inverse_ntt)
	enter
	ldr	r6, =pqc_mldsa_twiddles + 255 * TWIDDLE_BYTES
	movs	r2, r0
1:	mov	r8, r2
	ldm	r2, {r0-r3}
	subs	r6, #3 * TWIDDLE_BYTES
	first_inverse r0, r1, 2
	first_inverse r2, r3, 1
	first_inverse r0, r2, 0, of_sums=1
	first_inverse r1, r3, 0
	mov	r4, r8
	stm	r4!, {r0-r3}
	movs	r2, r4
	cmp	r2, lr
	bne	1b

	mov	r8, r6
	mov	r1, r12
2:	open_inverse_block
	adds	r1, #16
.irp of_sums, 1, 1, 0, 0
	inverse	\of_sums
.endr
	cmp	r1, lr
	bne	2b

	movs	r1, #32
3:	mov	r9, r1
	mov	r1, r12
4:	open_inverse_block
	add	r1, r9
	half_of_inverse_block 1
	half_of_inverse_block 0
	cmp	r1, lr
	beq	5f
	b	4b
5:	mov	r1, r9
	lsls	r1, #1
	cmp	r1, #64
	beq	7f
	lsrs	r2, r1, #10
	bne	6f
	b	3b
6:	leave

	/* Half way: the first two of every 16 coefficients are reduced. */
7:	mov	r0, r12
8:	ldr	r2, [r0]
	ldr	r3, [r0, #4]
	reduce	r2, r4, r7
	reduce	r3, r4, r7
	stm	r0!, {r2, r3}
	adds	r0, #56
	cmp	r0, lr
	bne	8b
	b	3b
END(pqc_mldsa_inverse_ntt)
