/*
 * The shape of a frame of .NET code on arm64. The frame record, which is fp and the return address,
 * may lie anywhere in a frame, and an exception handler runs with the fp of its method. But all
 * code has unwind codes in the format of Windows: one for each instruction of the prologue, last
 * first, and likewise lists for the epilogues, first instruction first. So to stand in the middle
 * of either is to skip some codes.
 *
 * The walker reads the JIT's codes with this, and the parser those of precompiled code.
 */
#pragma once

#include "dotnet_abi.h"
#include "unwind_state.h"

#define DOTNET_ARM64_MAX_CODES 32 /* in one list */
#define DOTNET_ARM64_EPILOGUE_BITS 10
#define DOTNET_ARM64_FP 29

/* The parts of an entry in the list of epilogues. */
#define DOTNET_ARM64_EPILOGUE_START(entry) ((entry)&0x3ffffU) /* in instructions */
#define DOTNET_ARM64_EPILOGUE_CODES(entry) ((entry) >> 22)    /* in bytes from the prologue's */

/* Each is the lowest first byte of its kind. "Push" also moves sp, and "save" does not. */
enum dotnet_arm64_operation {
	DOTNET_ARM64_ALLOCATE_SMALL = 0x00,
	DOTNET_ARM64_PUSH_FIRST_PAIR = 0x20,
	DOTNET_ARM64_SAVE_RECORD = 0x40,
	DOTNET_ARM64_PUSH_RECORD = 0x80,
	DOTNET_ARM64_ALLOCATE_MEDIUM = 0xc0,
	DOTNET_ARM64_SAVE_PAIR = 0xc8,
	DOTNET_ARM64_PUSH_PAIR = 0xcc,
	DOTNET_ARM64_SAVE_ONE = 0xd0,
	DOTNET_ARM64_PUSH_ONE = 0xd4,
	DOTNET_ARM64_SAVE_WITH_LR = 0xd6,
	DOTNET_ARM64_SAVE_FLOATS = 0xd8,
	DOTNET_ARM64_PUSH_FLOATS = 0xda,
	DOTNET_ARM64_SAVE_FLOAT = 0xdc,
	DOTNET_ARM64_PUSH_FLOAT = 0xde,
	DOTNET_ARM64_ALLOCATE_VECTORS = 0xdf,
	DOTNET_ARM64_ALLOCATE_LARGE = 0xe0,
	DOTNET_ARM64_SET_FP = 0xe1,
	DOTNET_ARM64_SET_FP_ABOVE = 0xe2,
	DOTNET_ARM64_NOTHING = 0xe3,
	DOTNET_ARM64_END = 0xe4,
	DOTNET_ARM64_SAVE_NEXT_PAIR = 0xe6,
};

/* Returns whether the codes can be read. f->nr_instructions may be known even if not. */
UNWIND_INLINE int dotnet_arm64_open(struct dotnet_arm64_frame *f, const void *memory, __u64 info)
{
	__u32 head[2], nr_words;

	f->nr_instructions = 0;
	if (unwind_read(memory, info, head, sizeof(head)))
		return 0;
	f->nr_instructions = DOTNET_ARM64_NR_INSTRUCTIONS(head[0]);
	f->ends_in_epilogue = head[0] >> 21 & 1;
	f->nr_epilogues = head[0] >> 22 & 31;
	nr_words = head[0] >> 27;
	f->epilogues = info + sizeof(*head);
	if (!f->nr_epilogues && !nr_words) { /* they did not fit */
		f->nr_epilogues = head[1] & 0xffff;
		nr_words = head[1] >> 16 & 0xff;
		f->epilogues += sizeof(*head);
	}
	f->codes = f->epilogues + f->nr_epilogues * sizeof(__u32);
	f->end = f->codes + nr_words * sizeof(__u32);
	/* The version is 0. The runtime's compilers let a last epilogue have no codes of its own.
	 */
	return !(head[0] >> 18 & 3) && !(f->ends_in_epilogue && f->nr_epilogues) &&
	       !(f->nr_epilogues >> DOTNET_ARM64_EPILOGUE_BITS);
}

/* Goes to the list that lies `offset` bytes after the prologue's. */
UNWIND_INLINE void dotnet_arm64_begin(struct dotnet_arm64_frame *f, __u32 offset, __u32 nr_skipped)
{
	f->at = f->codes + offset;
	f->nr_skipped = nr_skipped;
	f->nr_read = f->nr_next_pairs = 0;
	f->height = f->record = 0;
	f->has_record = f->uses_fp = 0;
}

/* A pair of registers lies `offset` above sp. The pairs of the last few codes follow it. */
UNWIND_INLINE void dotnet_arm64_find_record(struct dotnet_arm64_frame *f, __u32 first, __u32 offset)
{
	if (first + 2 * f->nr_next_pairs == DOTNET_ARM64_FP) {
		f->record = f->height + (__s32)(offset + 16 * f->nr_next_pairs);
		f->has_record = 1;
	}
}

