/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Moves lanes into and out of the bit-interleaved state, by the five exchanges that
 * keccak_lanes_armv6m.S explains. Any words are valid. The C twins are in keccak.c.
 *
 *   r0  the state's even word    r3  the lanes left    r4, r5  the lane
 *   r2  the caller's words       r1  temporary         r12     temporary
 */

#include "asm.inc"

#define ODD 100

.macro exchange by, mask
	eor	r12, r5, r4, lsr #\by
	and	r12, r12, #\mask
	eor	r5, r5, r12
	eor	r4, r4, r12, lsl #\by
.endm

HOT_FUNCTION(pqc_keccak_add)
	push	{r4, r5, lr}
	add	r0, r0, r1, lsl #2
1:	ldm	r2!, {r1, r5}
	pkhbt	r4, r1, r5, lsl #16
	pkhtb	r5, r5, r1, asr #16
	exchange 8, 0x00ff00ff
	exchange 4, 0x0f0f0f0f
	exchange 2, 0x33333333
	exchange 1, 0x55555555
	ldr	r1, [r0, #ODD]
	ldr	r12, [r0]
	eors	r5, r1
	eor	r4, r4, r12
	str	r5, [r0, #ODD]
	str	r4, [r0], #4
	subs	r3, #1
	bne	1b
	pop	{r4, r5, pc}
END(pqc_keccak_add)

HOT_FUNCTION(pqc_keccak_read)
	push	{r4, r5, lr}
	add	r0, r0, r1, lsl #2
1:	ldr	r5, [r0, #ODD]
	ldr	r4, [r0], #4
	exchange 1, 0x55555555
	exchange 2, 0x33333333
	exchange 4, 0x0f0f0f0f
	exchange 8, 0x00ff00ff
	pkhbt	r1, r4, r5, lsl #16
	pkhtb	r5, r5, r4, asr #16
	stm	r2!, {r1, r5}
	subs	r3, #1
	bne	1b
	pop	{r4, r5, pc}
END(pqc_keccak_read)

FUNCTION(pqc_keccak_clear)
	movs	r1, #200
	b	pqc_wipe
END(pqc_keccak_clear)
