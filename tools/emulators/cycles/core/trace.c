/* SPDX-License-Identifier: Apache-2.0 */

#include "trace.h"

static void enter(struct m0_trace *trace, struct m0_site *callee, uint32_t back, uint64_t now)
{
	callee->calls++;
	if (trace->depth < M0_MAX_DEPTH) {
		trace->frames[trace->depth++] = (struct m0_frame){callee, back, now};
	}
}

/* Thumb code also uses BL for far jumps, which never return: those frames are passed over. */
static void leave(struct m0_trace *trace, uint32_t target, uint64_t now)
{
	for (int i = trace->depth - 1; i >= 0; i--) {
		if (trace->frames[i].return_address == target) {
			trace->frames[i].callee->inclusive += now - trace->frames[i].start;
			trace->depth = i;
			return;
		}
	}
}

void m0_trace(struct m0_trace *trace, struct m0_cpu *cpu, const struct m0_insn *insn, uint64_t now)
{
	uint32_t index = insn - cpu->code;
	struct m0_site *site = &cpu->sites[index];
	enum m0_op last = trace->insn ? trace->insn->op : OP_BL;

	if (trace->site) {
		trace->site->cycles += now - trace->start;
	}
	if (last == OP_BL || last == OP_BLX) {
		enter(trace, site, cpu->r[LR], now);
	} else if (last == OP_POP || last == OP_BX || last == OP_JUMP) {
		leave(trace, M0_FLASH + 2 * index + 1, now);
	}
	site->runs++;
	if (cpu->taint) {
		site->leaks |= m0_taint(cpu, insn);
	}
	trace->insn = insn;
	trace->site = site;
	trace->start = now;
}

void m0_trace_end(struct m0_trace *trace, uint64_t now)
{
	trace->site->cycles += now - trace->start;
	leave(trace, M0_EXIT, now);
}
