#include "code/file_tables.h"

#include <errno.h>

#include "base/blob.h"
#include "code/compressed_table.h"
#include "code/table_patch.h"

#define HOT_EVICTIONS_TO_WAIT 3
#define COMPRESSED_FROM_PARTS 64 /* a table under this part of the room is never compressed */
#define NR_KNOWN_RULES 8191

struct known_rule {
	struct frame frame;
	struct unwind_rule rule;
};

/* A table that is looking for room. */
struct newcomer {
	struct code_file *file;
	struct cursor bytes;
	bool must_be_whole;
	struct stored_table *stored;
	bool is_compressed;
	size_t compressed_bytes; /* 0 unless that was tried */
};

/* A table that was sampled once may well be again, and compressing it costs less than a load. */
static bool is_idle(const struct file_map *map, const struct code_file *file)
{
	return !file->sampled_in_drain ||
	       (file->sampled_in_drain + WARM_DRAINS < file_map_drain(map) &&
		!code_file_is_in_use(file, file_map_drain(map)));
}

static bool has_whole_table(const struct code_file *file)
{
	return file->table && !file->is_table_compressed;
}

/* Small files such as libc are in most stacks. */
static bool is_compressible(const struct file_map *map, size_t size)
{
	return map->compressed_tables &&
	       size >= map->settings.max_table_bytes / COMPRESSED_FROM_PARTS;
}

static int store_whole(struct file_map *map, struct newcomer *table)
{
	return table_store_add(map->tables, table->bytes, &table->stored);
}

static int store_compressed(struct file_map *map, struct newcomer *table)
{
	scoped(vec_free) byte_vec bytes = compressed_table_from(table->bytes);

	table->compressed_bytes = bytes.count;
	if (table_store_add(map->compressed_tables, cursor_over(&bytes), &table->stored))
		return -ENOSPC;
	table->is_compressed = true;
	if (!map->known_rules)
		map->known_rules = mem_zalloc(NR_KNOWN_RULES * sizeof(*map->known_rules));
	return 0;
}

/* A runtime's frames cannot be read later, and a partial table is still to be changed. */
static bool compress_stored(struct file_map *map, struct code_file *file)
{
	struct stored_table *whole = file->table;
	struct newcomer table = { file, cursor_new(whole->words, whole->size) };

	if (file->has_interpreter || file->awaits_interpreter || file->needs_process ||
	    file->is_table_partial || whole->users > 1 || !is_compressible(map, whole->size) ||
	    store_compressed(map, &table))
		return false;
	file->table = table.stored;
	file->is_table_compressed = true;
	file_map_republish(map, file);
	table_store_release(map->tables, &whole);
	return true;
}

static int store_by_evicting_idle(struct file_map *map, struct newcomer *table,
				  const file_list *victims)
{
	int err = -ENOSPC;

	vec_for_each(victim, victims)
		if (err == -ENOSPC && *victim != table->file && (*victim)->table &&
		    is_idle(map, *victim) && file_map_step(map, *victim, ON_EVICTED))
			err = store_whole(map, table);
	return err;
}

static int store_by_compressing_others(struct file_map *map, struct newcomer *table,
				       const file_list *victims, enum table_rank highest_rank)
{
	int err = -ENOSPC;

	vec_for_each(victim, victims)
		if (err == -ENOSPC && has_whole_table(*victim) &&
		    (*victim)->table_rank <= highest_rank && compress_stored(map, *victim))
			err = store_whole(map, table);
	return err;
}

static int store_by_compressing(struct file_map *map, struct newcomer *table,
				const file_list *victims)
{
	int err;

	if (!table->must_be_whole && table->file->table_rank == RANK_ORDINARY)
		return store_compressed(map, table);
	err = store_by_compressing_others(map, table, victims, RANK_ORDINARY);
	if (err == -ENOSPC && table->must_be_whole)
		return store_by_compressing_others(map, table, victims, RANK_TRIED_WHOLE);
	return err;
}

