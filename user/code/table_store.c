#include "code/table_store.h"

#include <errno.h>
#include <search.h>
#include <sys/mman.h>

#include "unwind_table.h"

#define MIN_CHUNK_BYTES (1 << 20)
#define TABLE_ALIGN 16 /* so that no rule lies across two blocks */

struct chunk {
	uint8_t *memory; /* NULL if the slot is unused */
	size_t size;
	size_t used_bytes; /* with the padding after each table */
	int fd;
	VEC(struct stored_table *) tables; /* by position */
	bool has_fresh_holes;		   /* that a running program may still be reading */
};

struct table_store {
	const struct code_backend *backend;
	void *by_content; /* a tree of the tables */
	size_t max_bytes;
	size_t chunk_bytes;
	size_t used_bytes;
	struct chunk chunks[MAX_TABLE_CHUNKS];
};

struct table_store *table_store_new(const struct code_backend *backend, size_t max_bytes)
{
	struct table_store *store = mem_zalloc(sizeof(*store));

	store->backend = backend;
	store->max_bytes = ROUND_UP(max_bytes, (size_t)getpagesize());
	return store;
}

static void chunk_free(struct table_store *store, struct chunk *chunk)
{
	if (!chunk->memory)
		return;
	munmap(chunk->memory, chunk->size);
	close_p(&chunk->fd);
	vec_free(&chunk->tables);
	store->chunk_bytes -= chunk->size;
	*chunk = (struct chunk){ 0 };
}

void table_store_free(struct table_store *store)
{
	if (!store)
		return;
	tdestroy(store->by_content, free);
	for (size_t i = 0; i < MAX_TABLE_CHUNKS; i++)
		chunk_free(store, &store->chunks[i]);
	free(store);
}

static int publish(struct table_store *store, struct chunk *chunk)
{
	int err = store->backend->ops->publish_chunk(store->backend->context, chunk - store->chunks,
						     chunk->fd);

	chunk->has_fresh_holes = err;
	return err;
}

static int add_chunk(struct table_store *store, size_t needed, struct chunk **ret)
{
	size_t left = store->max_bytes - store->chunk_bytes, page = getpagesize();
	size_t spare = MAX(MIN_CHUNK_BYTES, store->chunk_bytes / 8);
	size_t size = MIN(ROUND_UP(MAX(needed + spare / 4, spare), page), left);
	struct chunk *chunk = store->chunks;
	void *memory;
	int fd, err;

	while (chunk < store->chunks + MAX_TABLE_CHUNKS && chunk->memory)
		chunk++;
	if (needed > left || chunk == store->chunks + MAX_TABLE_CHUNKS)
		return -ENOSPC;
	err = store->backend->ops->map_chunk(store->backend->context, size, &memory, &fd);
	if (err)
		return err;
	*chunk =
		(struct chunk){ .memory = memory, .size = size, .fd = fd, .has_fresh_holes = true };
	store->chunk_bytes += size;
	*ret = chunk;
	return 0;
}

static size_t offset_of(const struct stored_table *table)
{
	return table->first_word * sizeof(uint32_t);
}

static bool find_hole(const struct chunk *chunk, size_t size, size_t *index, size_t *offset)
{
	const struct stored_table *last = chunk->tables.count ? *vec_last(&chunk->tables) : NULL;
	size_t end = last ? ROUND_UP(offset_of(last) + last->size, TABLE_ALIGN) : 0;
	bool may_have_hole = end - chunk->used_bytes >= size;

	*offset = may_have_hole ? 0 : end;
	for (*index = may_have_hole ? 0 : chunk->tables.count; *index < chunk->tables.count;
	     ++*index) {
		const struct stored_table *table = chunk->tables.items[*index];

		if (offset_of(table) - *offset >= size)
			return true;
		*offset = ROUND_UP(offset_of(table) + table->size, TABLE_ALIGN);
	}
	return chunk->size - *offset >= size;
}

bool table_store_has_room(const struct table_store *store, size_t size)
{
	size_t index, offset;

	for (const struct chunk *chunk = store->chunks; chunk < store->chunks + MAX_TABLE_CHUNKS;
	     chunk++)
		if (chunk->memory ? find_hole(chunk, size, &index, &offset)
				  : size <= store->max_bytes - store->chunk_bytes)
			return true;
	return false;
}

