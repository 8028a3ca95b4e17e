/* The parts of a step that are x86's own. Include unwind_step.h, not this. */
#pragma once

#include "unwind_state.h"

/* The layouts are the kernel's struct sigcontext_64 and sigcontext_32. */
UNWIND_INLINE enum stop unwind_signal(struct unwind_state *state, const void *memory,
				      const struct unwind_rule *rule)
{
	__u64 saved_sp = state->regs[UNWIND_SP] + rule->cfa_off;
	__u64 *regs = state->regs;

	if (rule->flags & UNWIND_32_BIT) {
		struct {
			__u32 di, si, fp, sp, bx, dx, cx, ax, trap, error, pc;
		} context;

		if (unwind_read(memory, saved_sp - 12, &context, sizeof(context)))
			return STOP_UNREADABLE_STACK;
#define UNWIND_COPY_CONTEXT()                 \
	do {                                  \
		regs[UNWIND_AX] = context.ax; \
		regs[UNWIND_DX] = context.dx; \
		regs[UNWIND_CX] = context.cx; \
		regs[UNWIND_BX] = context.bx; \
		regs[UNWIND_SI] = context.si; \
		regs[UNWIND_DI] = context.di; \
		regs[UNWIND_FP] = context.fp; \
		regs[UNWIND_SP] = context.sp; \
		state->pc = context.pc;       \
	} while (0)
		UNWIND_COPY_CONTEXT();
	} else {
		struct {
			__u64 di, si, fp, bx, dx, ax, cx, sp, pc;
		} context;

		if (unwind_read(memory, saved_sp - 120, &regs[UNWIND_R8], 64) ||
		    unwind_read(memory, saved_sp - 56, &context, sizeof(context)))
			return STOP_UNREADABLE_STACK;
		UNWIND_COPY_CONTEXT();
#undef UNWIND_COPY_CONTEXT
	}
	unwind_begin(state);
	return STOP_NOT_YET;
}

/* Whether `add $8,%rsp; ret` is next, as in the stubs of `python -X perf`, which leave fp alone. */
UNWIND_INLINE int unwind_pops_and_returns(const void *memory, __u64 pc)
{
	__u64 code = 0;

	return !unwind_read(memory, pc, &code, 5) && code == 0xc308c48348;
}

/*
 * The rule for generated code, which has no table and is assumed to keep a frame
 * pointer. In a prologue and at a return, fp is the caller's, and would skip it.
 */
UNWIND_INLINE void unwind_guess_rule(const struct unwind_state *state, const void *memory,
				     int is_32_bit, struct unwind_rule *rule)
{
	__s16 word = is_32_bit ? 4 : 8;
	__u8 code[3] = { 0 };

	*rule = (struct unwind_rule){
		.kind = UNWIND_OFFSET,
		.cfa_reg = UNWIND_FP,
		.cfa_off = 2 * word,
		.ra_off = (__s16)-word,
		.fp_off = (__s16)(-2 * word),
		.bx_off = UNWIND_LOST,
		.flags = UNWIND_GUESS | (is_32_bit ? UNWIND_32_BIT : 0),
	};
	if (!is_32_bit && unwind_pops_and_returns(memory, state->pc)) {
		rule->cfa_reg = UNWIND_SP;
		rule->fp_off = UNWIND_SAME;
		return;
	}
	if (!state->interrupted || unwind_read(memory, state->pc, code, sizeof(code)))
		return;
	if (code[0] == 0x55 || code[0] == 0xc3 || code[0] == 0xc2) { /* push %rbp; ret; ret $n */
		rule->cfa_reg = UNWIND_SP;
		rule->cfa_off = word;
		rule->fp_off = UNWIND_SAME;
	} else if (code[0] == 0x48 && ((code[1] == 0x89 && code[2] == 0xe5) ||
				       (code[1] == 0x8b && code[2] == 0xec))) { /* mov %rsp,%rbp */
		rule->cfa_reg = UNWIND_SP;
	}
}

