/* The shape of the current frame of .NET's generated code, on arm64. */
#pragma once

#include "dotnet_arm64.h"
#include "dotnet_code.h"

#define DOTNET_MAX_PROLOGUE_BYTES 48 /* in which an instruction may have nothing to do with sp */
#define DOTNET_ARM64_SIZE_REGISTER 17

WALK_FUNCTION int dotnet_undo_operation(void)
{
	DOTNET_BEGIN(-1);

	return dotnet_arm64_next(&clr->arm64, 0);
}

/* Goes through one list of codes. Returns the shape that it leaves, or 0. */
WALK_FUNCTION __u64 dotnet_undo_list(__u32 offset, __u32 nr_skipped)
{
	DOTNET_BEGIN(0);
	int more = 1;

	dotnet_arm64_begin(&clr->arm64, offset, nr_skipped);
	for (int i = 0; i <= DOTNET_ARM64_MAX_CODES && more > 0; i++)
		more = dotnet_undo_operation();
	return more ? 0 : dotnet_arm64_shape(&clr->arm64);
}

/* Returns 1 if the nth epilogue starts at or before the instruction. */
WALK_FUNCTION __u64 dotnet_epilogue_has_begun(__u64 nth, __u32 instruction)
{
	DOTNET_BEGIN(0);
	__u32 entry;

	return nth < clr->arm64.nr_epilogues &&
	       !walk_read(clr->arm64.epilogues + nth * sizeof(entry), &entry, sizeof(entry)) &&
	       DOTNET_ARM64_EPILOGUE_START(entry) <= instruction;
}

/* The entry of the last epilogue that has begun, which there must be. */
UNWIND_INLINE __u32 dotnet_find_epilogue(const struct dotnet_arm64_frame *f, __u32 instruction)
{
	__u64 nth = 0;

	for (int bit = DOTNET_ARM64_EPILOGUE_BITS - 1; bit >= 0; bit--)
		nth |= dotnet_epilogue_has_begun(nth | 1ULL << bit, instruction) << bit;
	return dotnet_read(f->epilogues + nth * sizeof(__u32), sizeof(__u32));
}

/* Of a frame whose next instruction may be in its prologue or in an epilogue. */
UNWIND_INLINE __u64 dotnet_interrupted_shape(const struct dotnet_arm64_frame *f, __u32 instruction)
{
	__u64 in_body = dotnet_undo_list(0, 0), shape;
	__u32 nr_codes = f->nr_read, nr_after = f->nr_instructions - 1 - instruction, entry;

	if (!in_body)
		return 0;
	if (instruction < nr_codes)
		return dotnet_undo_list(0, nr_codes - instruction);
	if (f->ends_in_epilogue && nr_after < nr_codes)
		return dotnet_undo_list(0, nr_codes - nr_after);
	if (!dotnet_epilogue_has_begun(0, instruction))
		return in_body;
	entry = dotnet_find_epilogue(f, instruction);
	instruction -= DOTNET_ARM64_EPILOGUE_START(entry);
	if (instruction > DOTNET_ARM64_MAX_CODES)
		return in_body;
	shape = dotnet_undo_list(DOTNET_ARM64_EPILOGUE_CODES(entry), instruction);
	/* The end of a list stands for the instruction that leaves. */
	return shape && instruction > f->nr_read ? in_body : shape;
}

/*
 * The codes follow the method, and may lie in a page that is not mapped yet: the JIT has written it
 * at another address. A method's fp is its own but after an instruction that works on sp, or on
 * the register into which an epilogue loads the size of a large frame.
 */
UNWIND_INLINE __u64 dotnet_shape_without_codes(const struct unwind_state *state, __u64 offset)
{
	__u32 last = dotnet_read(state->pc - sizeof(last), sizeof(last));
	bool may_be_leaving = (last >> 5 & 31) == 31 || (last & 31) == DOTNET_ARM64_SIZE_REGISTER;

	if (state->interrupted && (offset < DOTNET_MAX_PROLOGUE_BYTES || may_be_leaving))
		return 0;
	return DOTNET_ARM64_GUESSED;
}

/* Of the current frame, in the method at clr->start. 0 if the pc is in none of its functions. */
WALK_FUNCTION __u64 dotnet_find_shape(void)
{
	DOTNET_BEGIN(0);
	__u64 functions = clr->header + DOTNET_HEADER_FUNCTIONS, shape, nth, offset;
	__u64 base = clr->start - dotnet_read(functions, sizeof(__u32));
	struct dotnet_arm64_function function;

	nth = dotnet_find_function(unwind_lookup_pc(&w->unwind) - base);
	walk_read(functions + nth * sizeof(function), &function, sizeof(function));
	offset = unwind_lookup_pc(&w->unwind) - base - function.start;
	if (!dotnet_arm64_open(&clr->arm64, 0, base + function.unwind_info))
		return nth || clr->arm64.nr_instructions
			       ? 0
			       : dotnet_shape_without_codes(&w->unwind, offset);
	if (offset / sizeof(__u32) >= clr->arm64.nr_instructions)
		return 0;
	shape = w->unwind.interrupted
			? dotnet_interrupted_shape(&clr->arm64, offset / sizeof(__u32))
			: dotnet_undo_list(0, 0);
	return shape && nth ? shape | DOTNET_SHAPE_IS_HANDLER : shape;
}

/*
 * A stub, such as the write barrier or the dispatch of an interface's method, jumps on and has no
 * frame. The runtime does not list them all. So one is also known by a link register that follows a
 * call in .NET's code. Returns its shape, or 0.
 */
WALK_FUNCTION __u64 dotnet_find_stub_shape(void)
{
	DOTNET_BEGIN(0);
	__u64 lr = w->unwind.regs[UNWIND_LR] & w->unwind.address_mask;

	if (!w->unwind.interrupted || unwind_may_return_to(0, lr) <= 0)
		return 0;
	return dotnet_find_section(lr) || dotnet_find_section(w->unwind.pc) ? DOTNET_ARM64_FRAMELESS
									    : 0;
}

UNWIND_INLINE void dotnet_frame_rule(__u64 shape, struct unwind_rule *rule)
{
	dotnet_arm64_rule(shape, rule);
}