static int compare_tables(const void *a, const void *b)
{
	const struct stored_table *x = a, *y = b;

	return x == y ? 0 : COMPARE(x->size, y->size) ?: memcmp(x->words, y->words, x->size);
}

static struct stored_table *find_equal(const struct table_store *store, struct cursor bytes)
{
	struct stored_table wanted = { .words = (const uint32_t *)bytes.data, .size = bytes.size };
	struct stored_table **found = tfind(&wanted, &store->by_content, compare_tables);

	return found ? *found : NULL;
}

static int add_copy(struct table_store *store, struct cursor bytes, struct stored_table **ret)
{
	struct chunk *chunk = NULL;
	struct stored_table *table;
	size_t index = 0, offset = 0;
	int err = 0;

	for (size_t i = 0; i < MAX_TABLE_CHUNKS && !chunk; i++)
		if (find_hole(&store->chunks[i], bytes.size, &index, &offset))
			chunk = &store->chunks[i];
	if (!chunk) {
		index = offset = 0;
		err = add_chunk(store, bytes.size, &chunk);
	}
	if (err || !chunk || (chunk->has_fresh_holes && (err = publish(store, chunk))))
		return err;

	memcpy(chunk->memory + offset, bytes.data, bytes.size);
	table = mem_zalloc(sizeof(*table));
	*table = (struct stored_table){ .chunk = chunk - store->chunks,
					.first_word = offset / sizeof(uint32_t),
					.words = (const uint32_t *)(chunk->memory + offset),
					.size = bytes.size };
	memcpy(&table->header, bytes.data, sizeof(table->header));
	vec_insert(&chunk->tables, index, table);
	if (!tsearch(table, &store->by_content, compare_tables))
		mem_exhausted();
	chunk->used_bytes += ROUND_UP(bytes.size, TABLE_ALIGN);
	store->used_bytes += bytes.size;
	*ret = table;
	return 0;
}

int table_store_add(struct table_store *store, struct cursor bytes, struct stored_table **ret)
{
	struct stored_table *table;
	int err = 0;

	if (bytes.size < sizeof(table->header))
		return -EBADMSG;
	if (bytes.size > store->max_bytes)
		return -E2BIG;
	table = find_equal(store, bytes);
	if (!table)
		err = add_copy(store, bytes, &table);
	if (!table)
		return err;
	table->users++;
	*ret = table;
	return 0;
}

void table_store_release(struct table_store *store, struct stored_table **pointer)
{
	struct stored_table *table = take(*pointer);
	struct chunk *chunk;

	if (!table || --table->users)
		return;
	chunk = &store->chunks[table->chunk];
	for (size_t i = 0; i < chunk->tables.count; i++)
		if (chunk->tables.items[i] == table)
			vec_remove(&chunk->tables, i);
	chunk->has_fresh_holes = true;
	tdelete(table, &store->by_content, compare_tables);
	chunk->used_bytes -= ROUND_UP(table->size, TABLE_ALIGN);
	store->used_bytes -= table->size;
	if (!chunk->tables.count) {
		store->backend->ops->withdraw_chunk(store->backend->context, table->chunk);
		chunk_free(store, chunk);
	}
	free(table);
}

size_t table_store_used_bytes(const struct table_store *store)
{
	return store->used_bytes;
}

size_t table_store_chunk_bytes(const struct table_store *store)
{
	return store->chunk_bytes;
}

static const __u32 *unwind_table_at(const void *table, __u32 position)
{
	const struct stored_table *stored = table;

	return position < stored->size / sizeof(__u32) ? stored->words + position : NULL;
}

struct unwind_rule stored_table_find_rule(const struct stored_table *table, uint64_t file_off)
{
	const __u32 *row = unwind_table_find_row(table, &table->header, file_off);
	uint32_t position = row ? unwind_table_rule_at(&table->header, *row) : 0;
	struct unwind_rule rule = { .kind = UNWIND_NONE };

	if (row && position + sizeof(rule) / sizeof(__u32) <= table->size / sizeof(__u32))
		memcpy(&rule, table->words + position, sizeof(rule));
	return rule;
}
