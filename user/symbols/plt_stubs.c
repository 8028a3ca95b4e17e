/*
 * A stub jumps through a slot, and the slot's relocation says which function that reaches. An
 * ordinary relocation names a dynamic symbol. That of an IFUNC, a function whose code is chosen at
 * start-up, has only the address of the resolver that chooses, where the IFUNC's own symbol lies.
 *
 * Stubs are few and the tables may have megabytes, so large tables are read in small pieces.
 */
#include "symbols/plt_stubs.h"

#include "base/map.h"
#include "elf/arm64_decode.h"
#include "elf/symbol_table.h"
#include "elf/x86_decode.h"

#define MAX_STUB_NAME_BYTES 4096
#define MAX_WHOLE_TABLE_BYTES (256 << 10)
#define MAX_STUBS 262144
#define RELOCATION_BYTES_PER_READ (4096 * sizeof(Elf64_Rela))

struct stub {
	uint64_t vaddr;
	uint64_t size;
	uint64_t slot_vaddr;
};

/* One of the last two is set. */
struct slot {
	uint64_t vaddr;
	uint64_t dynamic_symbol;
	uint64_t resolver_vaddr;
};

/* An address at which an IFUNC's symbol is looked for. */
struct ifunc {
	uint64_t vaddr;
	bool is_stub;	      /* or else a resolver */
	struct symbol symbol; /* of size 0 until one is found */
};

struct stub_finder {
	struct symbols *symbols;
	struct elf_file *elf;
	VEC(struct stub) stubs;
	struct map slots;
	struct map ifuncs;
};

/* Each is [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; and so on to br x17. */
static void find_arm64_stubs(struct stub_finder *f, const struct elf_section *section,
			     const byte_vec *code)
{
	struct stub stub = { 0 };
	uint32_t previous = 0;

	for (struct cursor c = cursor_over(code); cursor_left(&c) && f->stubs.count < MAX_STUBS;) {
		uint64_t vaddr = section->vaddr + c.at;
		uint32_t word = cursor_u32(&c);
		struct arm64_instruction in = arm64_decode(word);

		if ((word & 0x9f00001f) == 0x90000010) {
			int64_t pages = ((int32_t)(word << 8) >> 13) * 4LL + (word >> 29 & 3);

			stub.vaddr = previous == ARM64_BTI_C ? vaddr - 4 : vaddr;
			stub.slot_vaddr = (vaddr & ~0xfffULL) + pages * 0x1000;
		} else if (in.effect == ARM64_LOAD && in.base == 16) {
			stub.slot_vaddr += in.value;
		} else if (in.effect == ARM64_JUMP_BY_REG && stub.slot_vaddr) {
			stub.size = vaddr + 4 - stub.vaddr;
			vec_push(&f->stubs, stub);
			stub.slot_vaddr = 0;
		}
		previous = word;
	}
}

static void find_x86_stubs(struct stub_finder *f, const struct elf_section *section,
			   const byte_vec *code)
{
	uint64_t size = section->entry_size == 8 ? 8 : 16;
	struct x86_instruction in;

	for (size_t at = 0; at < code->count && f->stubs.count < MAX_STUBS &&
			    x86_decode(code->items + at, code->count - at, &in);
	     at += in.length) {
		if (in.effect != X86_JUMP_BY_SLOT)
			continue;
		/* Two jumps in 16 bytes: these stubs have 8, though the header does not say so. */
		if (f->stubs.count && vec_last(&f->stubs)->vaddr == section->vaddr + at - at % size)
			vec_last(&f->stubs)->size = size = 8;
		vec_push(&f->stubs, { section->vaddr + at - at % size, size,
				      section->vaddr + at + in.length + in.value });
	}
}

static void find_stubs(struct stub_finder *f, const char *section_name)
{
	const struct elf_section *section = elf_find_section(f->elf, section_name);
	scoped(vec_free) byte_vec code = { 0 };

	if (section && !elf_read(f->elf, section->file_off, section->size, &code))
		(f->elf->is_arm64 ? find_arm64_stubs : find_x86_stubs)(f, section, &code);
}

