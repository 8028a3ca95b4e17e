#include "naming/name_lookup.h"

#include "base/blob.h"

/* After this many failures in a row, each file gets one try, so that the interval can end. */
#define MAX_PAUSES 3
#define KILLS_TO_DROP_DETAILS 2 /* libdw may need more memory than the agent's cgroup has */
#define RESTS_OF_KEPT_NAMER 300

void name_lookup_init(struct name_lookup *lookup, struct name_settings settings, int epoll_fd,
		      size_t max_cache_bytes)
{
	*lookup = (struct name_lookup){ .namer = { settings, epoll_fd },
					.max_cache_bytes = max_cache_bytes };
	name_cache_init(&lookup->cache);
}

void name_lookup_free(struct name_lookup *lookup)
{
	worker_stop(&lookup->namer.worker);
	name_cache_free(&lookup->cache);
}

/*
 * A cache over its limit is emptied. The next interval then asks the namer for every frame, as each
 * would without a cache.
 */
static void keep_to_limit(struct name_lookup *lookup)
{
	if (lookup->cache.bytes > lookup->max_cache_bytes)
		name_cache_free(&lookup->cache);
}

void name_lookup_rest(struct name_lookup *lookup)
{
	bool stays = lookup->stay == NAMER_STAYS ||
		     (lookup->stay == NAMER_STAYS_WHILE_ASKED && lookup->was_asked);

	if (!stays || ++lookup->nr_rests % RESTS_OF_KEPT_NAMER == 0)
		worker_stop(&lookup->namer.worker);
	keep_to_limit(lookup);
	lookup->is_asking = lookup->was_asked = false;
	lookup->pause = (struct backoff){ 0 };
}

static struct cached_blob *usable(struct cached_blob *blob)
{
	return blob && blob->quarantine.until_ns <= clock_now_ns() ? blob : NULL;
}

/* A fault in the DWARF must not cost the symbols too, so that is suspected first. */
static void quarantine(struct name_lookup *lookup, struct code_file *file)
{
	struct cached_blob *suspect =
		file->names.parts[lookup->asked.details ? NAMES_DETAILS : NAMES_TABLE];

	/*
	 * The back-off begins as far in the future as the failed request took, so a blob that
	 * stalls the namer is left alone for at least as long as it stalled it.
	 */
	if (suspect)
		trouble_back_off(TROUBLE_CRASHED, &suspect->quarantine,
				 2 * clock_now_ns() - lookup->namer.asked_ns, 0);
	lookup->drops_details = true;
	code_file_warn(
		file,
		lookup->asked.details
			? "its debug information crashed or stalled a worker, so it has no inlined calls or lines"
			: "its symbols crashed or stalled a worker, so its frames have no names");
}

/* Returns whether to ask again. */
static bool on_failure(struct name_lookup *lookup, struct code_file *file, enum trouble trouble)
{
	if (trouble == TROUBLE_CRASHED || trouble == TROUBLE_TIMED_OUT) {
		quarantine(lookup, file);
		return lookup->asked.details;
	}
	trouble_warn_of_host(trouble);
	if (trouble == TROUBLE_KILLED && ++lookup->nr_kills >= KILLS_TO_DROP_DETAILS)
		lookup->drops_details = true;
	if (lookup->pause.nr_failures == MAX_PAUSES)
		return false;
	trouble_back_off(TROUBLE_KILLED, &lookup->pause, clock_now_ns(), NS_PER_S);
	return true;
}

/* Sets is_asking, unless nothing is missing or nothing can be asked. */
static enum trouble ask(struct name_lookup *lookup, struct code_file *file, const u64_vec *offsets)
{
	struct cached_blob *table = file->names.parts[NAMES_TABLE];
	struct cached_blob *details =
		lookup->drops_details ? NULL : usable(file->names.parts[NAMES_DETAILS]);
	scoped(vec_free) u64_vec missing = { 0 };
	enum trouble trouble;

	keep_to_limit(lookup);
	lookup->asked =
		(struct names_key){ table ? table->serial : 0, details ? details->serial : 0 };
	vec_for_each(offset, offsets)
		if (!name_cache_find(&lookup->cache, lookup->asked, *offset).size)
			vec_push(&missing, *offset);
	if (!missing.count || !usable(table))
		return TROUBLE_NONE;
	trouble = namer_ask(&lookup->namer,
			    (struct name_blobs){ table->fd, details ? details->fd : -1 }, &missing);
	lookup->is_asking = lookup->was_asked = !trouble;
	return trouble;
}

static bool collect(struct name_lookup *lookup, enum trouble *trouble)
{
	scoped(blob_unmap) struct cursor answer = { 0 };

	if (!namer_collect(&lookup->namer, trouble, &answer))
		return false;
	lookup->is_asking = false;
	if (!*trouble) {
		name_cache_add(&lookup->cache, lookup->asked, answer);
		lookup->pause = (struct backoff){ 0 };
	}
	return true;
}

uint64_t name_lookup_run(struct name_lookup *lookup, struct code_file *file, const u64_vec *offsets,
			 struct names_key *ret)
{
	const struct cached_blob *table = file->names.parts[NAMES_TABLE];
	enum trouble trouble = TROUBLE_NONE;

	do {
		if (!lookup->is_asking && clock_now_ns() < lookup->pause.until_ns)
			return lookup->pause.until_ns;
		if (!lookup->is_asking)
			trouble = ask(lookup, file, offsets);
		if (lookup->is_asking && !collect(lookup, &trouble))
			return clock_now_ns() + NAMER_CHECK_NS;
	} while (trouble && on_failure(lookup, file, trouble));
	file->names.namer_trouble =
		table && table->quarantine.until_ns > clock_now_ns() ? TROUBLE_CRASHED : trouble;
	lookup->nr_kills = 0;
	lookup->drops_details = false;
	*ret = lookup->asked;
	return 0;
}
