/* A prologue's codes give its own rules, and also the bytes of the epilogues that undo it. */
#include "dotnet_x86.h"

#include "elf/pe_memory.h"
#include "unwind/dotnet_function.h"

#define MAX_ADD_BYTES 7
#define WINDOW_BYTES (256 << 10)

struct function {
	struct code_map *map;
	struct pe_file *pe;
	uint32_t rva;
	struct cursor code;
	uint64_t info_off;
	uint64_t body_shape;
	/* Each in the order of an epilogue: */
	uint8_t ends[DOTNET_MAX_UNWIND_CODES]; /* of the prologue's operations */
	uint8_t popped[DOTNET_MAX_UNWIND_CODES];
	size_t nr_ends, nr_popped;
	uint32_t allocated;
};

static void add_row(const struct function *f, size_t offset, uint64_t shape)
{
	struct unwind_rule rule;

	dotnet_shape_rule(shape, &rule);
	code_map_add_row(f->map, f->rva + offset, &rule);
}

static bool read_codes(struct function *f)
{
	struct dotnet_prologue p;
	int more;

	if (!dotnet_prologue_begin(&p, f->pe, f->info_off, UINT32_MAX))
		return false;
	while ((more = dotnet_prologue_next(&p, f->pe)) > 0) {
		f->ends[f->nr_ends++] = DOTNET_CODE_END(p.code);
		if (DOTNET_CODE_OPERATION(p.code) == DOTNET_PUSH)
			f->popped[f->nr_popped++] = DOTNET_CODE_OPERAND(p.code);
	}
	f->body_shape = dotnet_prologue_shape(&p);
	f->allocated = p.uses_fp ? 0 : p.height - f->nr_popped * sizeof(uint64_t);
	return !more;
}

static void add_prologue(const struct function *f)
{
	add_row(f, 0, dotnet_shape(0, -1));
	for (size_t i = f->nr_ends; i--;) {
		struct dotnet_prologue p = { 0 };

		dotnet_prologue_begin(&p, f->pe, f->info_off, f->ends[i]);
		while (dotnet_prologue_next(&p, f->pe) > 0)
			continue;
		add_row(f, f->ends[i], dotnet_prologue_shape(&p));
	}
}

/* `add $allocated,%rsp` */
static size_t put_addition(uint8_t *to, uint32_t allocated)
{
	bool is_short = allocated <= INT8_MAX;

	memcpy(to, (uint8_t[]){ 0x48, is_short ? 0x83 : 0x81, 0xc4 }, 3);
	memcpy(to + 3, &allocated, sizeof(allocated));
	return !allocated ? 0 : is_short ? 4 : MAX_ADD_BYTES;
}

/* Only the first byte of the last instruction needs its rule: nothing returns to an epilogue. */
static void add_epilogue(const struct function *f, size_t offset)
{
	for (size_t i = 0; i < f->nr_popped; offset += 1 + (f->popped[i++] >= 8)) {
		const uint8_t *fp = memchr(f->popped + i, DOTNET_RBP, f->nr_popped - i);

		add_row(f, offset,
			dotnet_shape((f->nr_popped - i) * sizeof(uint64_t),
				     fp ? (int32_t)((fp - f->popped - i) * sizeof(uint64_t)) : -1));
	}
	add_row(f, offset, dotnet_shape(0, -1));
	add_row(f, offset + 1, f->body_shape);
}

static void add_epilogues(const struct function *f)
{
	uint8_t wanted[MAX_ADD_BYTES + 2 * DOTNET_MAX_UNWIND_CODES];
	size_t pops_at = put_addition(wanted, f->allocated), size = pops_at, at = 0;
	const uint8_t *found;

	for (size_t i = 0; i < f->nr_popped; i++) {
		if (f->popped[i] >= 8)
			wanted[size++] = 0x41;
		wanted[size++] = 0x58 + f->popped[i] % 8;
	}
	while (size && f->code.data &&
	       (found = memmem(f->code.data + at, f->code.size - at, wanted, size))) {
		struct cursor next = cursor_at(&f->code, found - f->code.data + size);

		at = next.at;
		if (dotnet_is_exit(cursor_uint(&next, MIN(cursor_left(&next), 8)), at,
				   f->code.size))
			add_epilogue(f, at - size + pops_at);
	}
}

static struct cursor read_code(struct pe_file *pe, struct pe_range range, struct pe_window *window)
{
	uint64_t file_off = pe_file_off(pe, range);
	struct cursor c;

	if (file_off < window->file_off || file_off == pe->size) /* nothing is read twice */
		return (struct cursor){ 0 };
	if (file_off + range.size > window->file_off + window->bytes.count) {
		pe_copy(pe, file_off, MAX(range.size, WINDOW_BYTES), &window->bytes);
		window->file_off = file_off;
	}
	c = cursor_over(&window->bytes);
	cursor_take(&c, file_off - window->file_off);
	return cursor_slice(&c, range.size);
}

void dotnet_x86_add_function(struct code_map *map, struct pe_file *pe,
			     const struct dotnet_function *code, struct pe_window *window)
{
	struct pe_range range = { code->start, code->end - code->start };
	struct function f = { map, pe, code->start, read_code(pe, range, window),
			      pe_file_off(pe, (struct pe_range){ code->unwind_info }) };

	if (!read_codes(&f) || !code_map_begin_piece(map, f.rva, f.code.size, f.rva))
		return;
	add_prologue(&f);
	add_epilogues(&f);
}
