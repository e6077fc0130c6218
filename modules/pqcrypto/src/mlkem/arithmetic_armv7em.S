/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The ML-KEM kernels that multiply, for ARMv7E-M. kernels.h states their bounds, and arithmetic.c
 * has their twins.
 *
 * A word holds two coefficients, which are signed here. In plantard.h's terms, SMULW gives h with
 * its sign, and (h q + 10 q) / 2^16 rounds down to k, at most (q + 1) / 2 in size, while
 * |x| < 0.457 * 2^32. That holds for any coefficient under 8.5 q in size.
 */

#include "asm.inc"

.equ Q, 3329
.equ Q_INVERSE, 0x6ba8f301
.equ BOTH, 0x10001
.equ POLY_BYTES, 512

/* MLKEM_FACTOR() of 1, and of arithmetic.c's LAST_SUM and LAST_DIFFERENCE. */
.equ ONE, 0x13afcc
.equ LAST_SUM, 0x912fe8b4
.equ LAST_DIFFERENCE, 0x94921c39

/*
 * The transforms take two layers a pass.
 *
 *   r0       the coefficients' address    r7       the zeta of a block's longer layer
 *   r1, r12  the next zetas' addresses    r8, r9   the two of its shorter one
 *   r2-r5    four words                   r10, r11 q in both halves, and 10 q
 *   r6       temporary                    lr       where r0 leaves the block
 */

/* out = pair * factor. Spoils pair and spare. */
.macro times out, pair, factor, spare=r6
	smulwb	\spare, \factor, \pair
	smulwt	\pair, \factor, \pair
	smlabb	\spare, \spare, r10, r11
	smlabb	\pair, \pair, r10, r11
	pkhtb	\out, \pair, \spare, asr #16
.endm

.macro forward lower, upper, zeta
	times	r6, \upper, \zeta
	usub16	\upper, \lower, r6
	uadd16	\lower, \lower, r6
.endm

.macro inverse lower, upper, zeta
	usub16	r6, \upper, \lower
	uadd16	\lower, \lower, \upper
	times	\upper, r6, \zeta, \upper
.endm

.macro enter
	push	{r4-r11, lr}
	ldr	r10, =BOTH * Q
	movw	r11, #10 * Q
.endm

.macro open_block stride
	add	lr, r0, #\stride
