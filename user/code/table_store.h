/* Room for unwind tables, in chunks of the backend's memory that are added up to a limit. */
#pragma once

#include "base/cursor.h"
#include "code/code_backend.h"

struct stored_table {
	struct unwind_table_header header;
	uint32_t chunk;
	uint32_t first_word;
	const uint32_t *words;
	size_t size;
	unsigned int users;
};

struct table_store;

/* backend must outlive it. */
struct table_store *table_store_new(const struct code_backend *backend, size_t max_bytes);
void table_store_free(struct table_store *store);

/*
 * Shares an equal table if there is one. -ENOSPC if releasing others would make room, -E2BIG
 * if nothing would.
 */
int table_store_add(struct table_store *store, struct cursor bytes, struct stored_table **ret);

/* Whether a table of this size could be added as things are. */
bool table_store_has_room(const struct table_store *store, size_t size);

/* No published entry may lead to *table, which may be NULL. Clears it. */
void table_store_release(struct table_store *store, struct stored_table **table);

size_t table_store_used_bytes(const struct table_store *store);
size_t table_store_chunk_bytes(const struct table_store *store);

/* For the walks in user space. Its kind is UNWIND_NONE if the table has nothing there. */
struct unwind_rule stored_table_find_rule(const struct stored_table *table, uint64_t file_off);
