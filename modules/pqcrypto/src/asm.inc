/* SPDX-License-Identifier: Apache-2.0 */

/* What every file of Arm assembly starts with. */

#include "config.h"

	.syntax unified
	.thumb

#define ENTRY(name)        .balign 4; .global name; .type name, %function; name:
#define FUNCTION(name)     .section .text.name, "ax", %progbits; ENTRY(name)
#define HOT_FUNCTION(name) PQC_HOT_SECTION(name); ENTRY(name)
#define END(name)          .ltorg; .size name, . - name

/* Saves r4-r11 and lr, in 36 bytes. */
.macro SAVE_ALL
	push {r4-r7, lr}
	mov r4, r8
	mov r5, r9
	mov r6, r10
	mov r7, r11
	push {r4-r7}
.endm

.macro RESTORE_ALL_AND_RETURN
	pop {r4-r7}
	mov r8, r4
	mov r9, r5
	mov r10, r6
	mov r11, r7
	pop {r4-r7, pc}
.endm
