/* SPDX-License-Identifier: Apache-2.0 */

/*
 * ML-DSA's transforms for ARMv7E-M, in passes of three, three and two layers. kernels.h states
 * their bounds, and kernels.c has their twins.
 *
 * A product by a root is Barrett's, with SMMULR for the quotient, and is at most (1/2 + |a| / 2^33)
 * q in size. So the forward transform stays under 5 q. The inverse reaches 41 q in five layers, but
 * only the first two of every 32 coefficients pass 5 q; once those are reduced it ends under 40 q.
 *
 *   r0      the coefficients' address    r4-r11  coefficients
 *   r1      the block's twiddles         r12     temporary
 *   r2, r3  a twiddle: ratio and root    lr      q
 *   stack   where r0 leaves the block, and the polynomial's start and end
 */

#include "mldsa/thumb.inc"

.equ TWIDDLE_BYTES, 8
.equ BLOCK_END, 0
.equ START, 4
.equ POLY_END, 8

/* Cooley and Tukey's butterfly. The sum is twice the lower input less the difference. */
.macro forward lower, upper, ratio=r2, root=r3
	smmulr	r12, \upper, \ratio
	mls	\upper, \upper, \root, \lower
	mla	\upper, r12, lr, \upper
	rsb	\lower, \upper, \lower, lsl #1
.endm

/* Gentleman and Sande's. */
.macro inverse lower, upper, ratio=r2, root=r3
	sub	r12, \upper, \lower
	add	\lower, \upper
	smmulr	\upper, r12, \ratio
	mul	r12, r12, \root
	mls	\upper, \upper, lr, r12
.endm

/* With 1025, which is 2^33 / q, in r2. Out: under q / 2 + 400. */
.macro reduce_centred value
	asr	r12, \value, #1
	smmulr	r12, r12, r2
	mls	\value, r12, lr, \value
.endm

/* One twiddle's butterflies, on up to four pairs. */
.macro with index, butterfly, a, b, c, d, e, f, g, h
	ldrd	r2, r3, [r1, #TWIDDLE_BYTES * \index]
	\butterfly \a, \b
.ifnb \c
	\butterfly \c, \d
.endif
.ifnb \e
	\butterfly \e, \f
	\butterfly \g, \h
.endif
.endm

.macro three_forward
	with	0, forward, r4, r8, r5, r9, r6, r10, r7, r11
	with	1, forward, r4, r6, r5, r7
	with	2, forward, r8, r10, r9, r11
	with	3, forward, r4, r5
	with	4, forward, r6, r7
	with	5, forward, r8, r9
	with	6, forward, r10, r11
.endm

.macro three_inverse
	with	6, inverse, r4, r5
	with	5, inverse, r6, r7
	with	4, inverse, r8, r9
	with	3, inverse, r10, r11
	with	2, inverse, r4, r6, r5, r7
	with	1, inverse, r8, r10, r9, r11
	with	0, inverse, r4, r8, r5, r9, r6, r10, r7, r11
.endm

.macro move_seven how, stride
.irp n, 5, 6, 7, 8, 9, 10, 11
	\how	r\n, [r0, #(\n - 4) * \stride]
.endr
.endm

/* Takes eight coefficients that are `stride` bytes apart. r1 moves by `step` twiddles a block. */
.macro pass layers, stride, step
	ldr	r0, [sp, #START]
1:	add	r12, r0, #\stride
	str	r12, [sp, #BLOCK_END]
2:	ldr	r4, [r0]
	move_seven ldr, \stride
	\layers
	move_seven str, \stride
	str	r4, [r0], #4
	ldr	r12, [sp, #BLOCK_END]
	cmp	r0, r12
	bne	2b
	add	r1, #TWIDDLE_BYTES * \step
	add	r0, #7 * \stride
	ldr	r12, [sp, #POLY_END]
	cmp	r0, r12
	bne	1b
.endm

.macro enter first_twiddle
	add	r2, r0, #POLY_BYTES
	mov	r1, r0
	push	{r0-r2, r4-r11, lr}
	ldr	r1, =pqc_mldsa_twiddles + TWIDDLE_BYTES * \first_twiddle
	ldr	lr, =Q
.endm

.macro leave
	add	sp, #12
	pop	{r4-r11, pc}
.endm

.macro repeat_to_the_end
	ldr	r12, [sp, #POLY_END]
	cmp	r0, r12
	bne	3b
.endm

HOT_FUNCTION(pqc_mldsa_ntt)
	enter	0
	pass	three_forward, 128, 7
	pass	three_forward, 16, 7
	ldr	r0, [sp, #START]
3:
.rept 2
	ldm	r0, {r4-r7}
	ldm	r1!, {r2, r3, r8-r11}
	forward	r4, r6
	forward	r5, r7
	forward	r4, r5, r8, r9
	forward	r6, r7, r10, r11
	movw	r2, #1025
.irp value, r4, r5, r6, r7
	reduce_centred \value
.endr
	stm	r0!, {r4-r7}
.endr
	repeat_to_the_end
	leave
END(pqc_mldsa_ntt)

HOT_FUNCTION(pqc_mldsa_inverse_ntt)
	enter	255
3:
.rept 2
	ldm	r0, {r4-r7}
	ldmdb	r1!, {r2, r3, r8-r11}
	inverse	r4, r5, r10, r11
	inverse	r6, r7, r8, r9
	inverse	r4, r6
	inverse	r5, r7
	stm	r0!, {r4-r7}
.endr
	repeat_to_the_end
	subs	r1, #7 * TWIDDLE_BYTES
	pass	three_inverse, 16, -7

	ldr	r0, [sp, #START]
	movw	r2, #1025
3:	ldrd	r4, r5, [r0]
	reduce_centred r4
	reduce_centred r5
	strd	r4, r5, [r0], #128
	repeat_to_the_end
	pass	three_inverse, 128, -7
	leave
END(pqc_mldsa_inverse_ntt)