static void add_slots(struct map *slots, struct cursor c)
{
	while (cursor_left(&c) && slots->count < MAX_STUBS) {
		uint64_t vaddr = cursor_u64(&c), info = cursor_u64(&c), addend = cursor_u64(&c);
		struct slot slot = { vaddr };

		switch (ELF64_R_TYPE(info)) {
		case R_X86_64_JUMP_SLOT:
		case R_X86_64_GLOB_DAT:
		case R_AARCH64_JUMP_SLOT:
		case R_AARCH64_GLOB_DAT:
			slot.dynamic_symbol = ELF64_R_SYM(info);
			break;
		case R_X86_64_IRELATIVE:
		case R_AARCH64_IRELATIVE:
			slot.resolver_vaddr = addend;
			break;
		default:
			continue;
		}
		*(struct slot *)map_insert(slots, &vaddr, NULL) = slot;
	}
}

/* False, with no damage noted, if `at` is beyond the section. */
static bool read_part(struct elf_file *elf, const struct elf_section *section, uint64_t at,
		      size_t most, byte_vec *bytes)
{
	return at < section->size &&
	       !elf_read(elf, section->file_off + at, MIN(section->size - at, most), bytes);
}

static void read_slots(struct stub_finder *f, const char *section_name)
{
	const struct elf_section *section = elf_find_section(f->elf, section_name);
	scoped(vec_free) byte_vec bytes = { 0 };

	if (!section || section->type != SHT_RELA || section->size > ELF_MAX_TABLE_BYTES)
		return;
	for (uint64_t at = 0; read_part(f->elf, section, at, RELOCATION_BYTES_PER_READ, &bytes);
	     at += bytes.count)
		add_slots(&f->slots, cursor_over(&bytes));
}

/* The name that callers write comes first: strchr before __strchr, and before the weak index. */
static int compare_aliases(const struct symbols *symbols, const struct symbol *x,
			   const struct symbol *y)
{
	scoped(vec_free) byte_vec x_buffer = { 0 }, y_buffer = { 0 };
	const char *x_name = symbols_name(symbols, x, &x_buffer);
	const char *y_name = symbols_name(symbols, y, &y_buffer);

	return COMPARE(strspn(x_name, "_"), strspn(y_name, "_")) ?: COMPARE(x->is_weak, y->is_weak) ?:
	       COMPARE(x->rank, y->rank) ?: strncmp(x_name, y_name, MAX_STUB_NAME_BYTES);
}

/* Where the program takes an IFUNC's address, lld moves its symbol from the resolver to the stub.
 */
static void find_ifunc_symbols(struct stub_finder *f)
{
	vec_for_each(stub, &f->stubs) {
		const struct slot *slot = map_find(&f->slots, &stub->slot_vaddr);

		if (!slot || !slot->resolver_vaddr)
			continue;
		map_insert(&f->ifuncs, &slot->resolver_vaddr, NULL);
		((struct ifunc *)map_insert(&f->ifuncs, &stub->vaddr, NULL))->is_stub = true;
	}
	if (!f->ifuncs.count)
		return;
	vec_for_each(symbol, &f->symbols->list) {
		struct ifunc *ifunc = map_find(&f->ifuncs, &symbol->vaddr);

		if (ifunc && (ifunc->is_stub ? symbol->is_function : symbol->is_ifunc) &&
		    (!ifunc->symbol.size ||
		     compare_aliases(f->symbols, symbol, &ifunc->symbol) < 0))
			ifunc->symbol = *symbol;
	}
}

