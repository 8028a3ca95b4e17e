#include "code/file_map.h"

#include <errno.h>

#include "base/log.h"

#define OVERFLOWS_TO_WARN 100

void file_map_init(struct file_map *map, struct code_backend backend, struct code_settings settings)
{
	*map = (struct file_map){ backend, settings, MAP_OF(struct code_file, code_id),
				  table_store_new(&map->backend, settings.max_table_bytes),
				  .next_retry_ns = NEVER };
	if (settings.has_budget && backend.ops != &code_backend_in_user_space) {
		static const struct code_backend heap = { &code_backend_in_user_space };

		map->compressed_tables = table_store_new(&heap, settings.max_table_bytes / 2);
	}
}

static void free_file(struct code_file *file)
{
	jit_process_free(file->jit);
	if (file->parts)
		vec_free(&file->parts->numbers);
	free(file->parts);
	free(file->path);
}

void file_map_free(struct file_map *map)
{
	map_for_each(struct code_file, file, &map->by_id)
		free_file(file);
	map_free(&map->by_id);
	table_store_free(map->tables);
	table_store_free(map->compressed_tables);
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
	table_store_release(file->is_table_compressed ? map->compressed_tables : map->tables,
			    &file->table);
	file->is_table_compressed = file->is_table_partial = false;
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

	if (file->is_table_compressed) {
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

static bool keep_if_of_use(void *entry, void *drain)
{
	struct code_file *file = entry;
	uint32_t remembered = file->is_large && file->sampled_in_drain ? LONGEST_PAUSE_DRAINS : 0;

	if (file->life.state != FILE_EVICTED || file->names.parts[NAMES_TABLE] ||
	    code_file_is_loading(file) || (file->jit && file->jit->entries.count) ||
	    file->sampled_in_drain + remembered >= *(const uint32_t *)drain)
		return true;
	free_file(file);
	return false;
}

void file_map_sweep(struct file_map *map, uint32_t drain)
{
	map_filter(&map->by_id, keep_if_of_use, &drain);
}
