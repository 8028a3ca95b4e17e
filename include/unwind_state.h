/* Reading the registers of one frame of a walk. Include unwind_step.h, not this. */
#pragma once

#include "unwind_registers.h"

/* Copies from the target's memory. Non-zero on failure. */
static int unwind_read(const void *memory, __u64 address, void *to, __u32 size);

/*
 * In place of `memory`, for the words that nearly every step reads. BPF then reads them as it does
 * what lies nearby: see walk_platform.h. On arm64 the step has no room on BPF's stack for that.
 */
#if defined(__bpf__) && !UNWIND_ARM64
#define UNWIND_NEARBY(memory) ((const void *)1)
#else
#define UNWIND_NEARBY(memory) (memory)
#endif

/* Call after filling pc and all of regs. */
UNWIND_INLINE void unwind_begin(struct unwind_state *state)
{
	state->fp_where = UNWIND_HERE;
	state->bx_where = UNWIND_HERE;
	state->all_regs = 1;
	state->kept_others = 1;
	state->interrupted = 1;
	state->guessed = 0;
	state->in_scheduler = 0;
}

/* A noreturn call may end its function, leaving the return address inside the next one. */
UNWIND_INLINE __u64 unwind_lookup_pc(const struct unwind_state *state)
{
	return state->pc - 1 + state->interrupted;
}

UNWIND_INLINE __u32 unwind_word_size(const struct unwind_rule *rule)
{
	return rule->flags & UNWIND_32_BIT ? 4 : 8;
}

UNWIND_INLINE int unwind_read_word(const void *memory, const struct unwind_rule *rule,
				   __u64 address, __u64 *word)
{
	*word = 0;
	return unwind_read(memory, address, word, unwind_word_size(rule));
}

UNWIND_INLINE enum stop unwind_get(const struct unwind_state *state, const void *memory,
				   const struct unwind_rule *rule, __u32 reg, __u64 *value)
{
	__u32 where = state->all_regs || reg == UNWIND_SP ? UNWIND_HERE : UNWIND_NOWHERE;

	if (reg == UNWIND_FP)
		where = state->fp_where;
	else if (reg == UNWIND_BX)
		where = state->bx_where;
	else if (UNWIND_ARM64 && reg == UNWIND_LR && state->has_lr)
		where = UNWIND_HERE;
	if (where == UNWIND_NOWHERE)
		return STOP_LOST_REGISTER;
	*value = state->regs[reg % UNWIND_NR_REGS];
	if (where == UNWIND_IN_MEMORY && unwind_read_word(memory, rule, *value, value))
		return STOP_UNREADABLE_STACK;
	return STOP_NOT_YET;
}