/*
 * Under a budget, a table that is in use is evicted only while a quarter of the room is free but in
 * gaps too small to use. Otherwise a daemon would load its tables in turn all day, and cut every
 * stack whenever libc's was out.
 */
static bool must_stay(const struct file_map *map, const struct code_file *file, size_t wanted)
{
	return map->settings.has_budget && code_file_is_in_use(file, file_map_drain(map)) &&
	       table_store_used_bytes(map->tables) + wanted > map->settings.max_table_bytes / 4 * 3;
}

/* With more hot tables than room, each would evict another at every sample. */
static void evict_table(struct file_map *map, struct code_file *file)
{
	file_map_step(map, file, ON_EVICTED);
	if (file->sampled_in_drain != file_map_drain(map))
		return;
	if (file->nr_hot_evictions < HOT_EVICTIONS_TO_WAIT)
		file->nr_hot_evictions++;
	else
		file_map_fail(map, file, TROUBLE_NO_TABLE_ROOM);
}

static int store_by_making_room(struct file_map *map, struct newcomer *table)
{
	scoped(vec_free) file_list victims = file_map_least_recent_first(map);
	int err = store_by_evicting_idle(map, table, &victims);

	if (err == -ENOSPC && map->compressed_tables)
		err = store_by_compressing(map, table, &victims);
	vec_for_each(victim, &victims) {
		if (err == -ENOSPC && *victim != table->file && has_whole_table(*victim) &&
		    !must_stay(map, *victim, table->bytes.size)) {
			evict_table(map, *victim);
			err = store_whole(map, table);
		}
	}
	/* One that has cut walks is compressed last, as small tables may only have split the room.
	 */
	if (err == -ENOSPC && map->compressed_tables && !table->must_be_whole &&
	    !table->compressed_bytes)
		return store_compressed(map, table);
	return err;
}

static int store_table(struct file_map *map, struct code_file *file, int fd, bool is_runtime)
{
	scoped(blob_unmap) struct cursor bytes = { 0 };
	int err = blob_map(fd, &bytes);
	bool is_partial = table_is_partial(bytes);
	struct newcomer table = { file, bytes,
				  is_runtime || is_partial || !is_compressible(map, bytes.size) };

	err = err ?: store_whole(map, &table);
	if (err == -ENOSPC && file->life.state == FILE_LOADING) {
		err = store_by_making_room(map, &table);
		if (err == -ENOSPC)
			file->refused_table =
				(struct table_sizes){ bytes.size, table.compressed_bytes };
	}
	if (err)
		return err;
	file->table = table.stored;
	file->is_table_compressed = table.is_compressed;
	file->is_table_partial = is_partial;
	file->refused_table = (struct table_sizes){ 0 };
	file->is_large |= bytes.size >= LARGE_BLOB_BYTES;
	if (file->table_rank == RANK_HAS_CUT_WALKS)
		file->table_rank = RANK_TRIED_WHOLE;
	return 0;
}

static enum trouble trouble_of_storing(int err)
{
	if (err == -E2BIG || err == -ENOSPC)
		return err == -E2BIG ? TROUBLE_TABLE_TOO_LARGE : TROUBLE_NO_TABLE_ROOM;
	/* The rest come from the kernel, which may refuse to lock more memory with EPERM. */
	return err == -EMFILE || err == -ENFILE ? TROUBLE_NO_DESCRIPTORS : TROUBLE_NO_MEMORY;
}

static void add_interpreter(struct file_map *map, struct code_file *file,
			    const struct interpreter *interpreter)
{
	int err = map->backend.ops->publish_interpreter(map->backend.context, file->code_id,
							interpreter);

	file->has_interpreter = !err;
	file->holds_dotnet = interpreter->kind == INTERPRETER_DOTNET;
	if (!err && !interpreter_is_basic(interpreter->kind))
		memcpy(file->loop, interpreter->loop, sizeof(file->loop));
	file->awaits_interpreter = err && err != -ENOTSUP;
	if (err == -ENOTSUP && file->path)
		code_file_warn(
			file,
			"an interpreter's own frames need the BPF sampler, so it shows only native ones and what a perf map names");
}

