/* How to get from one frame to its caller, and the reasons for which a walk ends. */
#pragma once

#include <linux/types.h>

#define UNWIND_INLINE static inline __attribute__((always_inline))

/* Whose stacks are walked. Code for BPF cannot tell by itself, so the Makefile says. */
#ifndef UNWIND_ARM64
#ifdef __aarch64__
#define UNWIND_ARM64 1
#else
#define UNWIND_ARM64 0
#endif
#endif

/* DWARF's numbers for x86-64. Tables of 32-bit and arm64 files are translated to them. */
enum unwind_reg {
	UNWIND_AX,
	UNWIND_DX,
	UNWIND_CX,
	UNWIND_BX,
	UNWIND_SI,
	UNWIND_DI,
	UNWIND_FP,
	UNWIND_SP,
	UNWIND_R8,
	UNWIND_R14 = 14,
	UNWIND_NR_X86_REGS = 16,
	UNWIND_LR = 30,
	UNWIND_NR_ARM64_REGS = 32,
	UNWIND_NR_REGS = UNWIND_ARM64 ? UNWIND_NR_ARM64_REGS : UNWIND_NR_X86_REGS,
};

/* An arm64 register keeps its number, but these change places with the one that has their role. */
#define UNWIND_ARM64_SWAPS(swap) swap(28, UNWIND_R14) swap(29, UNWIND_FP) swap(31, UNWIND_SP)

/* The CFA is the stack pointer that the caller has once this frame returns. */
enum unwind_kind {
	UNWIND_NONE,	    /* nothing is known of this code */
	UNWIND_UNSUPPORTED, /* the file has a rule, but none of these kinds can hold it */
	UNWIND_END,	    /* the outermost frame */
	UNWIND_OFFSET,	    /* CFA = cfa_reg + cfa_off */
	UNWIND_DEREF,	    /* CFA = *(cfa_reg + cfa_off) + cfa_add */
	UNWIND_DEREF_TWICE, /* CFA = **(cfa_reg + cfa_off) + cfa_add */
	UNWIND_INDEXED,	    /* CFA = *(sp + cfa_off + cfa_reg words) + cfa_add */
	UNWIND_PLT,	    /* CFA = sp + cfa_off, and a word more if pc % 16 >= cfa_add */
	UNWIND_SIGNAL,	    /* a signal context, whose saved sp (on arm64, x0) is at sp + cfa_off */
	UNWIND_CLONE,	    /* as UNWIND_OFFSET in the parent; the outermost frame in the child */
	/* From Go's system stack back to a goroutine, whose sp is cfa_off below the CFA: */
	UNWIND_GO_SYSTEM, /* as the goroutine saved it */
	UNWIND_GO_GROWTH, /* likewise with its pc, while its stack is being grown */
	UNWIND_GO_CGO,	  /* by the depth at sp + cfa_add, and the goroutine after that */
};

enum unwind_flag {
	UNWIND_32_BIT = 1 << 0,
	UNWIND_RA_IN_REG = 1 << 1,	    /* ra_off is a register's number */
	UNWIND_FP_AT_FP = 1 << 2,	    /* fp_off counts from fp, not from the CFA */
	UNWIND_BX_AT_FP = 1 << 3,	    /* bx_off likewise */
	UNWIND_NEW_STACK = 1 << 4,	    /* the caller may be on another stack */
	UNWIND_CALLER_INTERRUPTED = 1 << 5, /* the return address follows no call */
	UNWIND_GUESS = 1 << 6,		    /* assumes a frame pointer: check the result */
	UNWIND_GO_SCHEDULER = 1 << 7,	    /* the current goroutine may be the next one already */
	/* Only on arm64: */
	UNWIND_RA_AT_BASE = 1 << 8, /* ra_off counts from cfa_reg, as the CFA may be too far */
	UNWIND_LR_AT_CFA = 1 << 9,  /* Go pushed the caller's link register, to fake a call */
	/* On both again: */
	UNWIND_FP_AT_SP = 1 << 10, /* fp_off counts from sp */
	UNWIND_BX_AT_SP = 1 << 11,
	UNWIND_FP_IN_REG = 1 << 12, /* fp_off is a register's number */
	UNWIND_BX_IN_REG = 1 << 13,
	UNWIND_KEEPS_OTHERS = 1 << 14, /* the frame has saved no register but fp and bx */
	UNWIND_UNDERIVED =
		1 << 15, /* of UNWIND_NONE: user space can derive a rule, if it is asked */
};

/* With none of these, fp_off and bx_off count from the CFA. */
#define UNWIND_FP_ELSEWHERE (UNWIND_FP_AT_FP | UNWIND_FP_AT_SP | UNWIND_FP_IN_REG)
#define UNWIND_BX_ELSEWHERE (UNWIND_BX_AT_FP | UNWIND_BX_AT_SP | UNWIND_BX_IN_REG)
_Static_assert(UNWIND_BX_ELSEWHERE == UNWIND_FP_ELSEWHERE << 1, "a shift turns one into the other");

/* Values of fp_off and bx_off that are not offsets. */
#define UNWIND_SAME 0x7fff
#define UNWIND_LOST 0x7ffe

/* bx is followed because the lazy binding trampoline and OCaml keep their CFA there. */
struct unwind_rule {
	__s32 cfa_off;
	__s16 cfa_add;
	__s16 ra_off;
	__s16 fp_off;
	__s16 bx_off;
	__u8 kind;
	__u8 cfa_reg;
	__u16 flags;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "four words of a table");

UNWIND_INLINE int unwind_rule_is_underived(const struct unwind_rule *rule)
{
	return rule->flags & UNWIND_UNDERIVED;
}

enum stop {
	STOP_NOT_YET,
	STOP_WHOLE,
	STOP_KERNEL_ONLY,
	STOP_NO_RULE, /* the first of the reasons for an incomplete stack */
	STOP_TABLE_PENDING,
	STOP_WALKER_PENDING,
	STOP_NO_TABLE,
	STOP_TOO_DEEP,
	STOP_BAD_ADDRESS,
	STOP_BAD_FRAME,
	STOP_LOST_REGISTER,
	STOP_UNSUPPORTED_RULE,
	STOP_UNREADABLE_STACK,
	STOP_UNREADABLE_FUNCTION,
	STOP_MAPPING_CHANGING,
	STOP_TIME_BUDGET,
	STOP_FRAMES_ON_HEAP,
	STOP_NAMES_NOT_SENT,
	STOP_STACK_CUT, /* these two only without BPF */
	STOP_NO_MAPPINGS,
	STOP_THREAD_WOKE, /* these two only for a thread that waits */
	STOP_WAIT_NOT_SEEN,
	STOP_PROFILE_FULL, /* not by the walk: user space had room only for the leaf */
	NR_STOPS,
};