static void read_ifunc_name(const struct stub_finder *f, const struct stub *stub,
			    const struct slot *slot, byte_vec *name)
{
	const struct ifunc *ifunc = map_find(&f->ifuncs, &slot->resolver_vaddr);
	scoped(vec_free) byte_vec buffer = { 0 };
	const char *text;

	if (!ifunc->symbol.size)
		ifunc = map_find(&f->ifuncs, &stub->vaddr);
	text = ifunc->symbol.size ? symbols_name(f->symbols, &ifunc->symbol, &buffer) : "";
	/* Without a version, as in memcpy@GLIBC_2.2.5, or the ending of mold's memcpy$pltgot */
	vec_append(name, text, MIN(strcspn(text, "@$"), MAX_STUB_NAME_BYTES));
}

/* The dynamic symbols, or their names. */
struct dynamic_table {
	const struct elf_section *section;
	byte_vec bytes; /* all of a small table, or the last piece of a large one */
};

/* Valid until the next call. Empty if `at` is beyond the table. */
static struct cursor read_table(struct elf_file *elf, struct dynamic_table *table, uint64_t at,
				size_t most)
{
	const struct elf_section *section = table->section;
	bool is_small = section && section->size <= MAX_WHOLE_TABLE_BYTES;

	if (!section || at >= section->size)
		return cursor_new(NULL, 0);
	if (is_small && !table->bytes.count)
		read_part(elf, section, 0, section->size, &table->bytes);
	if (is_small && table->bytes.count == section->size)
		return cursor_new(table->bytes.items + at, MIN(section->size - at, most));
	read_part(elf, section, at, most, &table->bytes);
	return cursor_over(&table->bytes);
}

static void read_dynamic_name(struct elf_file *elf, struct dynamic_table *entries,
			      struct dynamic_table *names, uint64_t index, byte_vec *name)
{
	struct cursor entry = read_table(elf, entries, index * sizeof(Elf64_Sym), sizeof(uint32_t));
	uint32_t name_at = cursor_u32(&entry);
	struct cursor text;
	const uint8_t *end;

	if (cursor_failed(&entry))
		return;
	text = read_table(elf, names, name_at, MAX_STUB_NAME_BYTES);
	end = text.size ? memchr(text.data, 0, text.size) : NULL;
	if (end)
		vec_append(name, text.data, end - text.data);
}

static void name_stubs(struct stub_finder *f)
{
	struct symbol_sections table = symbol_table_find_sections(f->elf, SHT_DYNSYM);
	struct dynamic_table entries = { table.entries }, names = { table.names };
	scoped(vec_free) byte_vec name = { 0 };

	vec_for_each(stub, &f->stubs) {
		const struct slot *slot = map_find(&f->slots, &stub->slot_vaddr);
		struct symbol symbol = { stub->vaddr, stub->size, .rank = RANK_STUB,
					 .is_sized = true };

		name.count = 0;
		if (slot && slot->resolver_vaddr)
			read_ifunc_name(f, stub, slot, &name);
		else if (slot)
			read_dynamic_name(f->elf, &entries, &names, slot->dynamic_symbol, &name);
		if (!name.count)
			continue;
		vec_append(&name, "@plt", strlen("@plt"));
		symbol.name = symbols_add_names(f->symbols, name.items, name.count);
		symbols_add(f->symbols, symbol);
	}
	vec_free(&entries.bytes);
	vec_free(&names.bytes);
}

void plt_stubs_add(struct symbols *symbols, struct elf_file *elf)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct stub_finder f = { symbols, elf, .slots = MAP_OF(struct slot, vaddr),
				 .ifuncs = MAP_OF(struct ifunc, vaddr) };

	if (elf->word_size != 8)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		find_stubs(&f, sections[i]);
	read_slots(&f, ".rela.plt");
	read_slots(&f, ".rela.iplt");
	if (elf_find_section(elf, ".plt.got") || elf_find_section(elf, ".iplt"))
		read_slots(&f, ".rela.dyn");
	find_ifunc_symbols(&f);
	name_stubs(&f);
	vec_free(&f.stubs);
	map_free(&f.slots);
	map_free(&f.ifuncs);
}
