/* A row for each instruction of a function's prologue and epilogues. */
#include "dotnet_arm64.h"

#include "elf/pe_memory.h"
#include "unwind/dotnet_function.h"

struct function {
	struct code_map *map;
	struct pe_file *pe;
	uint32_t rva;
	struct dotnet_arm64_frame frame;
	uint64_t body_shape;
};

/* Returns the shape that a list of codes leaves, or 0. */
static uint64_t undo_list(struct function *f, uint32_t offset, uint32_t nr_skipped)
{
	int more;

	dotnet_arm64_begin(&f->frame, offset, nr_skipped);
	while ((more = dotnet_arm64_next(&f->frame, f->pe)) > 0)
		continue;
	return more ? 0 : dotnet_arm64_shape(&f->frame);
}

static void add_row(const struct function *f, uint32_t instruction, uint64_t shape)
{
	struct unwind_rule rule = { .kind = UNWIND_UNSUPPORTED };

	if (shape)
		dotnet_arm64_rule(shape, &rule);
	if (instruction < f->frame.nr_instructions)
		code_map_add_row(f->map, f->rva + instruction * sizeof(uint32_t), &rule);
}

/* The end of its list stands for the instruction that leaves. Returns the one after that. */
static uint32_t add_epilogue(struct function *f, uint32_t start, uint32_t offset)
{
	uint32_t nr_codes;

	undo_list(f, offset, DOTNET_ARM64_MAX_CODES);
	nr_codes = f->frame.nr_read;
	for (uint32_t i = 0; i <= nr_codes; i++)
		add_row(f, start + i, undo_list(f, offset, i));
	add_row(f, start + nr_codes + 1, f->body_shape);
	return start + nr_codes + 1;
}

static void add_epilogues(struct function *f, uint32_t nr_in_prologue)
{
	struct cursor list =
		pe_read(f->pe, f->frame.epilogues, f->frame.codes - f->frame.epilogues);
	uint32_t reached = nr_in_prologue, size = f->frame.nr_instructions;

	if (f->frame.ends_in_epilogue && size > 2 * nr_in_prologue)
		add_epilogue(f, size - nr_in_prologue - 1, 0);
	while (cursor_left(&list)) {
		uint32_t entry = cursor_u32(&list), start = DOTNET_ARM64_EPILOGUE_START(entry);

		if (start < reached || start >= size)
			break;
		reached = add_epilogue(f, start, DOTNET_ARM64_EPILOGUE_CODES(entry));
	}
}

void dotnet_arm64_add_function(struct code_map *map, struct pe_file *pe,
			       const struct dotnet_function *code)
{
	struct function f = { map, pe, code->start };
	uint32_t nr_codes;

	if (!dotnet_arm64_open(&f.frame, pe,
			       pe_file_off(pe, (struct pe_range){ code->unwind_info })))
		return;
	f.body_shape = undo_list(&f, 0, 0);
	nr_codes = f.frame.nr_read;
	if (!f.body_shape || !code_map_begin_piece(map, f.rva, code->end - code->start, f.rva))
		return;
	for (uint32_t i = 0; i <= nr_codes; i++)
		add_row(&f, i, undo_list(&f, 0, nr_codes - i));
	add_epilogues(&f, nr_codes);
}
