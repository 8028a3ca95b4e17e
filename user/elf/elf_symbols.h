/* Reading ELF's symbol tables. Each that is damaged costs only its own names. */
#pragma once

#include "elf/symbols.h"

/* Adds .symtab and .dynsym; the second also where there are no section headers. */
void elf_symbols_add(struct symbols *symbols, struct elf_file *elf);

/* Those of both files, with symbols_leave_names() for a large table. `debug` may be NULL. */
void elf_symbols_add_sparingly(struct symbols *symbols, struct elf_file *elf,
			       struct elf_file *debug);

/* Where a function is nothing but a jump to code that has no name, gives that code its name. */
void elf_symbols_follow_jumps(struct symbols *symbols, struct elf_file *elf);

/* The address of an object that the file defines, or 0. */
uint64_t elf_symbols_find_data(struct elf_file *elf, const char *name);

/* Whether the file defines this thread-local variable. *offset is within its PT_TLS segment. */
bool elf_symbols_find_thread_local(struct elf_file *elf, const char *name, uint64_t *offset);

struct data_symbol {
	char *name;
	uint64_t vaddr;
	uint64_t size;
};
typedef VEC(struct data_symbol) data_symbol_vec;

/*
 * Appends the objects that SHT_SYMTAB or SHT_DYNSYM defines, and whose names begin with one of the
 * prefixes, which end with NULL. Stops when the list has max_count.
 */
void elf_symbols_list_data(struct elf_file *elf, uint32_t type, const char *const *prefixes,
			   size_t max_count, data_symbol_vec *list);
void data_symbols_free(data_symbol_vec *list);
