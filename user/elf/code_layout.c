#include "elf/code_layout.h"

static bool is_code(const struct elf_segment *segment)
{
	return segment->type == PT_LOAD && segment->flags & PF_X;
}

struct code_layout code_layout_of(const struct elf_file *elf)
{
	struct code_layout layout = { 0 };

	vec_for_each(segment, &elf->segments) {
		if (!is_code(segment))
			continue;
		if (layout.kind && layout.vaddr_bias != segment->vaddr - segment->file_off)
			return (struct code_layout){ 0 };
		layout = (struct code_layout){ segment->vaddr - segment->file_off, LAYOUT_BIASED };
	}
	return layout;
}

/* objcopy empties a debug file's segments, and eu-strip leaves their headers as they were. */
bool code_layout_has_code(const struct elf_file *elf)
{
	bool has_code = false;

	vec_for_each(segment, &elf->segments)
		has_code |= is_code(segment) && segment->size;
	vec_for_each(section, &elf->sections)
		has_code &= section->type != SHT_NOBITS || strcmp(section->name, ".text") != 0;
	return has_code;
}

/* A linker puts each segment at the first offset that is free and has its address's alignment. */
void code_layout_impose(struct elf_file *debug, struct code_layout layout)
{
	uint64_t end = 0;

	vec_for_each(segment, &debug->segments) {
		if (segment->type != PT_LOAD)
			continue;
		segment->file_off =
			layout.kind == LAYOUT_BIASED
				? segment->vaddr - layout.vaddr_bias
				: end + (segment->vaddr - end) % MAX(segment->alignment, 1);
		segment->size = segment->memory_size;
		end = segment->file_off + segment->size;
		if (end < segment->size || segment->vaddr + segment->size < segment->size)
			segment->size = 0;
	}
}
