/* The shape of the current frame of .NET's generated code, on x86-64. */
#pragma once

#include "dotnet_code.h"
#include "dotnet_x86.h"

#define DOTNET_MAX_POPS 8
#define DOTNET_MAX_PROLOGUE_BYTES 48 /* until rbp is set */
#define DOTNET_MAX_STUB_BYTES 24     /* that a stub pushes */

/* The shape of a frame at an instruction of an epilogue, after its addition to rsp. Otherwise 0. */
WALK_FUNCTION __u64 dotnet_epilogue_shape(__u64 pc, __u64 offset, __u64 size)
{
	__s32 fp_height = -1;
	__u32 height = 0;

	if (dotnet_is_exit(walk_read_word(pc), offset, size))
		return dotnet_shape(0, -1);
	for (int i = 0; i < DOTNET_MAX_POPS; i++, height += 8) {
		__u64 code = dotnet_read(pc, sizeof(__u16));

		if ((code & 0xf8) != 0x58 && (code & 0xf8ff) != 0x5841)
			break;
		if ((__u8)code == 0x58 + DOTNET_RBP)
			fp_height = (__s32)height;
		pc += 2 - (code >> 4 & 1); /* 0x41 is a prefix */
	}
	return height ? dotnet_shape(height, fp_height) : 0;
}

WALK_FUNCTION int dotnet_undo_operation(void)
{
	DOTNET_BEGIN(-1);

	return dotnet_prologue_next(&clr->prologue, 0);
}

/*
 * The codes follow the method, and may lie in a page that is not mapped yet: the JIT has written it
 * at another address. A method that begins by saving rbp keeps a frame pointer.
 */
UNWIND_INLINE __u64 dotnet_shape_without_codes(__u64 start, __u64 offset)
{
	if (offset < DOTNET_MAX_PROLOGUE_BYTES || dotnet_read(start, 1) != 0x50 + DOTNET_RBP)
		return 0;
	return dotnet_shape(8, 0) | DOTNET_SHAPE_USES_FP;
}

/* Of the current frame, in the method at clr->start. 0 if the pc is in none of its functions. */
WALK_FUNCTION __u64 dotnet_find_shape(void)
{
	DOTNET_BEGIN(0);
	__u64 functions = clr->header + DOTNET_HEADER_FUNCTIONS, shape = 0, nth, offset;
	__u64 base = clr->start - dotnet_read(functions, sizeof(__u32));
	struct dotnet_function function;
	int more = 1;

	nth = dotnet_find_function(unwind_lookup_pc(&w->unwind) - base);
	walk_read(functions + nth * sizeof(function), &function, sizeof(function));
	offset = w->unwind.pc - base - function.start;
	if (unwind_lookup_pc(&w->unwind) - base >= function.end)
		return 0;
	if (w->unwind.interrupted)
		shape = dotnet_epilogue_shape(w->unwind.pc, offset, function.end - function.start);
	if (!shape &&
	    !dotnet_prologue_begin(&clr->prologue, 0, base + function.unwind_info, offset))
		return nth ? 0 : dotnet_shape_without_codes(clr->start, offset);
	for (int i = 0; i <= DOTNET_MAX_UNWIND_CODES && more > 0 && !shape; i++)
		more = dotnet_undo_operation();
	if (more < 0)
		return 0;
	return (shape ?: dotnet_prologue_shape(&clr->prologue)) |
	       (nth ? DOTNET_SHAPE_IS_HANDLER : 0);
}

/*
 * A stub, such as the write barrier or the dispatch of an interface's method, jumps on and has no
 * unwind codes. The runtime does not list them all. So one is known by a return address at or near
 * the top of the stack, in a slot that has the alignment of a call. Returns its shape, or 0.
 */
WALK_FUNCTION __u64 dotnet_find_stub_shape(void)
{
	DOTNET_BEGIN(0);
	__u64 sp = w->unwind.regs[UNWIND_SP];

	if (!w->unwind.interrupted)
		return 0;
	for (__u32 i = 0; i <= DOTNET_MAX_STUB_BYTES / 16; i++) {
		__u64 height = 16UL * i + (~sp & 8), pc = walk_read_word(sp + height);

		if (unwind_may_return_to(0, pc) > 0 && (!height || dotnet_find_section(pc)))
			return dotnet_shape(height, -1);
	}
	return 0;
}

UNWIND_INLINE void dotnet_frame_rule(__u64 shape, struct unwind_rule *rule)
{
	dotnet_shape_rule(shape, rule);
}
