#include "code/file_map.h"

#include <errno.h>

#include "base/blob.h"
#include "base/log.h"
#include "code/packed_table.h"

#define OVERFLOWS_TO_WARN 100
#define HOT_EVICTIONS_TO_WAIT 3
#define PACKED_FROM_PARTS 64 /* a table under this part of the room is never packed */
#define NR_KNOWN_RULES 8191

struct known_rule {
	struct frame frame;
	struct unwind_rule rule;
};

void file_map_init(struct file_map *map, struct code_backend backend, struct code_settings settings)
{
	*map = (struct file_map){ backend, settings, MAP_OF(struct code_file, code_id),
				  table_store_new(&map->backend, settings.max_table_bytes),
				  .next_retry_ns = NEVER };
	if (settings.has_budget && backend.ops != &code_backend_in_user_space) {
		static const struct code_backend heap = { &code_backend_in_user_space };

		map->packed_tables = table_store_new(&heap, settings.max_table_bytes / 2);
	}
}

static void free_file(struct code_file *file)
{
	jit_process_free(file->jit);
	free(file->path);
}

void file_map_free(struct file_map *map)
{
	map_for_each(struct code_file, file, &map->by_id)
		free_file(file);
	map_free(&map->by_id);
	table_store_free(map->tables);
	table_store_free(map->packed_tables);
	free(map->known_rules);
}

static int compare_least_recent_first(const void *a, const void *b)
{
	const struct code_file *x = *(struct code_file *const *)a,
			       *y = *(struct code_file *const *)b;

	return COMPARE(x->sampled_in_drain, y->sampled_in_drain) ?: COMPARE(x, y);
}

file_list file_map_least_recent_first(struct file_map *map)
{
	const struct code_backend *backend = &map->backend;
	file_list list = { 0 };

	map_for_each(struct code_file, file, &map->by_id) {
		if (file->life.state != FILE_EVICTED)
			file->sampled_in_drain =
				MAX(file->sampled_in_drain,
				    backend->ops->last_sampled(backend->context, file->code_id));
		if (!code_file_is_loading(file))
			vec_push(&list, file);
	}
	vec_sort(&list, compare_least_recent_first);
	return list;
}

static bool evict(struct file_map *map, struct code_file *file)
{
	if (!file_life_step(&file->life, ON_EVICTED))
		return false;
	map->backend.ops->withdraw(map->backend.context, file->code_id);
	map->backend.state->files_version++;
	map->nr_published--;
	file->has_interpreter = false;
	table_store_release(file->is_table_packed ? map->packed_tables : map->tables, &file->table);
	file->is_table_packed = false;
	return true;
}

static void make_room(struct file_map *map, const struct code_file *spared)
{
	scoped(vec_free) file_list list = file_map_least_recent_first(map);
	size_t wanted = map->settings.max_files / 4 + 1;

	vec_for_each(file, &list)
		if (wanted && *file != spared && evict(map, *file))
			wanted--;
}

static int write_entry(struct file_map *map, const struct code_file *file)
{
	struct file_entry entry = {
		.code_id = file->code_id,
		.sampled_in_drain = file->sampled_in_drain,
		.status = code_file_table_status(file),
		.has_interpreter = file->has_interpreter,
		.reported = !file_life_wants_report(&file->life),
	};
	int err;

	if (file->is_table_packed) {
		entry.status = TABLE_PENDING; /* so that the backend defers its samples */
	} else if (file->table) {
		entry.header = file->table->header;
		entry.chunk = file->table->chunk;
		entry.first_word = file->table->first_word;
	}
	err = map->backend.ops->publish(map->backend.context, &entry);
	map->backend.state->files_version++;
	return err;
}

void file_map_republish(struct file_map *map, struct code_file *file)
{
	int err = write_entry(map, file);

	if (err == -E2BIG) {
		make_room(map, file);
		err = write_entry(map, file);
	}
	if (err)
		evict(map, file);
}

bool file_map_step(struct file_map *map, struct code_file *file, enum file_event event)
{
	bool was_evicted = file->life.state == FILE_EVICTED;

	if (event == ON_EVICTED)
		return evict(map, file);
	if (!file_life_step(&file->life, event))
		return false;
	map->nr_published += was_evicted;
	/*
	 * After ON_SAMPLED there is nothing to publish: the backend marked its own entry when it
	 * reported the file.
	 */
	if (event != ON_SAMPLED)
		file_map_republish(map, file);
	return true;
}

/*
 * Ends a failed file's back-off. One that had vanished and has no table is evicted, as it is
 * unlikely to be sampled again. Any other stays, so that its next back-off is longer.
 */
static void end_wait(struct file_map *map, struct code_file *file)
{
	bool is_of_use = file->table || file->life.trouble != TROUBLE_GONE;

	file_map_step(map, file, is_of_use ? ON_WAIT_OVER : ON_EVICTED);
}

