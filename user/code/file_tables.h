/*
 * Finding room for the files' unwind tables. When the backend has none left, the tables of files
 * that are out of use are evicted. A daemon then compresses large ones, and last refuses the
 * newcomer: a table that is in use would only be built again at its next sample.
 */
#pragma once

#include "code/file_map.h"

/*
 * Stores the table in a blob, and publishes it with any interpreter. A file that is loading may
 * evict or compress others' tables, or have its own compressed.
 */
enum trouble file_tables_add(struct file_map *map, struct code_file *file, int fd,
			     const struct interpreter *interpreter);

/* Likewise, in place of a partial table, which the file keeps if this fails. */
enum trouble file_tables_replace(struct file_map *map, struct code_file *file, struct cursor table);

/* Whether a table that found no room still would, so that it need not be built. May evict. */
bool file_tables_still_refuse(struct file_map *map, const struct code_file *file);

/* For a file that has a table, compressed or not. As stored_table_find_rule(). */
struct unwind_rule file_tables_find_rule(const struct file_map *map, const struct code_file *file,
					 uint64_t file_off);

/* Has one compressed table loaded again, if the backend has room for it or room should be made. */
void file_tables_expand_one(struct file_map *map, const file_list *least_recent_first);
