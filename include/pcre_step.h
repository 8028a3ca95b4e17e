/*
 * The step out of a regular expression that PCRE2 has compiled, as it does for PHP by default. The
 * size of its frame depends on the pattern, and nothing points to the top of that. But a register
 * points to the arguments of the match, which lie near the bottom of the caller's frame.
 */
#pragma once

#include "walk_step.h"

#define PCRE_MAX_FRAME_BYTES (128 << 10)
#define PCRE_ARGUMENTS_REGISTER (UNWIND_ARM64 ? 23 : UNWIND_FP)
#define PCRE_MAX_BELOW_ARGUMENTS 6 /* in steps of the stack's alignment */
#define PCRE_STACK_ALIGNMENT 16

/* The start of PCRE2's jit_arguments. */
struct pcre_arguments {
	__u64 stack, position, begin, end;
};

WALK_FUNCTION int pcre_has_arguments(__u64 address)
{
	struct pcre_arguments arguments;

	return !walk_read(address, &arguments, sizeof(arguments)) && arguments.stack &&
	       arguments.begin && arguments.begin <= arguments.position &&
	       arguments.position <= arguments.end && !((arguments.end - arguments.begin) >> 31);
}

#if UNWIND_ARM64

#define PCRE_MAX_RULE_BYTES 32000 /* a rule's offsets have 16 bits */

/*
 * Its frame record lies at the bottom of its frame. At the bottom of the caller's lies that one's
 * record, or the arguments: with a stack protector, newer compilers put the record above them. The
 * caller's rule must confirm the guess. Returns enum stop.
 */
WALK_FUNCTION int pcre_step_match(void)
{
	struct walk *w = walk_current();
	__u64 sp, arguments, size;

	if (!w || !w->unwind.interrupted || w->is_32_bit)
		return STOP_NO_RULE;
	sp = w->unwind.regs[UNWIND_SP];
	arguments = w->unwind.regs[PCRE_ARGUMENTS_REGISTER];
	if (w->unwind.regs[UNWIND_FP] != sp || arguments - sp > PCRE_MAX_FRAME_BYTES ||
	    !pcre_has_arguments(arguments))
		return STOP_NO_RULE;
	size = walk_read_word(sp) - sp;
	if (size > arguments - sp)
		size = (arguments - sp) & -PCRE_STACK_ALIGNMENT;
	if (!size || size > PCRE_MAX_RULE_BYTES)
		return STOP_NO_RULE;
	w->rule = (struct unwind_rule){ .kind = UNWIND_OFFSET,
					.cfa_reg = UNWIND_FP,
					.cfa_off = (__s32)size,
					.ra_off = (__s16)(8 - size),
					.fp_off = (__s16)-size,
					.bx_off = UNWIND_LOST,
					.flags = UNWIND_GUESS };
	return walk_step();
}

#else

WALK_FUNCTION int pcre_is_return_slot(__u64 address)
{
	__u8 code[7];

	return !walk_read(walk_read_word(address) - sizeof(code), code, sizeof(code)) &&
	       unwind_ends_with_indirect_call(code);
}

/* It keeps no frame pointer. Returns enum stop. */
WALK_FUNCTION int pcre_step_match(void)
{
	struct walk *w = walk_current();
	__u64 sp, cfa;

	if (!w || !w->unwind.interrupted || w->is_32_bit)
		return STOP_NO_RULE;
	sp = w->unwind.regs[UNWIND_SP];
	cfa = w->unwind.regs[PCRE_ARGUMENTS_REGISTER];
	if (cfa - sp > PCRE_MAX_FRAME_BYTES || !pcre_has_arguments(cfa))
		return STOP_NO_RULE;
	cfa &= -PCRE_STACK_ALIGNMENT;
	for (int i = 0; i < PCRE_MAX_BELOW_ARGUMENTS; i++, cfa -= PCRE_STACK_ALIGNMENT) {
		if (!pcre_is_return_slot(cfa - sizeof(cfa)))
			continue;
		/* It has pushed rbx, r15, r14, r13 and rbp. */
		w->rule = (struct unwind_rule){ .kind = UNWIND_OFFSET,
						.cfa_reg = UNWIND_SP,
						.cfa_off = (__s32)(cfa - sp),
						.ra_off = -8,
						.bx_off = -16,
						.fp_off = -48,
						.flags = UNWIND_GUESS };
		return walk_step();
	}
	return STOP_NO_RULE;
}

#endif
