/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Kim and Seo's signed look-up-table reductions (their Algorithms 1 and 2), beside the module's
 * own, for `make bench-avr`. They lose, so they are not part of the module. They index tables by a
 * secret, which only a core without a cache can afford.
 *
 * Each is int16_t f(unused, high 16 bits, low 16 bits), in the same frame as reduce_nothing.
 */

#include "mlkem/montgomery.inc"

.macro ENTER
	SAVE 14
	LOAD_CONSTANTS
.endm

.macro LEAVE
	movw r24, P2
	RESTORE_AND_RETURN 14
.endm

/* Reads entry ZL of a table whose low bytes fill the page ZH, and its high bytes the next. */
.macro LOOK_UP low, high
	lpm \low, Z
	inc ZH
	lpm \high, Z
.endm

FUNCTION(reduce_nothing)
	ENTER
	LEAVE
END(reduce_nothing)

/* In: |P| < 2^15 q. Out: P mod q, in (-q, 2^13). */
FUNCTION(reduce_table32)
	ENTER
	mov ZL, P2
	ldi ZH, hi8(third_byte)
	LOOK_UP A0, A1
	mov ZL, P1
	andi ZL, 0xf0
	andi P3, 0x0f
	or ZL, P3
	inc ZH
	LOOK_UP P2, P3
	andi P1, 0x0f
	add P2, A0
	adc P3, A1
	add P2, P0
	adc P3, P1
	LEAVE
END(reduce_table32)

/* In: |P| < 2^15 q. Out: P / 2^16 mod q, in (-3q / 2, q / 2). */
FUNCTION(reduce_montgomery)
	ENTER
	REDUCE
	LEAVE
END(reduce_montgomery)

/* In: 0 <= P < 2^16 q. Out: P / 2^16 mod q, in [0, q). */
FUNCTION(reduce_montgomery_fully)
	ENTER
	REDUCE
	MAKE_POSITIVE
	LEAVE
END(reduce_montgomery_fully)

/* In: P3:P2, signed. Out: in (-q / 2, 2^11). */
FUNCTION(reduce_table16)
	ENTER
	mov ZL, P3
	ldi ZH, hi8(high_byte)
	LOOK_UP A0, P3
	add P2, A0
	adc P3, ZERO
	LEAVE
END(reduce_table16)

/* In: P3:P2, unsigned. Out: in [0, 2q). */
FUNCTION(reduce_barrett)
	ENTER
	SHRINK P2, P3
	LEAVE
END(reduce_barrett)

/* The residue nearest to 0 of `value`, an expression in .Li, for each byte .Li. */
.macro TABLE value
	.irp shift, 0, 8
	.set .Li, 0
	.rept 256
	.byte ((((\value) % Q + Q + Q / 2) % Q - Q / 2) >> \shift) & 255
	.set .Li, .Li + 1
	.endr
	.endr
.endm

	.section .progmem.data.reductions, "a", @progbits
	.balign 256
third_byte:
	TABLE (.Li<<16)
	/* The signed low half of the fourth byte, and the high half of the second. */
	TABLE (((((.Li&15)^8)-8)<<24)+((.Li>>4)<<12))
high_byte:
	TABLE (((.Li^128)-128)<<8)
