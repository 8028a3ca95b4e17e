/*
 * From an address in the code that .NET has generated to its site: the method, its assembly, and
 * the shape of its frame.
 */
#pragma once

#include "dotnet_bounds.h"
#include "dotnet_code.h"

/* Each has dotnet_find_shape(), dotnet_find_stub_shape() and dotnet_frame_rule(). */
#if UNWIND_ARM64
#include "dotnet_frame_arm64.h"
#else
#include "dotnet_frame_x86.h"
#endif

#define DOTNET_BOUNDS_PER_BATCH 64 /* and as many batches */

#define DOTNET_SECTION_IS_FREEABLE 1
#define DOTNET_SECTION_IS_HEAP 2
#define DOTNET_METHOD_KIND 7
#define DOTNET_METHOD_DYNAMIC 7
#define DOTNET_HAS_PATCHPOINTS 1
#define DOTNET_HAS_RICH_INFO 2

/* The list follows a byte of flags, and the parts that those announce. */
WALK_FUNCTION int dotnet_open_bounds(void)
{
	DOTNET_BEGIN(0);
	__u64 at = walk_read_word(clr->header + DOTNET_HEADER_DEBUG_INFO);
	__u64 flags = dotnet_read(at++, 1);

	if (flags & DOTNET_HAS_PATCHPOINTS)
		at += clr->layout.patchpoint_bytes +
		      4 * dotnet_read(at + clr->layout.patchpoint_nr_locals, sizeof(__u32));
	if (flags & DOTNET_HAS_RICH_INFO)
		at += 4 + dotnet_read(at, sizeof(__u32));
	dotnet_bounds_begin(&clr->bounds, 0, at, clr->layout.has_packed_bounds);
	return flags <= (DOTNET_HAS_PATCHPOINTS | DOTNET_HAS_RICH_INFO);
}

WALK_FUNCTION int dotnet_next_bound(__u32 offset)
{
	DOTNET_BEGIN(0);

	return dotnet_bounds_next(&clr->bounds, 0, offset);
}

/* Returns whether the entry for `offset` may be still to come. */
WALK_FUNCTION int dotnet_pass_bounds(__u32 offset)
{
	for (int i = 0; i < DOTNET_BOUNDS_PER_BATCH; i++)
		if (!dotnet_next_bound(offset))
			return false;
	return true;
}

UNWIND_INLINE __u32 dotnet_find_il_offset(const struct dotnet_walk *clr, __u32 offset)
{
	if (!walk_wants_lines() || !dotnet_open_bounds())
		return DOTNET_NO_IL;
	for (int i = 0; i < DOTNET_BOUNDS_PER_BATCH; i++)
		if (!dotnet_pass_bounds(offset))
			return clr->bounds.il_offset;
	return DOTNET_NO_IL;
}

/* Methods lie in chunks, which hold their type and the upper bits of their rows. */
UNWIND_INLINE void dotnet_read_method(struct dotnet_walk *clr, __u32 offset)
{
	__u64 head = walk_read_word(clr->method), low_bits = (1 << DOTNET_ROW_END_BITS) - 1;
	__u64 index = head >> 8 * DOTNET_METHOD_CHUNK_INDEX & 0xff;
	__u64 chunk = clr->method - index * sizeof(head) - DOTNET_CHUNK_BYTES, module, row;

	clr->site.image = 0;
	if ((head >> 8 * DOTNET_METHOD_FLAGS & DOTNET_METHOD_KIND) == DOTNET_METHOD_DYNAMIC) {
		clr->site.position = 0;
		return;
	}
	row = dotnet_read(chunk + DOTNET_CHUNK_ROW_START, sizeof(__u16)) << DOTNET_ROW_END_BITS |
	      (head >> 8 * DOTNET_METHOD_ROW_END & low_bits);
	module = walk_read_word(walk_read_word(chunk + DOTNET_CHUNK_TYPE) + DOTNET_TYPE_MODULE);
	clr->site.image = walk_read_word(module + clr->layout.module_image);
	clr->site.position = dotnet_position(
		dotnet_read(module + clr->layout.module_nr_methods, sizeof(__u32)) - 1, row,
		dotnet_find_il_offset(clr, offset));
}

UNWIND_INLINE bool dotnet_recall_site(struct dotnet_site *site, __u64 key)
{
	return (site->shape = walk_recall(key)) && (site->position = walk_recall(key + 1)) &&
	       (site->image = walk_recall(key + 2));
}

/*
 * Sets clr->site for the current frame. Its position is 0 for a method that was made at run time,
 * which is then clr->method. Returns false if the code is no method's, or if the method cannot be
 * read, which clr->is_in_method tells apart.
 *
 * The sites of calls are cached, unless their code may be freed.
 */
WALK_FUNCTION int dotnet_find_site(void)
{
	DOTNET_BEGIN(false);
	__u64 pc = unwind_lookup_pc(&w->unwind), key = hash_add(clr->process, pc), section, flags;

	if (!w->unwind.interrupted && dotnet_recall_site(&clr->site, key))
		return true;
	section = dotnet_find_section(pc);
	flags = dotnet_read(section + DOTNET_SECTION_FLAGS, sizeof(__u32));
	clr->is_in_method = flags & DOTNET_SECTION_IS_HEAP;
	if (!clr->is_in_method)
		return false;
	clr->start = dotnet_find_start(walk_read_word(section + DOTNET_SECTION_HEAP), pc);
	clr->header = walk_read_word(clr->start - sizeof(clr->header));
	if (clr->header <= DOTNET_LAST_STUB_KIND) {
		clr->is_in_method = !clr->start; /* as in a method too long to search */
		return false;
	}
	clr->method = walk_read_word(clr->header + DOTNET_HEADER_METHOD);
	clr->site.shape = dotnet_find_shape();
	if (!clr->site.shape || !clr->method)
		return false;
	dotnet_read_method(clr, pc - clr->start);
	if (!w->unwind.interrupted && !(flags & DOTNET_SECTION_IS_FREEABLE)) {
		walk_remember(key, clr->site.shape);
		walk_remember(key + 1, clr->site.position);
		walk_remember(key + 2, clr->site.image);
	}
	return true;
}
