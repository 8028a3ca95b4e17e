/* The models are those of "ELF Handling For Thread-Local Storage", and of each processor's ABI. */
#include "elf/thread_locals.h"

#include "base/text.h"
#include "elf/elf_symbols.h"

#define MAX_BLOCK_BYTES (1 << 22)
#define MAX_LIBRARY_NAME_BYTES 16
#define ARM64_CONTROL_BLOCK_BYTES 16

static bool is_program(struct elf_file *elf)
{
	scoped(vec_free) byte_vec header = { 0 };
	struct cursor c;

	elf_read(elf, offsetof(Elf64_Ehdr, e_type), sizeof(Elf64_Half), &header);
	c = cursor_over(&header);
	return cursor_u16(&c) == ET_EXEC || elf_dynamic(elf, DT_FLAGS_1) & DF_1_PIE ||
	       (elf_find_segment(elf, PT_INTERP) && !elf_dynamic(elf, DT_SONAME));
}

/* glibc's is libc.so.6. */
static bool needs_musl(struct elf_file *elf)
{
	scoped(vec_free) byte_vec name = { 0 };
	uint64_t names = elf_dynamic(elf, DT_STRTAB);

	for (struct cursor c = cursor_over(&elf->dynamic); cursor_left(&c) >= sizeof(Elf64_Dyn);) {
		uint64_t tag = cursor_u64(&c), value = cursor_u64(&c);

		if (tag != DT_NEEDED ||
		    elf_read_vaddr(elf, names + value, MAX_LIBRARY_NAME_BYTES, &name))
			continue;
		vec_push(&name, '\0');
		if (strcmp((char *)name.items, "libc.so") == 0 ||
		    text_after((char *)name.items, "libc.musl"))
			return true;
	}
	return false;
}

/* A program's block ends at the thread pointer on x86-64, and follows it on arm64. */
static int64_t distance_to_block(const struct elf_file *elf, const struct elf_segment *block)
{
	uint64_t mask = MAX(block->alignment, 1) - 1;

	if (elf->is_arm64)
		return (int64_t)(ARM64_CONTROL_BLOCK_BYTES +
				 ((block->vaddr - ARM64_CONTROL_BLOCK_BYTES) & mask));
	return -(int64_t)(block->memory_size + (-(block->vaddr + block->memory_size) & mask));
}

static enum thread_local_model model_of(const struct elf_file *elf, uint32_t type)
{
	if (type == (elf->is_arm64 ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64))
		return THREAD_LOCAL_DISTANCE;
	if (type == (elf->is_arm64 ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64))
		return THREAD_LOCAL_MODULE;
	if (type == (elf->is_arm64 ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC))
		return THREAD_LOCAL_DESCRIPTOR;
	return THREAD_LOCAL_NONE;
}

/* Where a dynamic symbol lies in the block, or -1 if it is another file's. Symbol 0 is its start.
 */
static int64_t offset_of_symbol(struct elf_file *elf, uint64_t index)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	struct cursor c;

	if (!index)
		return 0;
	elf_read_vaddr(elf, elf_dynamic(elf, DT_SYMTAB) + index * sizeof(Elf64_Sym),
		       sizeof(Elf64_Sym), &bytes);
	c = cursor_over(&bytes);
	cursor_take(&c, offsetof(Elf64_Sym, st_shndx));
	return cursor_u16(&c) == SHN_UNDEF ? -1 : (int64_t)cursor_u64(&c);
}

/*
 * The slot of any of the file's own variables leads to the block. Keeps the best in *route, whose
 * offset is then that of the block: the earlier a model, the fewer reads it takes.
 */
static void search_relocations(struct elf_file *elf, int64_t table_tag, int64_t size_tag,
			       struct thread_local_route *route)
{
	scoped(vec_free) byte_vec table = { 0 };
	uint64_t vaddr = elf_dynamic(elf, table_tag);

	if (vaddr)
		elf_read_vaddr(elf, vaddr, MIN(elf_dynamic(elf, size_tag), ELF_MAX_TABLE_BYTES),
			       &table);
	for (struct cursor c = cursor_over(&table); cursor_left(&c) >= sizeof(Elf64_Rela);) {
		uint64_t slot = cursor_u64(&c), info = cursor_u64(&c), addend = cursor_u64(&c);
		enum thread_local_model model = model_of(elf, ELF64_R_TYPE(info));
		uint64_t variable;

		if (!model || (route->model && route->model <= model))
			continue;
		variable = offset_of_symbol(elf, ELF64_R_SYM(info));
		if (variable >= MAX_BLOCK_BYTES || addend >= MAX_BLOCK_BYTES)
			continue;
		variable = model == THREAD_LOCAL_MODULE ? 0 : variable + addend;
		*route = (struct thread_local_route){ slot, -(int32_t)variable, model };
	}
}

/* Of the variable at `offset` in the file's PT_TLS segment. */
static struct thread_local_route thread_locals_at(struct elf_file *elf, uint64_t offset)
{
	const struct elf_segment *block = elf_find_segment(elf, PT_TLS);
	struct thread_local_route route = { 0 };

	if (!block || elf->word_size != 8 || offset >= block->memory_size ||
	    block->memory_size > MAX_BLOCK_BYTES || block->alignment > MAX_BLOCK_BYTES)
		return route;
	if (is_program(elf)) {
		route.model = THREAD_LOCAL_FIXED;
		route.offset = (int32_t)distance_to_block(elf, block);
	} else {
		search_relocations(elf, DT_RELA, DT_RELASZ, &route);
		search_relocations(elf, DT_JMPREL, DT_PLTRELSZ, &route);
		route.is_musl = needs_musl(elf);
	}
	route.offset += (int32_t)offset;
	return route;
}

struct thread_local_route thread_locals_find(struct elf_file *elf, const char *name)
{
	uint64_t offset;

	if (!elf_symbols_find_thread_local(elf, name, &offset))
		return (struct thread_local_route){ 0 };
	return thread_locals_at(elf, offset);
}

struct thread_local_block thread_locals_all(struct elf_file *elf)
{
	const struct elf_segment *block = elf_find_segment(elf, PT_TLS);

	return (struct thread_local_block){ thread_locals_at(elf, 0),
					    block ? block->memory_size / sizeof(uint64_t) : 0 };
}
