/*
 * The registers in a perf sample. Their numbers are those of asm/perf_regs.h, which has only one
 * machine's. UNWIND_PERF_REGS_MASK has those that a walk may need, for sample_regs_user.
 */
#pragma once

#include "unwind_rule.h"

#if UNWIND_ARM64
enum {
	UNWIND_PERF_FP = 29,
	UNWIND_PERF_LR,
	UNWIND_PERF_SP,
	UNWIND_PERF_PC
};
#define UNWIND_PERF_REGS_MASK ((2ULL << UNWIND_PERF_PC) - 1)
#else
enum {
	UNWIND_PERF_FP = 6,
	UNWIND_PERF_SP,
	UNWIND_PERF_PC,
	UNWIND_PERF_R8 = 16
};
#define UNWIND_PERF_REGS_MASK (((2ULL << UNWIND_PERF_PC) - 1) | 0xffULL << UNWIND_PERF_R8)
#endif
