/*
 * An unwind table, compressed for when the kernel has no room for it. Only user space can search
 * one, so each sample that comes to its file is deferred.
 */
#pragma once

#include "base/cursor.h"
#include "unwind_rule.h"

/* `table` is as unwind_table.h describes. If it is malformed, the result lacks rules. */
byte_vec compressed_table_from(struct cursor table);

/* The size of the original. */
size_t compressed_table_whole_bytes(struct cursor compressed);

/* Gives what stored_table_find_rule() would in the original. It takes some microseconds. */
struct unwind_rule compressed_table_find_rule(struct cursor compressed, uint64_t file_off);
