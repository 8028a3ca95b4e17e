/* The parts of a step that are arm64's own. Include unwind_step.h, not this. */
#pragma once

#include "unwind_state.h"

/* Call after filling pc, and regs with x0 to x30 and then sp. Leaves address_mask to the caller. */
UNWIND_INLINE void unwind_begin_in_kernel_order(struct unwind_state *state)
{
	__u64 *regs = state->regs, held;

#define UNWIND_SWAP(a, b)  \
	held = regs[a];    \
	regs[a] = regs[b]; \
	regs[b] = held;
	UNWIND_ARM64_SWAPS(UNWIND_SWAP)
#undef UNWIND_SWAP
	unwind_begin(state);
}

/* The layout is the kernel's struct sigcontext. */
UNWIND_INLINE enum stop unwind_signal(struct unwind_state *state, const void *memory,
				      const struct unwind_rule *rule)
{
	__u64 saved = state->regs[UNWIND_SP] + rule->cfa_off;

	/* A guess leaves sp in doubt: see below. */
	if (state->guessed)
		return STOP_BAD_FRAME;
	if (unwind_read(memory, saved, state->regs, sizeof(state->regs)) ||
	    unwind_read(memory, saved + sizeof(state->regs), &state->pc, sizeof(state->pc)))
		return STOP_UNREADABLE_STACK;
	unwind_begin_in_kernel_order(state);
	return STOP_NOT_YET;
}

/*
 * A frame record (fp and the return address) may lie anywhere in its frame, so a guess that it is
 * at the top can leave sp wrong. It was right if fp now points at the record that the rule expects.
 */
UNWIND_INLINE int unwind_fp_confirms(const struct unwind_state *state, const void *memory,
				     const struct unwind_rule *rule, __u64 cfa)
{
	__u64 fp = 0;

	return rule->fp_off < 0 && !(rule->flags & UNWIND_FP_ELSEWHERE) &&
	       !unwind_get(state, memory, rule, UNWIND_FP, &fp) && fp == cfa + rule->fp_off;
}

/* The end of unwind_step(), with state at the caller's frame. */
UNWIND_INLINE enum stop unwind_finish_step(struct unwind_state *state, const void *memory,
					   const struct unwind_rule *rule)
{
	__u64 fp = 0;

	state->pc &= state->address_mask;
	state->has_lr = rule->kind == UNWIND_GO_GROWTH || rule->flags & UNWIND_LR_AT_CFA;
	if (rule->flags & UNWIND_LR_AT_CFA) {
		if (unwind_read_word(memory, rule, state->regs[UNWIND_SP], &state->regs[UNWIND_LR]))
			return STOP_UNREADABLE_STACK;
		state->regs[UNWIND_SP] += 16;
	}
	/* musl's _start clears both and jumps on, so it has no frame whose rule could end a walk.
	 */
	if (!state->pc && !state->guessed && !unwind_get(state, memory, rule, UNWIND_FP, &fp) &&
	    !fp)
		return STOP_WHOLE;
	return STOP_NOT_YET;
}

/*
 * In a prologue or an epilogue, where fp is the caller's and the return address is in the link
 * register, how far the CFA is above sp. Elsewhere -1. code[1] is the next instruction to run.
 */