2:	ldr	r2, [r0]
	ldr	r3, [r0, #\stride]
	ldr	r4, [r0, #2 * \stride]
	ldr	r5, [r0, #3 * \stride]
.endm

/* r3 is stored already. The pass is over when r1 reaches zeta number `last`. */
.macro close_block stride, last
	str	r4, [r0, #2 * \stride]
	str	r5, [r0, #3 * \stride]
	str	r2, [r0], #4
	cmp	r0, lr
	bne	2b
	add	r0, #3 * \stride
	ldr	r6, =pqc_mlkem_zetas + 4 * \last
	cmp	r1, r6
	bne	1b
	sub	r0, #POLY_BYTES
.endm

.macro forward_pass blocks
	ldr	r1, =pqc_mlkem_zetas + 4 * \blocks
	add	r12, r1, #4 * \blocks
1:	ldr	r7, [r1], #4
	ldm	r12!, {r8, r9}
	open_block (128 / \blocks)
	forward	r2, r4, r7
	forward	r3, r5, r7
	forward	r2, r3, r8
	forward	r4, r5, r9
	str	r3, [r0, #128 / \blocks]
	close_block (128 / \blocks), (2 * \blocks)
.endm

/* Seven layers move a coefficient by under 4 q, which the last adds so that none is negative. */
HOT_FUNCTION(pqc_mlkem_ntt)
	enter
	forward_pass 1
	forward_pass 4
	forward_pass 16
	add	lr, r0, #POLY_BYTES
	lsl	r9, r10, #2
3:	ldm	r0, {r2-r5}
	ldm	r12!, {r7, r8}
	uadd16	r2, r2, r9
	uadd16	r4, r4, r9
	forward	r2, r3, r7
	forward	r4, r5, r8
	stm	r0!, {r2-r5}
	cmp	r0, lr
	bne	3b
	pop	{r4-r11, pc}
END(pqc_mlkem_ntt)

/*
 * The first pass takes 4 q from its first sums, so that no value passes 8 q in size. It and the
 * second reduce the sum of sums, and leave the rest within q + 1. The third leaves 4 q + 4.
 */
.macro inverse_pass blocks
	ldr	r1, =pqc_mlkem_zetas + 8 * \blocks
	add	r12, r1, #8 * \blocks
1:	ldr	r7, [r1, #-4]!
	ldmdb	r12!, {r8, r9}
	open_block (128 / \blocks)
	inverse	r2, r3, r9
	inverse	r4, r5, r8
.if \blocks == 32
	lsl	r6, r10, #2
	usub16	r2, r2, r6
	usub16	r4, r4, r6
.endif
	inverse	r2, r4, r7
	inverse	r3, r5, r7
	str	r3, [r0, #128 / \blocks]
.if \blocks > 2
	ldr	r3, =ONE
	times	r2, r2, r3
.endif
	close_block (128 / \blocks), \blocks
.endm

/* Multiplies, and adds q to each negative half: those, and only those, carry. */
.macro finish out, pair, factor
	times	\out, \pair, \factor
	uadd16	r6, \out, r10
	sel	\out, r6, \out
.endm

HOT_FUNCTION(pqc_mlkem_inverse_ntt)
	enter
	inverse_pass 32
	inverse_pass 8
	inverse_pass 2
	ldr	r7, =LAST_SUM
	ldr	r8, =LAST_DIFFERENCE
	add	lr, r0, #POLY_BYTES / 2
3:	ldr	r2, [r0]
	ldr	r3, [r0, #POLY_BYTES / 2]
	usub16	r4, r3, r2
	uadd16	r2, r2, r3
	finish	r2, r2, r7
	finish	r3, r4, r8
	str	r3, [r0, #POLY_BYTES / 2]
	str	r2, [r0], #4
	cmp	r0, lr
	bne	3b
	pop	{r4-r11, pc}
END(pqc_mlkem_inverse_ntt)

/*
 * With 8 q taken from b, each sum of products is under 2^16 q in size, and r11 makes it positive.
 * Then k is exactly the top word of p q. In the product by zeta, r11 rounds and adds a harmless q.
 *
 *   r0-r3  sum, a, b, zetas    r7   zeta           r10  q
 *   r4     two of a            r8   8 q, twice     r11  (2^16 + 10) q
 *   r5     two of b            r9   1 / q          r12, r6  temporary    lr  where sum ends
 */
.macro multiply_pair how
	ldr	r4, [r1], #4
	ldr	r5, [r2], #4
	ldr	r12, [r0]
	usub16	r5, r5, r8
	smulwt	r6, r7, r5
	smlabb	r6, r6, r10, r11
	pkhbt	r6, r5, r6
	\how	r6, r4, r6, r11
	smladx	r5, r4, r5, r11
	mul	r6, r6, r9
	mul	r5, r5, r9
	umull	r4, r6, r6, r10
	umull	r4, r5, r5, r10
	add	r12, r6
	add	r12, r12, r5, lsl #16
	str	r12, [r0], #4
.endm

HOT_FUNCTION(pqc_mlkem_multiply)
	push	{r4-r11, lr}
	ldr	lr, [sp, #36]
	add	lr, r0, lr, lsl #1
	ldr	r8, =BOTH * 8 * Q
	ldr	r9, =Q_INVERSE
	movw	r10, #Q
	ldr	r11, =(0x10000 + 10) * Q
1:	ldr	r7, [r3], #4
	multiply_pair smlad
	multiply_pair smlsd
	cmp	r0, lr
	bne	1b
	pop	{r4-r11, pc}
END(pqc_mlkem_multiply)

/* r0 the coefficient's address, r1 the factor, r2 q, r3 the end. */
FUNCTION(pqc_mlkem_scale)
	push	{r4, lr}
	movw	r2, #Q
	add	r3, r0, #POLY_BYTES
1:	ldrh	r4, [r0]
	muls	r4, r1
	umull	r12, r4, r4, r2
	strh	r4, [r0], #2
	cmp	r0, r3
	bne	1b
	pop	{r4, pc}
END(pqc_mlkem_scale)
