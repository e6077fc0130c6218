/* SPDX-License-Identifier: Apache-2.0 */

/* The RP2040's addresses. The stack lies below the data: see core/armv6m.h and image.py. */
SECTIONS
{
	.vectors 0 : { KEEP(*(.vectors)) }
	. = 0x10000000;
	.kernels : { *(.data.ramfunc.*) }
	.text : { *(.text .text.*) }
	.rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
	. = 0x20024000;
	.data : { *(.data .data.* .sdata .sdata.*) }
	.bss : { *(.bss .bss.* .sbss .sbss.* COMMON) }
	/DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame) }
}
