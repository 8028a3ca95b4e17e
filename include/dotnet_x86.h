/*
 * The shape of a frame of .NET code on x86-64. Small methods keep no frame pointer, and that of a
 * method which has replaced a running one skips a caller. But all code has unwind codes in the
 * format of Windows, which describe its prologue, last instruction first. Epilogues are not
 * described, and have a fixed form: an addition to rsp, pops, and then a return or a tail call.
 *
 * The walker reads the JIT's codes with this, and the parser those of precompiled code.
 */
#pragma once

#include "dotnet_abi.h"
#include "unwind_state.h"

#define DOTNET_MAX_UNWIND_CODES 24
#define DOTNET_RBP 5

enum dotnet_operation {
	DOTNET_PUSH,
	DOTNET_ALLOCATE_LARGE,
	DOTNET_ALLOCATE_SMALL,
	DOTNET_SET_FP,
	DOTNET_SAVE,
	DOTNET_SAVE_FAR,
	DOTNET_SET_FP_FAR = 11,
};

/* The parts of a code. The first is the offset of the instruction that follows the operation. */
#define DOTNET_CODE_END(code) ((code)&0xffU)
#define DOTNET_CODE_OPERATION(code) ((code) >> 8 & 15U)
#define DOTNET_CODE_OPERAND(code) ((code) >> 12 & 15U)

/* For a function of which the first `nr_run` bytes have been run. Returns whether it can be read.
 */
UNWIND_INLINE int dotnet_prologue_begin(struct dotnet_prologue *p, const void *memory, __u64 info,
					__u32 nr_run)
{
	__u8 head[4]; /* the version, the prologue's size, and how many 16-bit words follow */

	if (unwind_read(memory, info, head, sizeof(head)))
		return 0;
	p->at = info + sizeof(head);
	p->end = p->at + head[2] * sizeof(__u16);
	p->nr_run = nr_run;
	p->height = p->uses_fp = 0;
	p->fp_height = -1;
	return (head[0] & 7) == 1 && head[2] <= DOTNET_MAX_UNWIND_CODES;
}

/* Undoes one operation. Returns 1, or 0 if none is left, or -1 if it is unknown. */
UNWIND_INLINE int dotnet_prologue_next(struct dotnet_prologue *p, const void *memory)
{
	__u32 operation, operand, nr_more = 0, more = 0;

	if (p->at >= p->end)
		return 0;
	if (unwind_read(memory, p->at, &p->code, sizeof(p->code)))
		return -1;
	operation = DOTNET_CODE_OPERATION(p->code);
	operand = DOTNET_CODE_OPERAND(p->code);
	if (operation == DOTNET_SAVE || (operation == DOTNET_ALLOCATE_LARGE && !operand))
		nr_more = sizeof(__u16);
	else if (operation == DOTNET_SAVE_FAR || operation == DOTNET_SET_FP_FAR ||
		 operation == DOTNET_ALLOCATE_LARGE)
		nr_more = sizeof(__u32);
	else if (operation > DOTNET_SET_FP)
		return -1;
	if (nr_more && unwind_read(memory, p->at + sizeof(p->code), &more, sizeof(more)))
		return -1;
	p->at += sizeof(p->code) + nr_more;
	if (DOTNET_CODE_END(p->code) > p->nr_run)
		return 1;

	if (operation == DOTNET_PUSH && operand == DOTNET_RBP)
		p->fp_height = (__s32)p->height;
	if (operation == DOTNET_PUSH)
		p->height += 8;
	else if (operation == DOTNET_ALLOCATE_SMALL)
		p->height += 8 + 8 * operand;
	else if (operation == DOTNET_ALLOCATE_LARGE)
		p->height += operand ? more : 8 * (more & 0xffff);
	p->uses_fp |= operation == DOTNET_SET_FP || operation == DOTNET_SET_FP_FAR;
	return 1;
}

/* A frame's shape in one word, which is never 0: the height, where rbp is saved, and flags. */
UNWIND_INLINE __u64 dotnet_shape(__u32 height, __s32 fp_height)
{
	__u16 fp_off = fp_height < 0 ? UNWIND_SAME : fp_height - height - 8;

	return (__u64)fp_off << 32 | height;
}

UNWIND_INLINE __u64 dotnet_prologue_shape(const struct dotnet_prologue *p)
{
	return p->uses_fp ? dotnet_shape(8, 0) | DOTNET_SHAPE_USES_FP
			  : dotnet_shape(p->height, p->fp_height);
}

UNWIND_INLINE void dotnet_shape_rule(__u64 shape, struct unwind_rule *rule)
{
	*rule = (struct unwind_rule){
		.kind = UNWIND_OFFSET,
		.cfa_reg = shape & DOTNET_SHAPE_USES_FP ? UNWIND_FP : UNWIND_SP,
		.cfa_off = (__s32)((__u32)shape + 8),
		.ra_off = -8,
		.fp_off = (__s16)(shape >> 32),
		.bx_off = UNWIND_LOST,
	};
}

/*
 * Whether the instruction that begins with the bytes of `code` leaves its function, which has
 * `size` bytes, of which `offset` come before it.
 */
UNWIND_INLINE int dotnet_is_exit(__u64 code, __u64 offset, __u64 size)
{
	__u8 prefix = (code & 0xf0) == 0x40 ? code : 0;

	if ((__u8)code == 0xc3) /* ret */
		return 1;
	if ((__u8)code == 0xe9) /* jmp */
		return offset + 5 + (__s32)(code >> 8) >= size;
	/* An indirect jump. That of a switch goes by a register, and has no REX.W. */
	code >>= prefix ? 8 : 0;
	return (code & 0x38ff) == 0x20ff && (prefix & 8 || (code & 0xc000) != 0xc000);
}
