/* Where a JVM keeps its generated code, and how to get from an address to the blob that holds it.
 */
#pragma once

#include "interpreter_frames.h"

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_HOPS 64 /* each passes up to 254 segments, of 64 bytes or more */

#define HOTSPOT_MAX_FRAME_BYTES (1 << 20)
#define HOTSPOT_LOWEST_ADDRESS (1 << 20) /* below it is only what a null pointer leads to */

/*
 * A shape says how much of a compiled frame is on the stack. Unless it is whole, it has the
 * distance from sp to the caller's sp, and whether the caller's fp has been saved or is still in
 * its register.
 */
#define HOTSPOT_FRAME_WHOLE 0
#define HOTSPOT_HAS_SAVED_FP 2
#define HOTSPOT_PARTIAL(height) ((__u64)(height) << 2 | 1)
#define HOTSPOT_HEIGHT(shape) ((shape) >> 2)
#define HOTSPOT_CALL_BYTES (UNWIND_ARM64 ? 0 : 8) /* that a call pushes */
#define HOTSPOT_FRAME_NONE HOTSPOT_PARTIAL(HOTSPOT_CALL_BYTES)
#define HOTSPOT_FRAME_ONLY_FP (HOTSPOT_PARTIAL(16) | HOTSPOT_HAS_SAVED_FP)

/* Declares the walk `w`, the JVM's state `jvm`, and `at`, the offsets of this build. */
#define HOTSPOT_BEGIN(on_failure)                                 \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	struct walk *w = walk_current();                          \
	const struct hotspot_layout *at __attribute__((unused));  \
	struct hotspot_walk *jvm __attribute__((unused));         \
	if (!iw || !w)                                            \
		return on_failure;                                \
	jvm = &iw->jvm;                                           \
	at = &jvm->file.layout

/* Names lie in files that a JVM touches once, so the kernel may well have taken their pages. */
UNWIND_INLINE void hotspot_note_unread(__u64 address)
{
	struct interpreter_walk *iw = walk_current_interpreter();

	if (iw && address >= HOTSPOT_LOWEST_ADDRESS)
		iw->jvm.unread = address;
}

/* A number of `size` bytes, or 0 if it cannot be read. A call spares its callers' stacks. */
WALK_FUNCTION __u64 hotspot_read(__u64 address, __u64 size)
{
	__u64 value;

	if (walk_read_number(address, size, &value))
		hotspot_note_unread(address);
	return value;
}

UNWIND_INLINE __u64 hotspot_word(__u64 address)
{
	return hotspot_read(address, sizeof(__u64));
}

UNWIND_INLINE __s64 hotspot_int(__u64 address)
{
	return (__s32)hotspot_read(address, sizeof(__s32));
}

UNWIND_INLINE __u64 hotspot_part(__u64 blob, const struct hotspot_part *part)
{
	return (part->pointer ? hotspot_word(blob + part->pointer) : blob) +
	       (part->offset ? hotspot_int(blob + part->offset) : 0);
}

WALK_FUNCTION __u64 hotspot_add_entry(__u64 hash, __u64 address, __u64 load_bias)
{
	__u64 entry[HOTSPOT_ENTRY_WORDS];

	walk_read(address, entry, sizeof(entry));
	return hotspot_hash_entry(hash, entry, load_bias);
}

/* Containers share a libjvm.so, and the one that the layout came from may have forged it. */
WALK_FUNCTION int hotspot_layout_holds(void)
{
	HOTSPOT_BEGIN(false);
	__u64 hash = 0;

	for (__u32 i = 0; i < HOTSPOT_MAX_ENTRIES && i < jvm->file.nr_entries; i++)
		hash = hotspot_add_entry(hash, jvm->load_bias + jvm->file.entry_vaddrs[i],
					 jvm->load_bias);
	return hash == jvm->file.entries_hash &&
	       hotspot_int(jvm->load_bias + at->version_vaddr) == jvm->file.raw_version;
}

WALK_FUNCTION int hotspot_read_heap(__u32 nth, __u64 address)
{
	HOTSPOT_BEGIN(0);
	struct hotspot_heap *heap = &jvm->heaps[nth % HOTSPOT_MAX_HEAPS];

	heap->start = heap->end = 0;
	if (!address)
		return 0;
	heap->start = hotspot_word(address + at->heap_memory + at->space_start);
	heap->end = hotspot_word(address + at->heap_memory + at->space_end);
	heap->map = hotspot_word(address + at->heap_map + at->space_start);
	heap->shift = hotspot_int(address + at->heap_shift) & 31;
	return 0;
}

/*
 * Reads what never changes once a JVM has started. Returns false before that: the interpreter is
 * generated after the heaps are made.
 */
WALK_FUNCTION int hotspot_read_process(void)
{
	HOTSPOT_BEGIN(false);
	__u64 queue = hotspot_word(jvm->load_bias + at->interpreter_vaddr);
	__u64 heaps = jvm->load_bias + at->only_heap_vaddr, nr_heaps = 1;

	if (!queue)
		return false;
	jvm->interpreter_start = hotspot_word(queue + at->queue_start);
	jvm->interpreter_size_at = queue + at->queue_size;
	if (at->heaps_vaddr) {
		__u64 array = hotspot_word(jvm->load_bias + at->heaps_vaddr);

		nr_heaps = hotspot_int(array + at->array_length);
		heaps = hotspot_word(array + at->array_data);
	}
	for (__u32 i = 0; i < HOTSPOT_MAX_HEAPS; i++)
		hotspot_read_heap(i, i < nr_heaps ? hotspot_word(heaps + i * sizeof(heaps)) : 0);
	return true;
}

/* NULL if the address is in none. */
UNWIND_INLINE const struct hotspot_heap *hotspot_heap_at(const struct hotspot_walk *jvm,
							 __u64 address)
{
	for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++)
		if (address - jvm->heaps[i].start < jvm->heaps[i].end - jvm->heaps[i].start)
			return &jvm->heaps[i];
	return 0;
}

/* Each byte of a heap's map says how many segments to go back, and is 0 where a block begins. */
WALK_FUNCTION __u64 hotspot_find_block_start(__u64 in_map)
{
	for (int i = 0; i < HOTSPOT_MAX_HOPS; i++) {
		__u8 back;

		if (walk_read(in_map, &back, sizeof(back)) || back == HOTSPOT_FREE_SEGMENT)
			break;
		if (!back)
			return in_map;
		in_map -= back;
	}
	return 0;
}

/* 0 if no blob holds the address. */
WALK_FUNCTION __u64 hotspot_find_blob(__u64 address)
{
	HOTSPOT_BEGIN(0);
	const struct hotspot_heap *heap = hotspot_heap_at(jvm, address);
	__u64 first, block;

	if (!heap)
		return 0;
	first = hotspot_find_block_start(heap->map + ((address - heap->start) >> heap->shift));
	block = heap->start + ((first - heap->map) << heap->shift);
	return first && hotspot_read(block + at->block_is_used, 1) ? block + at->block_bytes : 0;
}