void file_map_fail(struct file_map *map, struct code_file *file, enum trouble trouble)
{
	const struct trouble_facts *facts = trouble_facts(trouble);

	if (facts->blame == BLAME_HOST)
		trouble_warn_of_host(trouble);
	else if (facts->warning)
		code_file_warn(file, facts->warning);
	else if (trouble == TROUBLE_NO_TABLE_ROOM && map->settings.has_budget)
		code_file_warn(
			file,
			"there is no room for its unwind table, so stacks end at it for now; raise --max-memory");
	map->nr_published += file->life.state == FILE_EVICTED;
	file_life_fail(&file->life, trouble, map->now_ns, map->settings.longest_wait_ns);
	if (file->life.state == FILE_FAILED_FOR_NOW && file->life.backoff.until_ns <= map->now_ns) {
		end_wait(map, file);
		return;
	}
	if (file->life.state == FILE_FAILED_FOR_NOW)
		map->next_retry_ns = MIN(map->next_retry_ns, file->life.backoff.until_ns);
	file_map_republish(map, file);
}

uint64_t file_map_run(struct file_map *map, uint64_t now_ns)
{
	map->now_ns = now_ns;
	if (map->backend.state->files_full || map->nr_published > map->settings.max_files) {
		map->backend.state->files_full = false;
		if (++map->nr_overflows == OVERFLOWS_TO_WARN)
			log_warning(
				"the table of files keeps filling, which cuts stacks short; raise --limit files=N");
		make_room(map, NULL);
	}
	if (now_ns < map->next_retry_ns)
		return map->next_retry_ns;
	map->next_retry_ns = NEVER;
	map_for_each(struct code_file, file, &map->by_id) {
		if (file->life.state != FILE_FAILED_FOR_NOW)
			continue;
		if (file->life.backoff.until_ns <= now_ns)
			end_wait(map, file);
		else
			map->next_retry_ns = MIN(map->next_retry_ns, file->life.backoff.until_ns);
	}
	return map->next_retry_ns;
}

static void evict_table(struct file_map *map, struct code_file *file)
{
	evict(map, file);
	if (file->sampled_in_drain != file_map_drain(map))
		return;
	/* With more hot tables than room, each would evict another at every sample. */
	if (file->nr_hot_evictions < HOT_EVICTIONS_TO_WAIT)
		file->nr_hot_evictions++;
	else
		file_map_fail(map, file, TROUBLE_NO_TABLE_ROOM);
}

/*
 * Under a budget, a table that is in use is evicted only while a quarter of the room is free but in
 * gaps too small to use. Otherwise a daemon would load its tables in turn all day, and cut every
 * stack whenever libc's was out.
 */
static bool must_stay(const struct file_map *map, const struct code_file *file, size_t wanted)
{
	return map->settings.has_budget &&
	       file->sampled_in_drain + HOT_DRAINS >= file_map_drain(map) &&
	       table_store_used_bytes(map->tables) + wanted > map->settings.max_table_bytes / 4 * 3;
}

/* A runtime's frames cannot be read later, and small files such as libc are in most stacks. */
static bool may_pack(const struct file_map *map, size_t size, bool is_runtime)
{
	return map->packed_tables && !is_runtime &&
	       size >= map->settings.max_table_bytes / PACKED_FROM_PARTS;
}

/* Gives the file a packed copy of `table`, in place of any that it has. */
static int pack(struct file_map *map, struct code_file *file, struct cursor table)
{
	scoped(vec_free) byte_vec packed = packed_table_from(table);

	if (table_store_add(map->packed_tables, cursor_over(&packed), &file->table))
		return -ENOSPC;
	file->is_table_packed = true;
	if (!map->known_rules)
		map->known_rules = mem_zalloc(NR_KNOWN_RULES * sizeof(*map->known_rules));
	return 0;
}

static bool pack_stored(struct file_map *map, struct code_file *file)
{
	struct stored_table *whole = file->table;
	bool is_runtime = file->has_interpreter || file->awaits_interpreter || file->needs_process;

	if (whole->users > 1 || !may_pack(map, whole->size, is_runtime) ||
	    pack(map, file, cursor_new(whole->words, whole->size)))
		return false;
	file_map_republish(map, file);
	table_store_release(map->tables, &whole);
	return true;
}

static bool has_whole_table(const struct code_file *file)
{
	return file->table && !file->is_table_packed;
}

static bool is_idle(const struct file_map *map, const struct code_file *file)
{
	return !file->sampled_in_drain ||
	       file->sampled_in_drain + WARM_DRAINS < file_map_drain(map);
}