/* `code` has the code's bytes from the top down. Returns whether the operation is known. */
UNWIND_INLINE int dotnet_arm64_undo(struct dotnet_arm64_frame *f, __u32 code)
{
	__u32 op = code >> 24, wide = code >> 16, reg = 19 + (wide >> 6 & 15), nr_words = 0;

	if (op < DOTNET_ARM64_PUSH_FIRST_PAIR) {
		nr_words = 2 * op;
	} else if (op < DOTNET_ARM64_SAVE_RECORD) {
		dotnet_arm64_find_record(f, 19, 0);
		nr_words = op & 31;
	} else if (op < DOTNET_ARM64_PUSH_RECORD) {
		dotnet_arm64_find_record(f, DOTNET_ARM64_FP, 8 * (op & 63));
	} else if (op < DOTNET_ARM64_ALLOCATE_MEDIUM) {
		dotnet_arm64_find_record(f, DOTNET_ARM64_FP, 0);
		nr_words = (op & 63) + 1;
	} else if (op < DOTNET_ARM64_SAVE_PAIR) {
		nr_words = 2 * (wide & 0x7ff);
	} else if (op < DOTNET_ARM64_PUSH_PAIR) {
		dotnet_arm64_find_record(f, reg, 8 * (wide & 63));
	} else if (op < DOTNET_ARM64_SAVE_ONE) {
		dotnet_arm64_find_record(f, reg, 0);
		nr_words = (wide & 63) + 1;
	} else if (op < DOTNET_ARM64_PUSH_ONE) {
		return reg < DOTNET_ARM64_FP; /* the compilers never split a record */
	} else if (op < DOTNET_ARM64_SAVE_WITH_LR) {
		f->height += (__s32)(8 * ((wide & 31) + 1));
		return 19 + (wide >> 5 & 15) < DOTNET_ARM64_FP;
	} else if (op < DOTNET_ARM64_SAVE_FLOATS) {
		return 0;
	} else if (op < DOTNET_ARM64_PUSH_FLOAT) {
		nr_words = (op & ~1U) == DOTNET_ARM64_PUSH_FLOATS ? (wide & 63) + 1 : 0;
	} else if (op == DOTNET_ARM64_PUSH_FLOAT) {
		nr_words = (wide & 31) + 1;
	} else if (op == DOTNET_ARM64_ALLOCATE_LARGE) {
		nr_words = 2 * (code & 0xffffff);
	} else if (op == DOTNET_ARM64_SET_FP || op == DOTNET_ARM64_SET_FP_ABOVE) {
		f->height = op == DOTNET_ARM64_SET_FP ? 0 : -8 * (__s32)(wide & 0xff);
		f->uses_fp = 1;
		return !f->has_record;
	} else {
		f->nr_next_pairs += op == DOTNET_ARM64_SAVE_NEXT_PAIR;
		return op == DOTNET_ARM64_SAVE_NEXT_PAIR || op == DOTNET_ARM64_NOTHING;
	}
	f->nr_next_pairs = 0;
	f->height += (__s32)(8 * nr_words);
	return f->height < 1 << 28;
}

/* Takes one code. Returns 1, or 0 at the end of its list, or -1 if it is unknown or one too many.
 */
UNWIND_INLINE int dotnet_arm64_next(struct dotnet_arm64_frame *f, const void *memory)
{
	__u32 code, op;

	if (f->at >= f->end || unwind_read(memory, f->at, &code, sizeof(code)))
		return -1;
	code = __builtin_bswap32(code);
	op = code >> 24;
	if (op == DOTNET_ARM64_END)
		return 0;
	if (op == DOTNET_ARM64_ALLOCATE_LARGE)
		f->at += 4;
	else if (op == DOTNET_ARM64_SET_FP_ABOVE ||
		 (op >= DOTNET_ARM64_ALLOCATE_MEDIUM && op < DOTNET_ARM64_ALLOCATE_LARGE))
		f->at += 2;
	else
		f->at++;
	if (++f->nr_read > DOTNET_ARM64_MAX_CODES)
		return -1;
	return f->nr_read <= f->nr_skipped || dotnet_arm64_undo(f, code) ? 1 : -1;
}

/*
 * A frame's shape in one word, which is never 0: the height of the CFA, where the record lies from
 * there, and flags. These two need no codes.
 */
#define DOTNET_ARM64_FRAMELESS ((__u64)UNWIND_SAME << 32)
#define DOTNET_ARM64_GUESSED (DOTNET_SHAPE_IS_GUESS | DOTNET_SHAPE_USES_FP | 0xfff0ULL << 32 | 16)

/* After the end of a list. 0 if no rule can hold it. */
UNWIND_INLINE __u64 dotnet_arm64_shape(const struct dotnet_arm64_frame *f)
{
	__s32 from_cfa = f->record - f->height;

	if (f->height < 0 || (f->has_record && from_cfa > -16))
		return 0;
	if (f->has_record && from_cfa != (__s16)from_cfa)
		return f->uses_fp && !f->record ? DOTNET_ARM64_GUESSED : 0;
	return (f->has_record ? (__u64)(__u16)from_cfa << 32 : DOTNET_ARM64_FRAMELESS) |
	       (f->uses_fp ? DOTNET_SHAPE_USES_FP : 0) | (__u32)f->height;
}

UNWIND_INLINE void dotnet_arm64_rule(__u64 shape, struct unwind_rule *rule)
{
	__s16 record = (__s16)(shape >> 32);

	*rule = (struct unwind_rule){
		.kind = UNWIND_OFFSET,
		.cfa_reg = shape & DOTNET_SHAPE_USES_FP ? UNWIND_FP : UNWIND_SP,
		.cfa_off = (__s32)shape,
		.ra_off = (__s16)(record == UNWIND_SAME ? UNWIND_LR : record + 8),
		.fp_off = record,
		.bx_off = UNWIND_LOST,
		.flags = (record == UNWIND_SAME ? UNWIND_RA_IN_REG : 0) |
			 (shape & DOTNET_SHAPE_IS_GUESS ? UNWIND_GUESS : 0),
	};
}
