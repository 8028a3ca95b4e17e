#include "code/preloader.h"

#include <inttypes.h>

#include "base/blob.h"
#include "base/hash.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "workload/launcher.h"

#define NR_ALWAYS_PRELOADED 64 /* processes */
#define MAX_PRELOAD_KEYS 65536
#define IDLE_DRAINS_TO_YIELD 10	     /* after which a file gives way to preloading */
#define CODE_BYTES_FOR_TABLE_BYTE 32 /* seldom more */

uint64_t preloader_key(const struct location *location)
{
	const char *name = text_base_name(location->path);
	uint64_t parts[] = { location->device, location->inode, hash_bytes(name, strlen(name)) };

	return hash_bytes(parts, sizeof(parts));
}

static void submit(struct preloader *preloader, const struct load_request *request)
{
	preloader->loaders.submit(preloader->loaders.context, request, false);
}

void preloader_init(struct preloader *preloader, struct file_map *map, struct load_queue loaders)
{
	*preloader = (struct preloader){ map,
					 loaders,
					 { .key_size = sizeof(uint64_t),
					   .entry_size = sizeof(uint64_t) },
					 .is_on = map->backend.wants_preloading };
}

void preloader_free(struct preloader *preloader)
{
	map_free(&preloader->marks);
}

/* Returns whether the key is new. */
static bool mark(struct preloader *preloader, uint64_t key)
{
	bool is_new = false;

	if (preloader->marks.count < MAX_PRELOAD_KEYS)
		map_insert(&preloader->marks, &key, &is_new);
	return is_new;
}

void preloader_on_list(struct preloader *preloader, int fd)
{
	scoped(blob_unmap) struct cursor list = { 0 };
	struct load_request request = { .want_table = true };
	const uint8_t *location;

	blob_map(fd, &list);
	while ((location = cursor_take(&list, sizeof(request.location)))) {
		memcpy(&request.location, location, sizeof(request.location));
		request.location.path[sizeof(request.location.path) - 1] = '\0';
		if (mark(preloader, preloader_key(&request.location)))
			submit(preloader, &request);
	}
}

static bool tables_exceed(const struct preloader *preloader, unsigned int percent)
{
	const struct file_map *map = preloader->map;

	return map->nr_published >= map->settings.max_files * percent / 100 ||
	       table_store_used_bytes(map->tables) >= map->settings.max_table_bytes * percent / 100;
}

static bool make_room(struct preloader *preloader)
{
	uint32_t drain = file_map_drain(preloader->map);
	scoped(vec_free) file_list list = { 0 };

	if (!preloader->is_on)
		return false;
	if (drain <= 1) /* the other half is for programs that start later */
		return !tables_exceed(preloader, 50);
	if (tables_exceed(preloader, 90) && drain != preloader->drain_of_eviction) {
		preloader->drain_of_eviction = drain;
		list = file_map_least_recent_first(preloader->map);
	}
	vec_for_each(file, &list)
		if (tables_exceed(preloader, 75) && !code_file_is_in_use(*file, drain) &&
		    code_file_last_used(*file) + IDLE_DRAINS_TO_YIELD < drain)
			file_map_step(preloader->map, *file, ON_EVICTED);
	return !tables_exceed(preloader, 90);
}

/* The room that is left may be in gaps, and a table that fits none would be built for nothing. */
bool preloader_make_room(struct preloader *preloader, const struct location *location)
{
	return make_room(preloader) &&
	       table_store_has_room(preloader->map->tables,
				    (location->end - location->start) / CODE_BYTES_FOR_TABLE_BYTE);
}

void preloader_add_process(struct preloader *preloader, uint32_t pid)
{
	if (preloader->is_on && pid)
		submit(preloader, &(struct load_request){ .task = LOAD_LIST, .location.tid = pid });
}

/* Among many processes, those of one name and mount namespace most likely run the same files. */
void preloader_add_processes(struct preloader *preloader, const pid_vec *pids)
{
	scoped(string_pool_free) struct string_pool names;
	scoped(vec_free) char_vec name = { 0 };
	struct map seen = { .key_size = sizeof(pid_t), .entry_size = sizeof(pid_t) };

	string_pool_init(&names);
	vec_for_each(pid, pids) {
		size_t nr_names = names.by_hash.count;
		scoped(free_p) char *kind = NULL;
		bool is_new;

		map_insert(&seen, pid, &is_new);
		if (!is_new || process_read_file(*pid, "comm", &name))
			continue;
		kind = mem_format("%" PRIu64 " %s", process_namespace(*pid, "mnt"), name.items);
		if (string_pool_add(&names, kind) == nr_names || seen.count <= NR_ALWAYS_PRELOADED)
			preloader_add_process(preloader, *pid);
	}
	map_free(&seen);
}

void preloader_add_vdso(struct preloader *preloader)
{
	submit(preloader,
	       &(struct load_request){ .want_table = true, .location.origin = ORIGIN_VDSO });
}

static void add_path(struct preloader *preloader, const char *path)
{
	struct load_request request = { .want_table = true, .location.tid = getpid() };

	snprintf(request.location.path, sizeof(request.location.path), "%s", path);
	submit(preloader, &request);
}

void preloader_add_path(struct preloader *preloader, const char *path)
{
	scoped(free_p) char *interpreter = launcher_find_interpreter(path);
	glob_t libraries = launcher_find_libraries(interpreter ?: path);

	add_path(preloader, interpreter ?: path);
	for (size_t i = 0; i < MIN(libraries.gl_pathc, MAX_LAUNCHED_LIBRARIES); i++)
		add_path(preloader, libraries.gl_pathv[i]);
	globfree(&libraries);
}

void preloader_on_report(struct preloader *preloader, struct code_file *file,
			 const struct location *location)
{
	file->preload_key = preloader_key(location);
	if (mark(preloader, file->preload_key) || !file->table)
		preloader_add_process(preloader, location->tid);
}

void preloader_renew_marks(struct preloader *preloader)
{
	map_free(&preloader->marks);
	map_for_each(const struct code_file, file, &preloader->map->by_id)
		if (file->life.state != FILE_EVICTED)
			mark(preloader, file->preload_key);
}
