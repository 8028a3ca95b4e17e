/* From an address in the code that .NET has generated to its method's start, and its function. */
#pragma once

#include "interpreter_frames.h"
#include "unwind_step.h"

#define DOTNET_MAX_FRAGMENTS 16	  /* ranges of code that share 128 KB of addresses */
#define DOTNET_MAP_WORD_BYTES 256 /* of code, for each word of a heap's map */
#define DOTNET_MAX_MAP_WORDS 512  /* that are searched for a method's start */
#define DOTNET_MAX_HALVINGS 12	  /* of the list of a method's functions */

#define DOTNET_FUNCTION_BYTES \
	(UNWIND_ARM64 ? sizeof(struct dotnet_arm64_function) : sizeof(struct dotnet_function))

/* Declares the walk `w`, and the runtime's state `clr`. */
#define DOTNET_BEGIN(on_failure)                                  \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	struct walk *w = walk_current();                          \
	struct dotnet_walk *clr __attribute__((unused));          \
	if (!iw || !w)                                            \
		return on_failure;                                \
	clr = &iw->clr

/* A number of `size` bytes, or 0 if it cannot be read. */
UNWIND_INLINE __u64 dotnet_read(__u64 address, __u32 size)
{
	__u64 value = 0;

	walk_read(address, &value, size);
	return value;
}

/* The map of all code has five levels of 256 pointers, whose lowest bit is a flag. */
WALK_FUNCTION __u64 dotnet_find_section(__u64 address)
{
	DOTNET_BEGIN(0);
	__u64 at = clr->code_map, fragment[4];

	for (int shift = 49; shift >= 17; shift -= 8)
		at = walk_read_word(at + (address >> shift & 255) * sizeof(at)) & ~1ULL;
	for (int i = 0; i < DOTNET_MAX_FRAGMENTS && at; i++) {
		walk_read(at, fragment, sizeof(fragment));
		if (address - fragment[DOTNET_FRAGMENT_BEGIN / 8] <
		    fragment[DOTNET_FRAGMENT_END / 8] - fragment[DOTNET_FRAGMENT_BEGIN / 8])
			return fragment[DOTNET_FRAGMENT_SECTION / 8];
		at = fragment[DOTNET_FRAGMENT_NEXT / 8] & ~1ULL;
	}
	return 0;
}

/*
 * A heap's map has a nibble for each 32 bytes of code, which says where in them a method starts, or
 * is 0. From .NET 10, a word that lies wholly inside a method holds that method's start instead.
 *
 * Returns the last start up to `offset` that one word tells of, or 0.
 */
WALK_FUNCTION __u64 dotnet_start_in_word(__u64 map, __u64 offset)
{
	__u64 word = dotnet_read(map + offset / DOTNET_MAP_WORD_BYTES * 4, sizeof(__u32));

	if (word % 16 > 8)
		return (word & ~15ULL) + (word % 16 - 9) * 4;
	for (int i = 7; i >= 0 && word; i--, word >>= 4) {
		__u64 start = (offset & -DOTNET_MAP_WORD_BYTES) + 32UL * i + (word % 16 - 1) * 4;

		if (word % 16 && start <= offset)
			return start;
	}
	return 0;
}

/* Of the code that holds the address. 0 if none is found. */
WALK_FUNCTION __u64 dotnet_find_start(__u64 heap, __u64 address)
{
	__u64 base = walk_read_word(heap + DOTNET_HEAP_BASE), offset = address - base;
	__u64 map = walk_read_word(heap + DOTNET_HEAP_MAP);

	for (int i = 0; i < DOTNET_MAX_MAP_WORDS; i++) {
		__u64 start = dotnet_start_in_word(map, offset);

		if (start)
			return base + start;
		if (offset < DOTNET_MAP_WORD_BYTES)
			break;
		offset = (offset & -DOTNET_MAP_WORD_BYTES) - 1;
	}
	return 0;
}

/* Returns 1 if the nth of the current method's functions starts at or before `offset`. */
WALK_FUNCTION __u64 dotnet_function_has_begun(__u64 nth, __u64 offset)
{
	DOTNET_BEGIN(0);
	__u64 at = clr->header + DOTNET_HEADER_FUNCTIONS + nth * DOTNET_FUNCTION_BYTES;

	return nth < dotnet_read(clr->header + DOTNET_HEADER_NR_FUNCTIONS, sizeof(__u32)) &&
	       dotnet_read(at, sizeof(__u32)) <= offset;
}

/* The index of the function that holds `offset`. Most methods have only one. */
WALK_FUNCTION __u64 dotnet_find_function(__u64 offset)
{
	__u64 nth = 0;

	if (!dotnet_function_has_begun(1, offset))
		return 0;
	for (int bit = DOTNET_MAX_HALVINGS - 1; bit >= 0; bit--)
		nth |= dotnet_function_has_begun(nth | 1ULL << bit, offset) << bit;
	return nth;
}