/*
 * From Python 3.15 the JIT's code leaves fp at the frame of _PyJIT_Entry, which is known by how it
 * goes on after its prologue: mov %rdi,%r12; mov %rsi,%r13; mov...
 */
#define UNWIND_PYTHON_JIT_AT 14
#define UNWIND_PYTHON_JIT_CODE 0x8949f58949fc8949

/* Whether the call (E8) before pc goes to code that does not begin by saving fp, or to that one. */
UNWIND_INLINE int unwind_calls_stub(const void *memory, __u64 pc, const __u8 *call)
{
	const __u64 ones = 0x0101010101010101;
	__u64 start;

	pc += (__s32)(call[1] | call[2] << 8 | call[3] << 16 | (__u32)call[4] << 24);
	if (call[0] != 0xe8 || unwind_read(memory, pc, &start, sizeof(start)))
		return 0;
	start ^= 0x55 * ones; /* push %rbp becomes a zero byte */
	if (!((start - ones) & ~start & ones << 7))
		return 1;
	return !unwind_read(memory, pc + UNWIND_PYTHON_JIT_AT, &start, sizeof(start)) &&
	       start == UNWIND_PYTHON_JIT_CODE;
}

/* Whether the seven bytes end with an indirect call (FF /2). */
UNWIND_INLINE int unwind_ends_with_indirect_call(const __u8 code[7])
{
	/* By length: register or (register); disp8 or SIB; SIB and disp8; disp32; SIB and disp32 */
	return (code[5] == 0xff && ((code[6] & 0xf8) == 0xd0 || (code[6] & 0xf8) == 0x10)) ||
	       (code[4] == 0xff && ((code[5] & 0xf8) == 0x50 || code[5] == 0x14)) ||
	       (code[3] == 0xff && code[4] == 0x54) ||
	       (code[1] == 0xff && ((code[2] & 0xf8) == 0x90 || code[2] == 0x15)) ||
	       (code[0] == 0xff && (code[1] == 0x94 || code[1] == 0x14));
}

/*
 * When V8 gives up optimised code, it writes a frame for each call that was inlined. Those return
 * to the start of a builtin, which follows padding. No function begins as these builtins do:
 *
 *   mov n(%rbp),reg      mov %rax,n(%rsp)      mov %rax,%r10
 */
UNWIND_INLINE int unwind_resumes_v8_frame(const void *memory, __u64 pc)
{
	__u32 code;

	return pc % 32 == 0 && !unwind_read(memory, pc - 1, &code, sizeof(code)) &&
	       ((code & 0xc7fffbff) == 0x458b48cc || code == 0x848948cc || code == 0xd08b4ccc);
}

/*
 * Whether a guessed return address into a file's code can be right. A file reaches generated code
 * by an indirect call, or as V8 does by a call to a stub that jumps there, or by a frame that it
 * has written. Otherwise fp belonged to some outer function, and the frames between would be
 * skipped.
 */
UNWIND_INLINE int unwind_guess_is_sound(const struct unwind_state *state, const void *memory)
{
	__u8 code[7];

	return !unwind_read(memory, state->pc - sizeof(code), code, sizeof(code)) &&
	       (unwind_ends_with_indirect_call(code) ||
		unwind_calls_stub(memory, state->pc, &code[2]) ||
		unwind_resumes_v8_frame(memory, state->pc));
}

/*
 * Tells a return address from a pointer to a function: 1 if it may be the first, 0 if not, and -1
 * if the code cannot be read. Go's outermost frame follows the nop that begins runtime.goexit.
 */
UNWIND_INLINE int unwind_may_return_to(const void *memory, __u64 pc)
{
	__u8 code[7];

	if (unwind_read(memory, pc - sizeof(code), code, sizeof(code)))
		return -1;
	return code[2] == 0xe8 || (code[6] == 0x90 && pc % 16 == 1) ||
	       unwind_ends_with_indirect_call(code);
}
