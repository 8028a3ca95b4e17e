#include "unwind/code_parts.h"

#include "unwind/x86_flow.h"
#include "unwind/x86_frames.h"

#define PART_BYTES (1 << CODE_PART_SHIFT)
#define FUNCTION_ALIGN 16
#define MAX_SEARCH_BYTES (128 << 10)
#define SEARCH_STEP_BYTES 4096
#define MAX_JOINED_BYTES (256 << 10)
#define PROLOGUE_BYTES 8

/* Padding, and then `push %rbp; mov %rsp,%rbp` with or without `endbr64`. */
static bool begins_function(const uint8_t *code)
{
	static const char prologue[] = "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5";

	return (code[-1] == 0xcc || code[-1] == 0x90 || code[-1] == 0) &&
	       (memcmp(code, prologue, 8) == 0 || memcmp(code, prologue + 4, 4) == 0);
}

/*
 * Where to cut the code near one edge of a part, so that the function that lies across the edge is
 * seen whole. `step` is negative to search downward. This is a guess, but it proves nothing: a
 * function that is cut only gets fewer rules.
 */
static uint64_t find_cut(struct elf_file *elf, struct code_range code, uint64_t edge, int step)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t vaddr = edge & -FUNCTION_ALIGN, read_from = 0;

	if (step > 0 && vaddr < edge)
		vaddr += step;
	for (int i = 0; i < MAX_SEARCH_BYTES / FUNCTION_ALIGN; i++, vaddr += step) {
		if (vaddr <= code.start || vaddr + PROLOGUE_BYTES > code.end)
			return step < 0 ? code.start : code.end;
		if (vaddr <= read_from || vaddr + PROLOGUE_BYTES > read_from + bytes.count) {
			read_from = vaddr - MIN(vaddr - code.start, SEARCH_STEP_BYTES);
			if (elf_read_vaddr(elf, read_from, 2 * (uint64_t)SEARCH_STEP_BYTES,
					   &bytes) ||
			    vaddr + PROLOGUE_BYTES > read_from + bytes.count)
				break;
		}
		if (bytes.items && begins_function(bytes.items + (vaddr - read_from)))
			return vaddr;
	}
	/* Code that keeps no frame pointer has no such mark, and few functions longer than this. */
	return step < 0 ? edge - MIN(edge - code.start, PART_BYTES)
			: MIN(edge + PART_BYTES, code.end);
}

/* Empty if the part has nothing of this segment. */
static struct code_range find_window(struct elf_file *elf, const struct elf_segment *segment,
				     uint64_t number)
{
	struct code_range code = { segment->vaddr, segment->vaddr + segment->size };
	uint64_t from = MAX(number * PART_BYTES, segment->file_off);
	uint64_t to = MIN((number + 1) * PART_BYTES, segment->file_off + segment->size);
	uint64_t bias = segment->vaddr - segment->file_off;

	if (from >= to || code.end < code.start)
		return (struct code_range){ 0, 0 };
	return (struct code_range){ find_cut(elf, code, from + bias, -FUNCTION_ALIGN),
				    find_cut(elf, code, to + bias, FUNCTION_ALIGN) };
}

static void derive(struct code_map *map, struct code_range window)
{
	if (window.start < window.end && !x86_frames_add(map, window))
		x86_flow_add_within(map, &(struct symbols){ 0 }, window);
}

/* Windows that overlap are joined, so that no code is followed twice. */
static void derive_in(struct code_map *map, const struct elf_segment *segment,
		      const struct code_parts *parts)
{
	struct code_range joined = { 0, 0 };

	for (size_t i = 0; i < MIN(parts->count, MAX_PARTS_AT_ONCE); i++) {
		struct code_range window = find_window(map->elf, segment, parts->numbers[i]);

		if (window.start >= joined.end || joined.end - joined.start > MAX_JOINED_BYTES) {
			derive(map, joined);
			joined.start = MAX(window.start, joined.end);
		}
		joined.end = MAX(joined.end, window.end);
	}
	derive(map, joined);
}

void code_parts_derive(struct code_map *map, const struct code_parts *parts)
{
	vec_for_each(segment, &map->elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X && !map->elf->is_arm64)
			derive_in(map, segment, parts);
}
