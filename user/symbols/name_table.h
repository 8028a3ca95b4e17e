/*
 * All that naming needs of one file, in one flat block, so that the file itself need not
 * stay open: its executable segments, symbols that do not overlap, and the extents of
 * functions that have no symbol.
 */
#pragma once

#include "elf/symbols.h"
#include "symbols/span_list.h"
#include "unwind/code_map.h"

/*
 * Reorders symbols. If they are many, and their names take more than max_plain_bytes, they are
 * compressed. The caller frees the result.
 */
byte_vec name_table_build(struct symbols *symbols, const struct code_map *map,
			  size_t max_plain_bytes);

struct code_name {
	uint64_t vaddr;	       /* 0 if the offset is in no executable segment */
	const char *symbol;    /* valid until the next search; NULL if none covers it */
	uint64_t function_off; /* of the function's start if that is known, else the offset given */
	uint64_t same_from;    /* the offsets around it that have the same symbol and function */
	uint64_t same_to;
};

struct name_table {
	struct cursor segments;
	struct span_reader symbols;
	struct span_reader functions;
};

/* Any bytes are safe. They must outlive the table. */
struct name_table name_table_open(struct cursor bytes);
void name_table_close(struct name_table *table);

/* Offsets in order are the quickest. */
struct code_name name_table_find(struct name_table *table, uint64_t file_off);
