/*
 * One of ELF's symbol tables, read a piece at a time: a large program's takes ten megabytes.
 * Failure is noted as damage.
 */
#pragma once

#include "elf/elf_file.h"

#define MAX_FOUND_NAME_BYTES 255
#define MAX_FOUND_NAMES 16384

/* Both are NULL unless both are there. */
struct symbol_sections {
	const struct elf_section *entries;
	const struct elf_section *names;
};

/* Of SHT_SYMTAB or SHT_DYNSYM. */
struct symbol_sections symbol_table_find_sections(struct elf_file *elf, uint32_t type);

struct symbol_table {
	struct elf_file *elf;
	struct elf_section entries;
	struct elf_section names;
};

/* Finds SHT_DYNSYM also where there are no section headers. False if there is none to read. */
bool symbol_table_open(struct elf_file *elf, uint32_t type, struct symbol_table *ret);

typedef void symbol_visitor(void *context, const Elf64_Sym *entry);

int symbol_table_visit(const struct symbol_table *table, symbol_visitor *visit, void *context);

struct found_name {
	uint32_t st_name;
	char text[MAX_FOUND_NAME_BYTES + 1];
};
typedef VEC(struct found_name) found_name_vec;

/*
 * The strings that begin with one of the texts, which end with NULL; or with is_whole, that equal
 * one. Some may be the name of no entry. They are in order, and the caller frees them.
 */
found_name_vec symbol_table_find_names(const struct symbol_table *table, const char *const *texts,
				       bool is_whole);
