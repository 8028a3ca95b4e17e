/* One bare section: call frame entries, machine code or a name table. The last byte says which. */
#include "base/blob.h"
#include "code/table_patch.h"
#include "elf/x86_decode.h"
#include "fuzz.h"
#include "symbols/name_table.h"
#include "unwind/arm64_flow.h"
#include "unwind/eh_frame.h"
#include "unwind/x86_flow.h"

#define VADDR 0x10000 /* of the section, as in the seeds */

static struct elf_file *wrap(struct cursor bytes, const char *name, unsigned int word_size)
{
	struct elf_file *elf = mem_zalloc(sizeof(*elf));

	*elf = (struct elf_file){ .fd = blob_from(bytes.data, bytes.size),
				  .size = bytes.size,
				  .word_size = word_size };
	vec_push(&elf->sections, { name, VADDR, 0, bytes.size, SHF_EXECINSTR, 0, SHT_PROGBITS, 0 });
	return elf;
}

static void read_frames(struct cursor bytes, const char *name, unsigned int word_size)
{
	scoped(elf_file_free_p) struct elf_file *elf = wrap(bytes, name, word_size);
	scoped(code_map_free) struct code_map map;

	elf->size = VADDR; /* the code is never read */
	vec_push(&elf->segments, { 0, 0, VADDR, PT_LOAD, PF_X });
	code_map_init(&map, elf, true);
	eh_frame_add(&map);
	debug_frame_add(&map, elf);
	fuzz_check_table(&map);
}

static void check_lengths(struct cursor code)
{
	struct x86_instruction in, again;

	for (size_t at = 0; at < code.size; at += in.length) {
		in.length = 1;
		if (!x86_decode(code.data + at, code.size - at, &in))
			continue;
		require(in.length >= 1 && in.length <= MIN(15, code.size - at));
		require(!x86_decode(code.data + at, in.length - 1, &again));
	}
}

static struct cursor words_of(const u32_vec *table)
{
	return cursor_new(table->items, table->count * sizeof(*table->items));
}

/* All the code is underived at first, so the patched table must have the derived rules. */
static void derive_parts(struct elf_file *elf, struct cursor code)
{
	const struct code_parts parts = { 2, { 0, 1 } };
	scoped(code_map_free) struct code_map blank, map;
	scoped(vec_free) u32_vec partial = { 0 }, derived = { 0 }, patched = { 0 }, any = { 0 };

	code_map_init(&blank, elf, true);
	code_map_leave_underived(&blank, VADDR);
	partial = code_map_to_table(&blank);
	code_map_init(&map, elf, true);
	code_parts_derive(&map, &parts);
	fuzz_check_table(&map);
	derived = code_map_to_table(&map);
	patched = table_patch(words_of(&partial), words_of(&derived), &parts);
	for (size_t file_off = 0; file_off < MIN(code.size, 2 << CODE_PART_SHIFT); file_off++)
		fuzz_require_same_rule(&patched, &derived, file_off);

	vec_free(&patched);
	vec_append(&any, code.data, code.size / sizeof(*any.items));
	patched = table_patch(words_of(&any), words_of(&any), &parts);
}

static void follow_code(struct cursor code, const char *name, bool has_entry, bool is_arm64)
{
	scoped(elf_file_free_p) struct elf_file *elf = wrap(code, name, 8);
	scoped(symbols_free) struct symbols symbols = { 0 };
	scoped(code_map_free) struct code_map map;
	uint32_t symbol_name = symbols_add_names(&symbols, "f", 1);

	check_lengths(code);
	elf->entry = has_entry ? VADDR : 0;
	vec_push(&elf->segments, { VADDR, 0, code.size, PT_LOAD, PF_X });
	for (size_t at = 0; at < code.size; at += 256)
		symbols_add(&symbols,
			    (struct symbol){ VADDR + at, 256, symbol_name, .is_function = true });
	code_map_init(&map, elf, true);
	elf->is_arm64 = is_arm64;
	(is_arm64 ? arm64_flow_add : x86_flow_add)(&map, &symbols);
	fuzz_check_table(&map);
	if (!is_arm64)
		derive_parts(elf, code);
}

static void find_names(struct cursor bytes)
{
	scoped(name_table_close) struct name_table table = name_table_open(bytes);
	for (uint64_t file_off = 0; file_off < 1ULL << 34; file_off = 4 * file_off + 1)
		require(strlen(name_table_find(&table, file_off).symbol ?: "") <= UINT16_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor bytes = cursor_new(data, size ? size - 1 : 0);
	uint8_t mode = size ? data[size - 1] % 8 : 0;

	if (mode < 4)
		read_frames(bytes, mode & 2 ? ".debug_frame" : ".eh_frame", mode & 1 ? 4 : 8);
	else if (mode < 7)
		follow_code(bytes, mode == 5 ? ".plt" : ".text", mode == 6, data[size - 1] & 8);
	else
		find_names(bytes);
	return 0;
}
