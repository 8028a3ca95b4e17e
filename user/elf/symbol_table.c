#include "elf/symbol_table.h"

#include "elf/section.h"

static size_t entry_size(const struct elf_file *elf)
{
	return elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static Elf64_Sym read_entry(const struct elf_file *elf, struct cursor *c)
{
	Elf64_Sym entry = { .st_name = cursor_u32(c) };

	if (elf->word_size == 4) {
		entry.st_value = cursor_u32(c);
		entry.st_size = cursor_u32(c);
	}
	entry.st_info = cursor_u8(c);
	entry.st_other = cursor_u8(c);
	entry.st_shndx = cursor_u16(c);
	if (elf->word_size == 8) {
		entry.st_value = cursor_u64(c);
		entry.st_size = cursor_u64(c);
	}
	return entry;
}

struct symbol_sections symbol_table_find_sections(struct elf_file *elf, uint32_t type)
{
	vec_for_each(section, &elf->sections) {
		if (section->type != type)
			continue;
		if (section->link < elf->sections.count &&
		    elf->sections.items[section->link].type == SHT_STRTAB)
			return (struct symbol_sections){ section,
							 &elf->sections.items[section->link] };
		elf_note_damage(elf, "one of its symbol tables is damaged");
		break;
	}
	return (struct symbol_sections){ NULL, NULL };
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(struct elf_file *elf)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t hash = elf_dynamic(elf, DT_HASH), gnu_hash = elf_dynamic(elf, DT_GNU_HASH);
	uint64_t nr_buckets, first, last = 0;
	struct cursor c;

	if (hash || gnu_hash)
		elf_read_vaddr(elf, hash ?: gnu_hash, hash ? 8 : 64 << 20, &bytes);
	c = cursor_over(&bytes);
	nr_buckets = cursor_u32(&c);
	first = cursor_u32(&c);
	if (hash)
		return first;
	cursor_take(&c, 4 + (uint64_t)cursor_u32(&c) * elf->word_size);
	while (nr_buckets-- && cursor_left(&c)) {
		uint32_t bucket = cursor_u32(&c);

		last = MAX(last, bucket);
	}
	if (last < first)
		return first;
	cursor_take(&c, (last - first) * 4);
	while (cursor_left(&c) && !(cursor_u32(&c) & 1))
		last++;
	return cursor_failed(&c) ? 0 : last + 1;
}

/* Cuts it at the end of its segment. */
static bool locate(struct elf_file *elf, uint64_t vaddr, uint64_t size, struct elf_section *ret)
{
	const struct elf_segment *segment = elf_segment_at(elf, vaddr, 0);

	if (!segment)
		return !elf_note_damage(elf, "one of its tables lies in no segment");
	*ret = (struct elf_section){ "", vaddr, segment->file_off + (vaddr - segment->vaddr),
				     MIN(size, segment->size - (vaddr - segment->vaddr)) };
	return true;
}

static bool locate_dynamic_table(struct elf_file *elf, struct symbol_table *table)
{
	uint64_t entries = elf_dynamic(elf, DT_SYMTAB), names = elf_dynamic(elf, DT_STRTAB);

	return entries && names &&
	       locate(elf, entries, count_dynamic_symbols(elf) * entry_size(elf),
		      &table->entries) &&
	       locate(elf, names, elf_dynamic(elf, DT_STRSZ), &table->names);
}

static bool is_readable(struct elf_file *elf, const struct elf_section *section)
{
	if (section->file_off > elf->size || section->size > elf->size - section->file_off)
		return !elf_note_damage(elf, "it is truncated");
	return section_size(elf, section) <= ELF_MAX_TABLE_BYTES ||
	       !elf_note_damage(elf, "one of its tables is over the limit of 256 MiB");
}

bool symbol_table_open(struct elf_file *elf, uint32_t type, struct symbol_table *ret)
{
	struct symbol_sections sections = symbol_table_find_sections(elf, type);

	ret->elf = elf;
	if (sections.entries)
		*ret = (struct symbol_table){ elf, *sections.entries, *sections.names };
	else if (elf->sections.count || type != SHT_DYNSYM || !locate_dynamic_table(elf, ret))
		return false;
	return is_readable(elf, &ret->entries) && is_readable(elf, &ret->names);
}

static void drop_front(byte_vec *bytes, size_t size)
{
	bytes->count -= size;
	if (size)
		memmove(bytes->items, bytes->items + size, bytes->count);
}

struct visit {
	const struct elf_file *elf;
	symbol_visitor *visit;
	void *context;
	byte_vec unread; /* an entry may lie across two pieces */
};

static int visit_piece(void *context, const void *data, size_t size)
{
	struct visit *v = context;
	struct cursor c;

	vec_append(&v->unread, data, size);
	for (c = cursor_over(&v->unread); cursor_left(&c) >= entry_size(v->elf);) {
		Elf64_Sym entry = read_entry(v->elf, &c);

		v->visit(v->context, &entry);
	}
	drop_front(&v->unread, c.at);
	return 0;
}

int symbol_table_visit(const struct symbol_table *table, symbol_visitor *visit, void *context)
{
	struct visit v = { table->elf, visit, context };
	int err = section_stream(table->elf, &table->entries, visit_piece, &v);

	vec_free(&v.unread);
	return err;
}

struct name_search {
	const char *const *texts;
	bool is_whole;
	byte_vec window;    /* what is still to be searched */
	uint32_t window_at; /* in the table of names */
	found_name_vec found;
};

/* Among the strings that begin in the first `size` bytes of the window. */
static void search_window(struct name_search *search, size_t size)
{
	const uint8_t *start = search->window.items, *end = start + search->window.count;

	for (const char *const *text = search->texts; *text; text++) {
		size_t length = strlen(*text) + search->is_whole;

		for (const uint8_t *at = start;
		     search->found.count < MAX_FOUND_NAMES &&
		     (at = memmem(at, end - at, *text, length)) && at < start + size;
		     at++) {
			struct found_name name = { search->window_at + (at - start) };

			memcpy(name.text, at, MIN(end - at, MAX_FOUND_NAME_BYTES));
			vec_push(&search->found, name);
		}
	}
	search->window_at += size;
	drop_front(&search->window, size);
}

static int search_piece(void *context, const void *data, size_t size)
{
	struct name_search *search = context;

	vec_append(&search->window, data, size);
	if (search->window.count > MAX_FOUND_NAME_BYTES)
		search_window(search, search->window.count - MAX_FOUND_NAME_BYTES);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return COMPARE(((const struct found_name *)a)->st_name,
		       ((const struct found_name *)b)->st_name);
}

found_name_vec symbol_table_find_names(const struct symbol_table *table, const char *const *texts,
				       bool is_whole)
{
	struct name_search search = { texts, is_whole };

	if (!section_stream(table->elf, &table->names, search_piece, &search) &&
	    search.window.count)
		search_window(&search, search.window.count);
	vec_free(&search.window);
	vec_sort(&search.found, compare_names);
	return search.found;
}
