/*
 * V8's step inside the native walk, on x86-64. Optimised code keeps a frame pointer, but runs a few
 * instructions before it builds its frame, and a few after it has left it. There the frame pointer
 * is the caller's, and following it would skip the caller:
 *
 *   mov -n(%rcx),%rbx;  testb $n,n(%rbx);  jnz given_up;  push %rbp;  mov %rsp,%rbp
 *   ...
 *   pop %rbp;  cmp $n,%rcx;  jg 1f;  ret $n
 *   1: pop %r10;  lea (%rsp,%rcx,8),%rsp;  push %r10;  ret
 *
 * The last line drops arguments that the function does not declare. Maglev has r8 and r9 for rcx
 * and r10.
 */
#pragma once

#include "walk_step.h"

#define V8_MAX_FRAMELESS_INSTRUCTIONS 3
#define V8_BUILD_FRAME 0xe5894855 /* push %rbp; mov %rsp,%rbp */
#define V8_RETURN 0xc2

/* From the pop on, with each pair of registers. */
#define V8_DROP_BY_R10 0x5241cc248d485a41ULL
#define V8_DROP_BY_R9 0x5141c4248d4a5941ULL
#define V8_DROP_LEA_AT 2
#define V8_DROP_PUSH_AT 6

/* For an instruction above that leaves sp and fp alone: how far on a next one is. Otherwise 0. */
UNWIND_INLINE __u32 v8_frameless_bytes(__u64 code)
{
	switch (code & 0xffff) {
	case 0x037f: /* jg */
		return 2;
	case 0x43f6: /* testb */
		return 4;
	case 0x850f: /* jnz */
	case 0x8f0f: /* jg */
		return 6;
	case 0x0574: /* Node 18 has a jz over a jmp */
		return 7;
	default:
		code &= 0xffffff; /* the mov, and the two forms of the cmp */
		return code == 0x598b48 || code == 0xf98348 || code == 0xf88349 ? 4 : 0;
	}
}

/* Whether only such instructions lie between pc and the building of a frame, or a return. */
WALK_FUNCTION int v8_is_outside_frame(__u64 pc)
{
	__u64 code = walk_read_word(pc);

	for (int i = 0; i < V8_MAX_FRAMELESS_INSTRUCTIONS && v8_frameless_bytes(code); i++) {
		pc += v8_frameless_bytes(code);
		code = walk_read_word(pc);
	}
	return (__u32)code == V8_BUILD_FRAME || (__u8)code == V8_RETURN || code == V8_DROP_BY_R10 ||
	       code == V8_DROP_BY_R9;
}

/* The register that holds the return address while arguments are dropped, or 0. */
UNWIND_INLINE __s16 v8_return_register(__u64 pc)
{
	__u64 code = walk_read_word(pc - V8_DROP_LEA_AT);

	if (code != V8_DROP_BY_R10 && code != V8_DROP_BY_R9)
		code = walk_read_word(pc - V8_DROP_PUSH_AT);
	return (__s16)(code == V8_DROP_BY_R10  ? UNWIND_R8 + 2
		       : code == V8_DROP_BY_R9 ? UNWIND_R8 + 1
					       : 0);
}

/* Returns enum stop. */
WALK_FUNCTION int v8_step_frameless(void)
{
	struct walk *w = walk_current();
	__s16 reg;

	if (UNWIND_ARM64 || !w || !w->unwind.interrupted || w->is_32_bit)
		return STOP_NO_RULE;
	reg = v8_return_register(w->unwind.pc);
	if (!reg && !v8_is_outside_frame(w->unwind.pc))
		return STOP_NO_RULE;
	w->rule = (struct unwind_rule){ .kind = UNWIND_OFFSET,
					.cfa_reg = UNWIND_SP,
					.cfa_off = reg ? 0 : 8,
					.ra_off = (__s16)(reg ?: -8),
					.fp_off = UNWIND_SAME,
					.bx_off = UNWIND_LOST,
					.flags = UNWIND_GUESS | (reg ? UNWIND_RA_IN_REG : 0) };
	return walk_step();
}