/* Evicts only idle tables, since the others would soon be built again. */
static int store_by_packing(struct file_map *map, struct code_file *file, struct cursor bytes,
			    bool is_runtime, const file_list *least_recent_first)
{
	int err = -ENOSPC;

	vec_for_each(victim, least_recent_first)
		if (err == -ENOSPC && (*victim)->table && is_idle(map, *victim) &&
		    evict(map, *victim))
			err = table_store_add(map->tables, bytes, &file->table);
	if (err == -ENOSPC && may_pack(map, bytes.size, is_runtime))
		return pack(map, file, bytes);
	vec_for_each(victim, least_recent_first)
		if (err == -ENOSPC && has_whole_table(*victim) && pack_stored(map, *victim))
			err = table_store_add(map->tables, bytes, &file->table);
	return err;
}

static int store_table(struct file_map *map, struct code_file *file, int fd, bool is_runtime)
{
	scoped(blob_unmap) struct cursor bytes = { 0 };
	scoped(vec_free) file_list list = { 0 };
	int err = blob_map(fd, &bytes) ?: table_store_add(map->tables, bytes, &file->table);

	if (err == -ENOSPC && file->life.state == FILE_LOADING)
		list = file_map_least_recent_first(map);
	if (err == -ENOSPC && file->life.state == FILE_LOADING && map->packed_tables)
		err = store_by_packing(map, file, bytes, is_runtime, &list);
	vec_for_each(victim, &list) {
		if (err == -ENOSPC && has_whole_table(*victim) &&
		    !must_stay(map, *victim, bytes.size)) {
			evict_table(map, *victim);
			err = table_store_add(map->tables, bytes, &file->table);
		}
	}
	return err;
}

static void add_interpreter(struct file_map *map, struct code_file *file,
			    const struct interpreter *interpreter)
{
	int err = map->backend.ops->publish_interpreter(map->backend.context, file->code_id,
							interpreter);

	file->has_interpreter = !err;
	if (!err && !interpreter_is_basic(interpreter->kind))
		memcpy(file->loop, interpreter->loop, sizeof(file->loop));
	file->awaits_interpreter = err && err != -ENOTSUP;
	if (err == -ENOTSUP && file->path)
		code_file_warn(
			file,
			"an interpreter's own frames need the BPF sampler, so it shows only native ones");
}

enum trouble file_map_add_table(struct file_map *map, struct code_file *file, int fd,
				const struct interpreter *interpreter)
{
	int err = file->table ? 0 : store_table(map, file, fd, interpreter->kind);

	if (err == -E2BIG || err == -ENOSPC)
		return err == -E2BIG ? TROUBLE_TABLE_TOO_LARGE : TROUBLE_NO_TABLE_ROOM;
	/* The rest come from the kernel, which may refuse to lock more memory with EPERM. */
	if (err)
		return err == -EMFILE || err == -ENFILE ? TROUBLE_NO_DESCRIPTORS
							: TROUBLE_NO_MEMORY;
	if (interpreter->kind)
		add_interpreter(map, file, interpreter);
	if (!file->sampled_in_drain)
		file->preloaded_in_drain = file_map_drain(map);
	if (!file_map_step(map, file, ON_PRELOADED))
		file_map_republish(map, file);
	return file->awaits_interpreter ? TROUBLE_NO_INTERPRETER_ROOM : TROUBLE_NONE;
}

struct unwind_rule file_map_find_rule(const struct file_map *map, const struct code_file *file,
				      uint64_t file_off)
{
	const struct stored_table *table = file->table;
	struct known_rule *known;

	if (!file->is_table_packed)
		return stored_table_find_rule(table, file_off);
	known = &map->known_rules[(file->code_id + file_off) % NR_KNOWN_RULES];
	if (known->frame.code_id != file->code_id || known->frame.offset != file_off)
		*known = (struct known_rule){
			{ file->code_id, file_off },
			packed_table_find_rule(cursor_new(table->words, table->size), file_off)
		};
	return known->rule;
}

void file_map_unpack_one(struct file_map *map, const file_list *least_recent_first)
{
	size_t used = table_store_used_bytes(map->tables);

	for (size_t i = least_recent_first->count; i--;) {
		struct code_file *file = least_recent_first->items[i];

		/* The last quarter of the room may be gaps that are too small. */
		if (file->is_table_packed &&
		    used + file->table->header.rules_at * sizeof(uint32_t) <=
			    map->settings.max_table_bytes / 4 * 3) {
			evict(map, file);
			return;
		}
	}
}

static bool keep_if_of_use(void *entry, void *drain)
{
	struct code_file *file = entry;

	if (file->life.state != FILE_EVICTED || file->names.parts[NAMES_TABLE] ||
	    (file->jit && (file->jit->entries.count || file->jit->is_being_read)) ||
	    file->sampled_in_drain >= *(const uint32_t *)drain)
		return true;
	free_file(file);
	return false;
}

void file_map_sweep(struct file_map *map, uint32_t drain)
{
	map_filter(&map->by_id, keep_if_of_use, &drain);
}
