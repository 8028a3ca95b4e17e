#include "code/name_store.h"

#include <sys/resource.h>

/* Before names that were refused are loaded again. The room moves with the heap. */
#define FIRST_REFUSAL_WAIT_NS (NS_PER_S / 2)
#define LONGEST_REFUSAL_WAIT_NS (600 * NS_PER_S)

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

static void refuse(struct name_store *store, struct code_file *file, enum names_part part,
		   size_t size)
{
	file->names.state = NAMES_REFUSED;
	file->names.refused_bytes = size;
	store->drain_of_retry = file_map_drain(store->map) + 1;
	backoff_fail(&file->names.next_try, store->map->now_ns, FIRST_REFUSAL_WAIT_NS,
		     LONGEST_REFUSAL_WAIT_NS);
	code_file_warn(
		file,
		part == NAMES_TABLE
			? "there is no room for its symbols, so its frames have no names for now; raise --max-memory"
			: "there is no room for its debug information, so it has no inlined calls for now; raise --max-memory");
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
	if (store->measure_room)
		store->measure_room(store->context);
	file->is_large |= blob->size >= LARGE_BLOB_BYTES;
	if (blob->users > 1 || store->blobs.page_bytes <= store->room) {
		file->names.parts[part] = blob;
		return;
	}
	refuse(store, file, part, blob->size);
	blob_cache_release(&store->blobs, &blob);
	store->has_refused = true;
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

static bool may_drop(const struct code_file *file, uint32_t drain)
{
	return file->sampled_in_drain < drain && file->names.parts[NAMES_TABLE];
}

/* Under a budget, names that are in use stay: they would be loaded again at once. */
static bool is_spare(const struct name_store *store, const struct code_file *file, uint32_t drain)
{
	if (store->map->settings.has_budget && code_file_is_in_use(file, drain))
		return false;
	return file->life.state == FILE_EVICTED || store->has_refused || store->drain_of_retry ||
	       store->blobs.page_bytes > store->room || exceeds(store, file->is_large ? 90 : 50);
}

/* If the room has shrunk below what is in use, the rest waits for more as a newcomer would. */
static void keep_to_room(struct name_store *store, const file_list *list, uint32_t drain)
{
	vec_for_each(each, list) {
		struct code_file *file = *each;
		size_t size;

		if (store->blobs.page_bytes <= store->room || !may_drop(file, drain))
			continue;
		size = file->names.parts[NAMES_TABLE]->size;
		release(store, file);
		refuse(store, file, NAMES_TABLE, size);
	}
}

void name_store_trim(struct name_store *store, const file_list *least_recent_first, uint32_t drain)
{
	vec_for_each(each, least_recent_first) {
		struct code_file *file = *each;

		if (may_drop(file, drain) && is_spare(store, file, drain))
			name_store_drop(store, file);
		else if (file->names.state == NAMES_IMPROVABLE &&
			 file->names.next_search.until_ns <= store->map->now_ns)
			file_map_step(store->map, file, ON_NAMES_WANTED);
	}
	keep_to_room(store, least_recent_first, drain);
	store->has_refused = false;
	store->bytes_after_trim = store->blobs.bytes;
}

void name_store_retry(struct name_store *store)
{
	size_t room = store->room - MIN(store->room, store->blobs.page_bytes);
	uint32_t drain = file_map_drain(store->map);

	if (!store->drain_of_retry || drain < store->drain_of_retry)
		return;
	store->drain_of_retry = 0;
	map_for_each(struct code_file, file, &store->map->by_id) {
		const struct file_names *names = &file->names;

		/*
		 * A file that has its name table is not loaded again, since that would drop the
		 * table while samples need it.
		 */
		if (names->state != NAMES_REFUSED || names->parts[NAMES_TABLE])
			continue;
		if (names->refused_bytes > room / 8 * 7 || code_file_is_loading(file) ||
		    names->next_try.until_ns > store->map->now_ns) {
			store->drain_of_retry = drain + 1;
			continue;
		}
		room -= names->refused_bytes;
		name_store_drop(store, file);
	}
}
