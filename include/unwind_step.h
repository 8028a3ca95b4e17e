/*
 * One step of a stack walk, compiled for BPF and for the host.
 *
 * Whoever includes this file defines unwind_read().
 */
#pragma once

#include "unwind_state.h"

/*
 * Each has unwind_signal(), unwind_guess_rule(), unwind_guess_is_sound(), unwind_may_return_to()
 * and unwind_resumes_v8_frame().
 */
#if UNWIND_ARM64
#include "unwind_arm64.h"
#else
#include "unwind_x86.h"
#endif

/* A frame pointer further than this from sp is taken for data. */
#define UNWIND_MAX_GUESSED_FRAME (1 << 20)

/* The caller's fp or bx: its value, or the address of that. */
struct unwind_saved {
	__u64 value;
	__u32 where;
};

/* Updates *saved, which holds this frame's. Of the flags, only those of UNWIND_FP_ELSEWHERE count.
 */
UNWIND_INLINE void unwind_find_saved(const struct unwind_state *state, const void *memory,
				     const struct unwind_rule *rule, __u64 cfa, __s16 offset,
				     __u32 flags, struct unwind_saved *saved)
{
	__u32 reg = flags & UNWIND_FP_AT_FP ? UNWIND_FP : UNWIND_SP;
	__u64 base = cfa;

	if (offset == UNWIND_SAME)
		return;
	saved->where = offset == UNWIND_LOST ? UNWIND_NOWHERE : UNWIND_IN_MEMORY;
	if (flags & UNWIND_FP_IN_REG) {
		saved->where = UNWIND_HERE;
		reg = offset;
		offset = 0;
	}
	if (flags & UNWIND_FP_ELSEWHERE && unwind_get(state, memory, rule, reg, &base))
		saved->where = UNWIND_NOWHERE;
	saved->value = base + offset;
}

UNWIND_INLINE void unwind_restore_saved(struct unwind_state *state, const void *memory,
					const struct unwind_rule *rule, __u64 cfa)
{
	struct unwind_saved fp = { state->regs[UNWIND_FP], state->fp_where };
	struct unwind_saved bx = { state->regs[UNWIND_BX], state->bx_where };

	unwind_find_saved(state, memory, rule, cfa, rule->fp_off, rule->flags, &fp);
	unwind_find_saved(state, memory, rule, cfa, rule->bx_off, rule->flags >> 1, &bx);
	state->regs[UNWIND_FP] = fp.value;
	state->fp_where = fp.where;
	state->regs[UNWIND_BX] = bx.value;
	state->bx_where = bx.where;
}

/* Of runtime.g, the same from Go 1.18 on. */
struct unwind_goroutine {
	__u64 stack_low, stack_high, unused[4], thread, sp, pc;
#if UNWIND_ARM64
	__u64 more_unused[2],
		lr[2]; /* the second up to Go 1.24, with 0 in the first; then the first */
#endif
};

/*
 * Go code keeps its goroutine in r14 (x28), which no rule restores, so this is the value of the
 * innermost frame. It counts only if it leads to the system stack that we are on.
 */
UNWIND_INLINE enum stop unwind_find_goroutine(const struct unwind_state *state, const void *memory,
					      struct unwind_goroutine *g)
{
	__u64 thread, system, current[2];

	if (unwind_read(memory, state->regs[UNWIND_R14], g, sizeof(*g)))
		return STOP_LOST_REGISTER;
	thread = g->thread;
	if (unwind_read(memory, thread, &system, sizeof(system)) ||
	    unwind_read(memory, system, g, sizeof(*g)) || g->thread != thread ||
	    state->regs[UNWIND_SP] - g->stack_low >= g->stack_high - g->stack_low ||
	    unwind_read(memory, thread + 184, current, sizeof(current)))
		return STOP_LOST_REGISTER;
	/* m.curg is the second of these words up to Go 1.24, and the first after. */
	if ((!unwind_read(memory, current[0], g, sizeof(*g)) && g->thread == thread) ||
	    (!unwind_read(memory, current[1], g, sizeof(*g)) && g->thread == thread))
		return STOP_NOT_YET;
	return STOP_WHOLE; /* it has been put aside, and the scheduler runs */
}

/* Leaves sp where an ordinary step can go on from. The caller's pc is in *pc, if not 0. */
UNWIND_INLINE enum stop unwind_to_goroutine(struct unwind_state *state, const void *memory,
					    const struct unwind_rule *rule, __u64 *pc)
{
	struct unwind_goroutine g = { 0 };
	__u64 saved[2]; /* with no goroutine, the depth is the old sp itself */
	enum stop stop;

	if (rule->kind == UNWIND_GO_CGO) {
		const __u64 *depth = &saved[UNWIND_ARM64], *goroutine = &saved[!UNWIND_ARM64];

		if (unwind_read(memory, state->regs[UNWIND_SP] + rule->cfa_add, saved,
				sizeof(saved)) ||
		    (*goroutine && unwind_read(memory, *goroutine, &g, sizeof(g))))
			return STOP_UNREADABLE_STACK;
		state->regs[UNWIND_SP] = *goroutine ? g.stack_high - *depth : *depth;
		return STOP_NOT_YET;
	}
	stop = state->in_scheduler ? STOP_WHOLE : unwind_find_goroutine(state, memory, &g);
	if (stop)
		return stop;
	state->regs[UNWIND_SP] = g.sp;
	if (rule->kind == UNWIND_GO_GROWTH) {
		state->regs[UNWIND_SP] -= rule->cfa_off;
		*pc = g.pc;
#if UNWIND_ARM64
		state->regs[UNWIND_LR] = g.lr[0] ?: g.lr[1];
#endif
	}
	return STOP_NOT_YET;
}

