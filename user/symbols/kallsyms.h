/* Kernel symbols from the text of /proc/kallsyms. */
#pragma once

#include "base/vec.h"

struct kernel_symbol {
	uint64_t address; /* the question */
	uint64_t start;
	char *name;   /* NULL if no function holds the address */
	char *module; /* NULL for the kernel itself */
};

/* Whether the reader is shown zeros for addresses, or nothing. */
bool kallsyms_is_hidden(FILE *kallsyms);

/*
 * Answers all the questions, which are sorted by address, in one pass and with no table. The
 * file has no sizes, so the caller must check that an answer in a module reaches so far.
 * The caller frees the strings.
 */
void kallsyms_find(FILE *kallsyms, struct kernel_symbol *symbols, size_t count);

/* Reads on to that symbol. 0 if it is not there. */
uint64_t kallsyms_next_address_of(FILE *kallsyms, const char *name);

/* For a caller that asks again and again. It takes some megabytes. A zeroed one is empty. */
struct kallsyms_table {
	VEC(struct kallsyms_entry) entries;
	char_vec strings;
};

void kallsyms_table_read(struct kallsyms_table *table, FILE *kallsyms);
void kallsyms_table_free(struct kallsyms_table *table);

/* As kallsyms_find(). */
void kallsyms_table_find(const struct kallsyms_table *table, struct kernel_symbol *symbols,
			 size_t count);
