#include "elf/elf_symbols.h"

#include "base/radix_sort.h"
#include "base/text.h"
#include "elf/arm64_decode.h"
#include "elf/section.h"
#include "elf/symbol_table.h"
#include "elf/x86_decode.h"

#define LARGE_NAMES_BYTES (1 << 20)
#define LEFT_NAMES_BYTES (2 << 20) /* a smaller table is not worth a read for each name */
#define MAX_OUTLINED_NAME_BYTES 128

/* The bytes from the symbol to the end of its code section; 0 if it is in none. */
static uint64_t room_for(const struct elf_file *elf, const Elf64_Sym *entry)
{
	const struct elf_segment *segment = elf_segment_at(elf, entry->st_value, PF_X);
	const struct elf_section *section;

	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
		return 0;
	if (entry->st_shndx >= MIN(elf->sections.count, SHN_LORESERVE))
		return segment && ELF64_ST_TYPE(entry->st_info) != STT_NOTYPE
			       ? segment->vaddr + segment->size - entry->st_value
			       : 0;
	section = &elf->sections.items[entry->st_shndx];
	if (!(section->flags & SHF_EXECINSTR) || entry->st_value - section->vaddr >= section->size)
		return 0;
	return section->vaddr + section->size - entry->st_value;
}

static bool may_be_code(const Elf64_Sym *entry)
{
	uint8_t type = ELF64_ST_TYPE(entry->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

/*
 * Older versions of clang call the first OpenMP region of every source file .omp_outlined. and
 * number the others alike, so such a name gets that of its file in front.
 */
static uint32_t qualify_outlined(struct symbols *symbols, uint32_t name, uint32_t file_name)
{
	const char *own = symbols_text(symbols, name);
	char text[MAX_OUTLINED_NAME_BYTES];

	if (!text_after(own, ".omp"))
		return name;
	snprintf(text, sizeof(text), "%.80s%.40s", symbols_text(symbols, file_name), own);
	return symbols_add_names(symbols, text, strlen(text));
}

struct adding {
	struct symbols *symbols;
	struct elf_file *elf;
	uint32_t first_name;
	size_t names_size;
	uint32_t file_name; /* of the source that the next local symbols are from; or 0 */
};

static void add_entry(void *context, const Elf64_Sym *entry)
{
	struct adding *adding = context;
	struct symbols *symbols = adding->symbols;
	uint8_t type = ELF64_ST_TYPE(entry->st_info), binding = ELF64_ST_BIND(entry->st_info);
	uint32_t name = adding->first_name + entry->st_name;
	uint64_t room;

	if (type == STT_FILE)
		adding->file_name =
			entry->st_name && entry->st_name < adding->names_size ? name : 0;
	if (!may_be_code(entry))
		return;
	if (entry->st_name >= adding->names_size) {
		elf_note_damage(adding->elf, "one of its symbol tables is damaged");
		return;
	}
	/* On arm64, $x and $d only mark where code and data begin. */
	if (adding->elf->is_arm64 && type == STT_NOTYPE && *symbols_text(symbols, name) == '$')
		return;
	room = room_for(adding->elf, entry);
	if (!room || entry->st_size > room)
		return;
	if (adding->file_name && binding == STB_LOCAL)
		name = qualify_outlined(symbols, name, adding->file_name);
	symbols_add(symbols, (struct symbol){
				     .vaddr = entry->st_value,
				     .size = entry->st_size ?: room,
				     .name = name,
				     .rank = binding == STB_LOCAL ? RANK_LOCAL : RANK_EXPORTED,
				     .is_sized = entry->st_size,
				     .is_function = type != STT_NOTYPE,
				     .is_ifunc = type == STT_GNU_IFUNC,
				     .is_weak = binding == STB_WEAK,
			     });
}

/* Puts its strings in *largest, if they are larger and can be read again one at a time. */
static bool add_table(struct symbols *symbols, const struct symbol_table *table,
		      struct name_source *largest)
{
	scoped(vec_free) byte_vec names = { 0 };
	struct adding adding = { symbols, table->elf };

	if (section_read(table->elf, &table->names, &names))
		return false;
	adding.names_size = names.count;
	adding.first_name = symbols_take_names(symbols, &names);
	vec_free(&names);
	if (adding.first_name == SYMBOLS_NO_NAME)
		return false;
	if (adding.names_size > largest->size && !section_is_compressed(&table->names))
		*largest = (struct name_source){ table->elf, table->names.file_off,
						 adding.first_name, adding.names_size };
	return !symbol_table_visit(table, add_entry, &adding);
}

struct exported {
	uint64_t vaddr;
};

struct exports {
	const struct elf_file *elf;
	VEC(struct exported) sorted;
	bool lacks_one;
};

static void check_export(void *context, const Elf64_Sym *entry)
{
	struct exports *exports = context;
	size_t before;

	if (!may_be_code(entry) || !room_for(exports->elf, entry))
		return;
	before =
		count_at_most(exports->sorted.items, exports->sorted.count, vaddr, entry->st_value);
	exports->lacks_one |= !before || exports->sorted.items[before - 1].vaddr != entry->st_value;
}

/* True if .dynsym is large and adds nothing: all its code has an exported name from .symtab. */
static bool is_redundant(const struct symbols *symbols, const struct symbol_table *dynamic)
{
	struct exports exports = { dynamic->elf };
	int err;

	if (dynamic->names.size < LARGE_NAMES_BYTES)
		return false;
	vec_for_each(symbol, &symbols->list)
		if (symbol->rank == RANK_EXPORTED && symbol->name_length)
			vec_push(&exports.sorted, { symbol->vaddr });
	radix_sort(exports.sorted.items, exports.sorted.count);
	err = symbol_table_visit(dynamic, check_export, &exports);
	vec_free(&exports.sorted);
	return !err && !exports.lacks_one;
}

static void add_tables(struct symbols *symbols, struct elf_file *elf, struct name_source *largest)
{
	struct symbol_table table;
	bool has_full_table =
		symbol_table_open(elf, SHT_SYMTAB, &table) && add_table(symbols, &table, largest);

	if (symbol_table_open(elf, SHT_DYNSYM, &table) &&
	    !(has_full_table && is_redundant(symbols, &table)))
		add_table(symbols, &table, largest);
}

void elf_symbols_add(struct symbols *symbols, struct elf_file *elf)
{
	add_tables(symbols, elf, &(struct name_source){ 0 });
}

void elf_symbols_add_sparingly(struct symbols *symbols, struct elf_file *elf,
			       struct elf_file *debug)
{
	struct name_source largest = { 0 };

	add_tables(symbols, elf, &largest);
	if (debug)
		add_tables(symbols, debug, &largest);
	if (largest.size >= LEFT_NAMES_BYTES)
		symbols_leave_names(symbols, largest);
}

struct data_search {
	uint8_t type;
	size_t max_count;
	data_symbol_vec *list;
	found_name_vec names;
};

static void list_if_found(void *context, const Elf64_Sym *entry)
{
	struct data_search *search = context;
	const struct found_name *names = search->names.items;
	size_t before;

	if (ELF64_ST_TYPE(entry->st_info) != search->type || entry->st_shndx == SHN_UNDEF ||
	    search->list->count >= search->max_count)
		return;
	before = count_at_most(names, search->names.count, st_name, entry->st_name);
	if (before && names[before - 1].st_name == entry->st_name)
		vec_push(search->list,
			 { mem_strdup(names[before - 1].text), entry->st_value, entry->st_size });
}

/* The names are searched first, since most files have none of them. */
static void search_table(struct elf_file *elf, uint32_t table_type, const char *const *texts,
			 bool is_whole, struct data_search search)
{
	struct symbol_table table;

	if (search.list->count < search.max_count && symbol_table_open(elf, table_type, &table))
		search.names = symbol_table_find_names(&table, texts, is_whole);
	if (search.names.count)
		symbol_table_visit(&table, list_if_found, &search);
	vec_free(&search.names);
}

static bool find_value(struct elf_file *elf, uint8_t type, const char *name, uint64_t *value)
{
	scoped(data_symbols_free) data_symbol_vec list = { 0 };
	const char *const texts[] = { name, NULL };

	search_table(elf, SHT_DYNSYM, texts, true, (struct data_search){ type, 1, &list });
	search_table(elf, SHT_SYMTAB, texts, true, (struct data_search){ type, 1, &list });
	if (list.count)
		*value = list.items[0].vaddr;
	return list.count;
}

uint64_t elf_symbols_find_data(struct elf_file *elf, const char *name)
{
	uint64_t vaddr;

	return find_value(elf, STT_OBJECT, name, &vaddr) ? vaddr : 0;
}

bool elf_symbols_find_thread_local(struct elf_file *elf, const char *name, uint64_t *offset)
{
	return find_value(elf, STT_TLS, name, offset);
}

void elf_symbols_list_data(struct elf_file *elf, uint32_t type, const char *const *prefixes,
			   size_t max_count, data_symbol_vec *list)
{
	search_table(elf, type, prefixes, false,
		     (struct data_search){ STT_OBJECT, max_count, list });
}

void data_symbols_free(data_symbol_vec *list)
{
	vec_for_each(symbol, list)
		free(symbol->name);
	vec_free(list);
}

/* These two give how far from its start the code jumps at once, or 0. */
static int64_t x86_jump_distance(const byte_vec *code)
{
	size_t at = code->count > 4 && memcmp(code->items, "\xf3\x0f\x1e\xfa", 4) == 0
			    ? 4
			    : 0; /* endbr64 */
	struct x86_instruction in;

	if (!x86_decode(code->items + at, code->count - at, &in) || in.effect != X86_JUMP)
		return 0;
	return (int64_t)at + in.length + in.value;
}

static int64_t arm64_jump_distance(const byte_vec *code)
{
	struct cursor c = cursor_over(code);
	uint32_t first = cursor_u32(&c);
	struct arm64_instruction in = arm64_decode(first == ARM64_BTI_C ? cursor_u32(&c) : first);

	return in.effect == ARM64_JUMP ? (int64_t)c.at - 4 + in.value : 0;
}

void elf_symbols_follow_jumps(struct symbols *symbols, struct elf_file *elf)
{
	scoped(vec_free) byte_vec code = { 0 };
	size_t count = symbols->list.count;

	for (size_t i = 0; i < count; i++) {
		struct symbol symbol = symbols->list.items[i];
		int64_t distance;

		if (symbol.size > 9 || elf_read_vaddr(elf, symbol.vaddr, symbol.size, &code))
			continue;
		distance = elf->is_arm64 ? arm64_jump_distance(&code) : x86_jump_distance(&code);
		if (!distance)
			continue;
		symbol.vaddr += distance;
		symbol.size = elf->size;
		symbol.is_sized = false;
		symbols_add(symbols, symbol);
	}
}
