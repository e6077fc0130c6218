/* SPDX-License-Identifier: Apache-2.0 */

/* Functions whose instructions and stack can be counted by eye. */

	.syntax unified
	.thumb
	.text

/* 2 * r0 + 1 instructions. */
	.global spin
	.type spin, %function
spin:
	subs	r0, #1
	bne	spin
	bx	lr

/* Uses r0 bytes of stack. */
	.global dig
	.type dig, %function
dig:
	mov	r1, sp
	subs	r2, r1, r0
	mov	sp, r2
	str	r0, [sp]
	mov	sp, r1
	bx	lr