UNWIND_INLINE enum stop unwind_find_cfa(const struct unwind_state *state, const void *memory,
					const struct unwind_rule *rule, __u64 *cfa)
{
	enum stop stop = unwind_get(state, UNWIND_NEARBY(memory), rule, rule->cfa_reg, cfa);
	__u64 sp = state->regs[UNWIND_SP];

	/*
	 * A frame that keeps its CFA in a register across a call relies on getting it back. If none
	 * of its callees has saved it, then none has changed it.
	 */
	if (stop && state->kept_others && rule->cfa_reg != UNWIND_FP && rule->cfa_reg != UNWIND_BX)
		*cfa = state->regs[rule->cfa_reg % UNWIND_NR_REGS];
	else if (stop)
		return stop;
	if (rule->kind == UNWIND_INDEXED)
		*cfa = sp + *cfa * unwind_word_size(rule);
	*cfa += rule->cfa_off;
	if (rule->kind >= UNWIND_DEREF && rule->kind <= UNWIND_INDEXED) {
		if (unwind_read_word(memory, rule, *cfa, cfa) ||
		    (rule->kind == UNWIND_DEREF_TWICE && unwind_read_word(memory, rule, *cfa, cfa)))
			return STOP_UNREADABLE_STACK;
		*cfa += rule->cfa_add;
	} else if (rule->kind == UNWIND_PLT && (__s16)(state->pc % 16) >= rule->cfa_add) {
		*cfa += unwind_word_size(rule);
	}
#if UNWIND_ARM64
	if (state->guessed && rule->cfa_reg == UNWIND_SP && !(rule->flags & UNWIND_GUESS) &&
	    !unwind_fp_confirms(state, memory, rule, *cfa))
		return STOP_BAD_FRAME;
#endif
	if (rule->flags & UNWIND_NEW_STACK)
		return STOP_NOT_YET;
	if (*cfa < sp || (*cfa == sp && !(rule->flags & UNWIND_RA_IN_REG)))
		return STOP_BAD_FRAME;
	if (rule->flags & UNWIND_GUESS && (*cfa - sp > UNWIND_MAX_GUESSED_FRAME || *cfa % 4))
		return STOP_BAD_FRAME;
	return STOP_NOT_YET;
}

UNWIND_INLINE __u64 unwind_ra_slot(const struct unwind_rule *rule, __u64 cfa)
{
	if (UNWIND_ARM64 && rule->flags & UNWIND_RA_AT_BASE)
		cfa -= rule->cfa_off;
	return cfa + rule->ra_off;
}

/* Moves state to the caller's frame and returns STOP_NOT_YET, or says why it cannot. */
UNWIND_INLINE enum stop unwind_step(struct unwind_state *state, const void *memory,
				    const struct unwind_rule *rule)
{
	__u64 cfa = 0, ra = 0;
	enum stop stop;

	if (rule->kind == UNWIND_NONE)
		return STOP_NO_RULE;
	if (rule->kind == UNWIND_UNSUPPORTED)
		return STOP_UNSUPPORTED_RULE;
	if (rule->kind == UNWIND_END)
		return STOP_WHOLE;
	if (rule->kind == UNWIND_SIGNAL)
		return unwind_signal(state, memory, rule);
	if (rule->kind == UNWIND_CLONE && state->all_regs && !state->regs[UNWIND_AX])
		return STOP_WHOLE;

	stop = rule->kind >= UNWIND_GO_SYSTEM ? unwind_to_goroutine(state, memory, rule, &ra)
					      : STOP_NOT_YET;
	if (!stop)
		stop = unwind_find_cfa(state, memory, rule, &cfa);
	if (stop)
		return stop;
	if (rule->flags & UNWIND_RA_IN_REG)
		stop = unwind_get(state, memory, rule, rule->ra_off, &ra);
	else if (!ra &&
		 unwind_read_word(UNWIND_NEARBY(memory), rule, unwind_ra_slot(rule, cfa), &ra))
		stop = STOP_UNREADABLE_STACK;
	if (stop)
		return stop;

	unwind_restore_saved(state, memory, rule, cfa);
	state->regs[UNWIND_SP] = cfa;
	state->pc = ra;
	state->all_regs = 0;
	state->kept_others &= !!(rule->flags & UNWIND_KEEPS_OTHERS);
	state->interrupted = !!(rule->flags & UNWIND_CALLER_INTERRUPTED);
	state->guessed = !!(rule->flags & UNWIND_GUESS);
	state->in_scheduler |= !!(rule->flags & UNWIND_GO_SCHEDULER);
#if UNWIND_ARM64
	return unwind_finish_step(state, memory, rule);
#else
	return STOP_NOT_YET;
#endif
}
