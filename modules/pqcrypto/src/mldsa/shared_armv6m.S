/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The ML-DSA kernels whose ARMv6-M instructions also serve ARMv7E-M.
 * kernels.h states their bounds, and kernels.c has their twins.
 */

#include "mldsa/thumb.inc"

/*
 *   r0, r1  a, words            r6, r7   a candidate, and its upper part
 *   r2      q                   r12      where the words end
 *   r3-r5   three words         lr       where a starts
 */
.macro accept
	cmp	r6, r2
	bhs	9f
	stm	r0!, {r6}
9:
.endm

/* The top bytes of one word, under the low bits of the next, 23 in all. */
.macro join low, high, low_bits
	lsrs	r6, \low, #32 - \low_bits
	lsls	r7, \high, #9 + \low_bits
	lsrs	r7, #9
	orrs	r6, r7
.endm

HOT_FUNCTION(pqc_mldsa_accept_uniform)
	push	{r4-r7, lr}
	mov	lr, r0
	movs	r3, #12
	muls	r2, r3
	adds	r2, r1
	mov	r12, r2
	ldr	r2, =Q
1:	ldm	r1!, {r3-r5}
	lsls	r6, r3, #9
	lsrs	r6, #9
	accept
	join	r3, r4, 8
	accept
	join	r4, r5, 16
	accept
	lsls	r6, r5, #1
	lsrs	r6, #9
	accept
	cmp	r1, r12
	bne	1b
	mov	r1, lr
	subs	r0, r1
	lsrs	r0, #2
	pop	{r4-r7, pc}
END(pqc_mldsa_accept_uniform)

/*
 * Eight sums at a time stay in registers while every term goes by, at 3 cycles a word. High
 * registers can add but not subtract, so the negative terms are added first and the sums negated.
 *
 *   r1      the table, at the first of the eight     r4-r6            the words there
 *   r2      the next term                            r0, r7-r12, lr   the sums
 *   r3      the term's place in the table            the stack        sums, terms, -bias, sums' end
 */
.macro add_words
	ldm	r3!, {r4-r6}
	adds	r0, r4
	adds	r7, r5
	add	r8, r6
	ldm	r3!, {r4-r6}
	add	r9, r4
	add	r10, r5
	add	r11, r6
	ldm	r3, {r3, r4}
	add	r12, r3
	add	lr, r4
.endm

/* Only MLDSA_END_OF_TERMS is above an address, and so borrows. */
.macro next_term
	ldm	r2!, {r3}
	subs	r3, r1, r3
.endm

.macro add_terms
	b	8f
7:	add_words
	next_term
	bcc	9f
	add_words
8:	next_term
	bcs	7b
9:
.endm

HOT_FUNCTION(pqc_mldsa_sparse_product)
	SAVE_ALL
	movs	r4, #CHUNK_BYTES
	adds	r4, r0
	negs	r3, r3
	push	{r0, r2-r4}
1:	ldr	r2, [sp, #4]
	ldr	r0, [sp, #8]
.irp sum, r7, r8, r9, r10, r11, r12, lr
	mov	\sum, r0
.endr
	add_terms
	negs	r0, r0
	negs	r7, r7
.irp sum, r8, r9, r10, r11, r12, lr
	mov	r3, \sum
	negs	r3, r3
	mov	\sum, r3
.endr
	add_terms
	ldr	r2, [sp]
	stm	r2!, {r0, r7}
	mov	r0, r8
	mov	r3, r9
	mov	r4, r10
	mov	r5, r11
	mov	r6, r12
	mov	r7, lr
	stm	r2!, {r0, r3-r7}
	str	r2, [sp]
	adds	r1, #32
	ldr	r3, [sp, #12]
	cmp	r2, r3
	bne	1b
	add	sp, #16
	RESTORE_ALL_AND_RETURN
END(pqc_mldsa_sparse_product)