enum trouble file_tables_add(struct file_map *map, struct code_file *file, int fd,
			     const struct interpreter *interpreter)
{
	int err = file->table ? 0 : store_table(map, file, fd, interpreter->kind);

	if (err)
		return trouble_of_storing(err);
	if (interpreter->kind)
		add_interpreter(map, file, interpreter);
	if (!file->sampled_in_drain)
		file->preloaded_in_drain = file_map_drain(map);
	if (!file_map_step(map, file, ON_PRELOADED))
		file_map_republish(map, file);
	return file->awaits_interpreter ? TROUBLE_NO_INTERPRETER_ROOM : TROUBLE_NONE;
}

enum trouble file_tables_replace(struct file_map *map, struct code_file *file, struct cursor bytes)
{
	struct newcomer table = { file, bytes, .must_be_whole = true };
	struct stored_table *old = file->table;
	int err = store_whole(map, &table);

	if (err == -ENOSPC)
		err = store_by_making_room(map, &table);
	if (err)
		return trouble_of_storing(err);
	file->table = table.stored;
	file_map_republish(map, file);
	table_store_release(map->tables, &old);
	return TROUBLE_NONE;
}

static bool has_room(const struct file_map *map, struct table_sizes sizes)
{
	return table_store_has_room(map->tables, sizes.whole) ||
	       (sizes.compressed && table_store_has_room(map->compressed_tables, sizes.compressed));
}

bool file_tables_still_refuse(struct file_map *map, const struct code_file *file)
{
	scoped(vec_free) file_list victims = { 0 };

	if (!file->refused_table.whole || !map->settings.has_budget)
		return false;
	victims = file_map_least_recent_first(map);
	vec_for_each(victim, &victims)
		if ((*victim)->table && !code_file_is_in_use(*victim, file_map_drain(map)) &&
		    !has_room(map, file->refused_table))
			file_map_step(map, *victim, ON_EVICTED);
	return !has_room(map, file->refused_table);
}

struct unwind_rule file_tables_find_rule(const struct file_map *map, const struct code_file *file,
					 uint64_t file_off)
{
	const struct stored_table *table = file->table;
	struct known_rule *known;

	if (!file->is_table_compressed)
		return stored_table_find_rule(table, file_off);
	known = &map->known_rules[(file->code_id + file_off) % NR_KNOWN_RULES];
	if (known->frame.code_id != file->code_id || known->frame.offset != file_off)
		*known = (struct known_rule){
			{ file->code_id, file_off },
			compressed_table_find_rule(cursor_new(table->words, table->size), file_off)
		};
	return known->rule;
}

/* Room that is barely enough may be gone by the time that the table has been built again. */
static bool has_room_to_spare(const struct file_map *map, const struct stored_table *compressed)
{
	size_t size = compressed_table_whole_bytes(cursor_new(compressed->words, compressed->size));

	return table_store_used_bytes(map->tables) + size <=
		       map->settings.max_table_bytes / 4 * 3 &&
	       table_store_has_room(map->tables, size);
}

static bool should_expand(const struct file_map *map, const struct code_file *file)
{
	return file->is_table_compressed && !is_idle(map, file) &&
	       (file->table_rank == RANK_HAS_CUT_WALKS || has_room_to_spare(map, file->table));
}

void file_tables_expand_one(struct file_map *map, const file_list *least_recent_first)
{
	for (size_t i = least_recent_first->count; i--;)
		if (should_expand(map, least_recent_first->items[i]) &&
		    file_map_step(map, least_recent_first->items[i], ON_EVICTED))
			return;
}
