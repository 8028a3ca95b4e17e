/*
 * An unwind table, compressed for when the kernel has no room for it. Only user space can search
 * one, so each sample that comes to its file is deferred.
 */
#pragma once

#include "code/table_store.h"

/* `table` is as unwind_table.h describes. If it is malformed, the result lacks rules. */
byte_vec packed_table_from(struct cursor table);

/* Gives what stored_table_find_rule() would in the original. It takes some microseconds. */
struct unwind_rule packed_table_find_rule(struct cursor packed, uint64_t file_off);