UNWIND_INLINE __s32 unwind_height_without_record(const __u32 code[3])
{
	const __u32 pair_mask = 0xfe407fff, save_record = 0xa8007bfd, load_record = 0xa8407bfd;

	if ((code[1] & 0xffc003ff) == 0x910003fd) /* add x29, sp, #n */
		return (__s32)(code[1] >> 10 & 0xfff) + 16;
	if ((code[1] & 0xffe07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #n] */
		return (__s32)(code[1] >> 15 & 0x3f) * 8 + 16;
	if ((code[1] & pair_mask) == save_record || (code[2] & pair_mask) == save_record ||
	    (code[0] & pair_mask) == load_record ||
	    (code[1] & 0xfffff000) == 0xd65f0000 || /* ret */
	    (code[1] & 0xffffff3f) == 0xd503233f)   /* paciasp, autiasp, and the same with key B */
		return 0;
	return -1;
}

/*
 * V8's regular expressions save x19 to x28 above their frame record. They are known by the four
 * arguments that they keep below it, and by a fifth that their caller has left on the stack.
 */
#define UNWIND_REGEXP_SAVED_BYTES 80

UNWIND_INLINE int unwind_is_v8_regexp(const void *memory, __u64 fp)
{
	const __u64 not_of_address = 0xffff000000000007, tag = 1, most_frame_types = 256;
	struct {
		__u64 text, nr_results, is_from_script, isolate;
	} kept;
	__u64 word;

	if (unwind_read(memory, fp - sizeof(word), &word, sizeof(word)) || word & tag)
		return 0;
	/* In all but the oldest versions, the frame's type and a word of padding come first. */
	return !unwind_read(memory, fp - sizeof(kept) - (word < most_frame_types ? 16 : 0), &kept,
			    sizeof(kept)) &&
	       (kept.text & not_of_address) == tag && (__u32)kept.nr_results < 1 << 20 &&
	       (__u32)kept.is_from_script <= 1 && kept.isolate >> 16 &&
	       !(kept.isolate & not_of_address) &&
	       !unwind_read(memory, fp + 16 + UNWIND_REGEXP_SAVED_BYTES, &word, sizeof(word)) &&
	       (word & not_of_address) == tag;
}

/* The rule for generated code, which has no table and is assumed to keep a frame record. */
UNWIND_INLINE void unwind_guess_rule(const struct unwind_state *state, const void *memory,
				     int is_32_bit, struct unwind_rule *rule)
{
	__u32 code[3] = { 0 };
	__s32 height;
	__u64 fp = 0;

	*rule = (struct unwind_rule){
		.kind = is_32_bit ? UNWIND_NONE : UNWIND_OFFSET,
		.cfa_reg = UNWIND_FP,
		.cfa_off = 16,
		.ra_off = -8,
		.fp_off = -16,
		.bx_off = UNWIND_LOST,
		.flags = UNWIND_GUESS,
	};
	/* A regular expression calls no generated code, so no guess leads to it. */
	if (!state->guessed && !unwind_get(state, memory, rule, UNWIND_FP, &fp) &&
	    unwind_is_v8_regexp(memory, fp)) {
		rule->cfa_off += UNWIND_REGEXP_SAVED_BYTES;
		rule->ra_off -= UNWIND_REGEXP_SAVED_BYTES;
		rule->fp_off -= UNWIND_REGEXP_SAVED_BYTES;
	}
	if (!state->interrupted || unwind_read(memory, state->pc, &code[1], sizeof(*code)))
		return;
	/* Either neighbour may lie in a page that is not mapped. */
	unwind_read(memory, state->pc - 4, &code[0], sizeof(*code));
	unwind_read(memory, state->pc + 4, &code[2], sizeof(*code));
	height = unwind_height_without_record(code);
	if (height < 0)
		return;
	rule->cfa_reg = UNWIND_SP;
	rule->cfa_off = height;
	rule->ra_off = UNWIND_LR;
	rule->fp_off = UNWIND_SAME;
	rule->flags |= UNWIND_RA_IN_REG;
}

/* Whether `call`, before pc, is a bl to code that does not begin by making room on the stack. */
UNWIND_INLINE int unwind_calls_frameless(const void *memory, __u64 pc, __u32 call)
{
	__s64 distance = (__s32)(call << 6) >> 4;
	__u32 start[4];

	if ((call & 0xfc000000) != 0x94000000 ||
	    unwind_read(memory, pc - sizeof(call) + distance, start, sizeof(start)))
		return 0;
	for (int i = 0; i < 4; i++)
		if ((start[i] & 0xff8003ff) == 0xd10003ff || /* sub sp, sp, #n */
		    (start[i] & 0x3bc003e0) == 0x298003e0 || /* stp a, b, [sp, #n]! */
		    (start[i] & 0x3b600fe0) == 0x38000fe0)   /* str a, [sp, #n]! */
			return 0;
	return 1;
}

/*
 * When V8 gives up optimised code, it writes a frame for each call that was inlined. Those return
 * to the start of a builtin. V8 pads before those with 0xcc bytes, which no compiler does on arm64.
 */
UNWIND_INLINE int unwind_resumes_v8_frame(const void *memory, __u64 pc)
{
	__u32 code;

	return pc % 32 == 0 && !unwind_read(memory, pc - sizeof(code), &code, sizeof(code)) &&
	       code == 0xcccccccc;
}

/*
 * Whether a guessed return address into a file's code can be right. A file reaches generated code
 * by blr, or as V8 does by a call to a stub that jumps there, or by a frame that it has written.
 * Otherwise fp belonged to some outer function.
 */
UNWIND_INLINE int unwind_guess_is_sound(const struct unwind_state *state, const void *memory)
{
	__u32 code;

	return !unwind_read(memory, state->pc - sizeof(code), &code, sizeof(code)) &&
	       ((code & 0xfefff000) == 0xd63f0000 ||
		unwind_calls_frameless(memory, state->pc, code) ||
		unwind_resumes_v8_frame(memory, state->pc));
}

/*
 * Tells a return address from a pointer to a function: 1 if it may be the first, 0 if not, and -1
 * if the code cannot be read.
 */
UNWIND_INLINE int unwind_may_return_to(const void *memory, __u64 pc)
{
	__u32 code;

	if (unwind_read(memory, pc - sizeof(code), &code, sizeof(code)))
		return -1;
	return (code & 0xfc000000) == 0x94000000 || /* bl */
	       (code & 0xfefff000) == 0xd63f0000 || /* blr */
	       code == 0xaa0003e0; /* mov x0, x0, which Go's outermost frame follows */
}
