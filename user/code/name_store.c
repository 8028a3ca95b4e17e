#include "code/name_store.h"

#include <sys/resource.h>

void name_store_init(struct name_store *store, struct file_map *map)
{
	struct rlimit descriptors = { 1024, 1024 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*store = (struct name_store){
		.map = map,
		.max_blobs =
			MIN(descriptors.rlim_cur / 2, map->settings.max_files * NR_NAMES_PARTS),
		.room = SIZE_MAX,
	};
}

static void release(struct name_store *store, struct code_file *file)
{
	for (size_t part = 0; part < NR_NAMES_PARTS; part++)
		blob_cache_release(&store->blobs, &file->names.parts[part]);
	file->names.state = NAMES_WANTED;
}

void name_store_free(struct name_store *store)
{
	map_for_each(struct code_file, file, &store->map->by_id)
		release(store, file);
}

void name_store_add(struct name_store *store, struct code_file *file, enum names_part part, int fd)
{
	struct cached_blob *blob = blob_cache_add(&store->blobs, fd);

	if (part == NAMES_TABLE)
		release(store, file);
	blob_cache_release(&store->blobs, &file->names.parts[part]);
	/* Details are of no use without the table. */
	if (!blob || (part != NAMES_TABLE && !file->names.parts[NAMES_TABLE])) {
		blob_cache_release(&store->blobs, &blob);
		return;
	}
	if (blob->users > 1 || store->blobs.page_bytes <= store->room) {
		file->names.parts[part] = blob;
		return;
	}
	file->names.state = NAMES_REFUSED;
	file->names.refused_bytes = blob->size;
	blob_cache_release(&store->blobs, &blob);
	store->has_refused = true;
	code_file_warn(
		file,
		part == NAMES_TABLE
			? "there is no room for its symbols, so its frames have no names for now; raise --max-memory"
			: "there is no room for its debug information, so it has no inlined calls for now; raise --max-memory");
}

void name_store_drop(struct name_store *store, struct code_file *file)
{
	if (!file->names.parts[NAMES_TABLE] && file->names.state != NAMES_REFUSED)
		return;
	release(store, file);
	file_map_step(store->map, file, ON_NAMES_WANTED);
}

/* A quarter of the room is for what arrives before the next trim. */
static bool exceeds(const struct name_store *store, unsigned int percent)
{
	size_t most = MIN(store->map->settings.max_name_bytes, store->room / 4 * 3);

	return store->blobs.bytes > most * percent / 100 ||
	       store->blobs.count > store->max_blobs * percent / 100;
}

bool name_store_needs_trim(const struct name_store *store)
{
	return (exceeds(store, 100) && store->blobs.bytes > store->bytes_after_trim) ||
	       store->has_refused;
}

static bool should_drop(const struct name_store *store, const struct code_file *file,
			uint32_t drain)
{
	uint32_t in_use_drains = file->names.were_trimmed ? WARM_DRAINS : HOT_DRAINS;

	if (file->sampled_in_drain >= drain || !file->names.parts[NAMES_TABLE])
		return false;
	if (file->life.state == FILE_EVICTED || store->blobs.page_bytes > store->room)
		return true;
	/*
	 * Under a memory budget, keep the names of a file that is in use: they would be loaded
	 * again at once, and the budget already limits their size.
	 */
	if (store->map->settings.has_budget && file->sampled_in_drain + in_use_drains >= drain)
		return false;
	return store->has_refused || exceeds(store, 50);
}

static void retry_refused(struct name_store *store, const file_list *list)
{
	size_t room = store->room - MIN(store->room, store->blobs.page_bytes);

	vec_for_each(each, list) {
		const struct file_names *names = &(*each)->names;

		/*
		 * A file that has its name table is not loaded again, since that would drop the
		 * table while samples of the new epoch need it.
		 */
		if (names->state != NAMES_REFUSED || names->refused_bytes > room / 8 * 7 ||
		    names->parts[NAMES_TABLE])
			continue;
		room -= names->refused_bytes;
		name_store_drop(store, *each);
	}
	store->has_refused = false;
}

void name_store_trim(struct name_store *store, const file_list *least_recent_first, uint32_t drain)
{
	vec_for_each(each, least_recent_first) {
		struct code_file *file = *each;

		if (should_drop(store, file, drain)) {
			name_store_drop(store, file);
			file->names.were_trimmed = true;
		} else if (file->names.state == NAMES_IMPROVABLE &&
			   file->names.next_search.until_ns <= store->map->now_ns) {
			file_map_step(store->map, file, ON_NAMES_WANTED);
		}
	}
	retry_refused(store, least_recent_first);
	store->bytes_after_trim = store->blobs.bytes;
}
