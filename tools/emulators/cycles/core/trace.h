/* SPDX-License-Identifier: Apache-2.0 */

/** @file The slow run's additions: a profile in cpu->sites, and taint. */

#ifndef CYCLES_TRACE_H_
#define CYCLES_TRACE_H_

#include "armv6m.h"

#define M0_MAX_DEPTH 64

/** Starts zeroed. */
struct m0_trace {
	/* The last instruction, whose cycles are known only when the next one starts. */
	const struct m0_insn *insn;
	struct m0_site *site;
	uint64_t start;
	/* The calls in progress. */
	struct m0_frame {
		struct m0_site *callee;
		uint32_t return_address;
		uint64_t start;
	} frames[M0_MAX_DEPTH];
	int depth;
};

/** Notes an instruction that is about to run, @p now cycles into the call. */
void m0_trace(struct m0_trace *trace, struct m0_cpu *cpu, const struct m0_insn *insn, uint64_t now);

/** Notes the return to M0_EXIT. */
void m0_trace_end(struct m0_trace *trace, uint64_t now);

/** Carries secrecy through an instruction that is about to run. Returns its enum m0_leak bits. */
unsigned int m0_taint(struct m0_cpu *cpu, const struct m0_insn *insn);

#endif /* CYCLES_TRACE_H_ */
