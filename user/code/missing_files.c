#include "code/missing_files.h"

#define MAX_WAITING_FILES 4096

struct waiting_file {
	struct load_request again;
	struct findings findings;
};

void missing_files_free(struct missing_files *missing)
{
	vec_for_each(file, &missing->waiting)
		free(*file);
	vec_free(&missing->waiting);
	fetcher_pool_free(missing->fetchers);
}

static struct waiting_file *add_waiting(struct missing_files *missing, uint64_t code_id)
{
	vec_for_each(file, &missing->waiting)
		if ((*file)->again.location.code_id == code_id)
			return *file;
	vec_push(&missing->waiting, mem_zalloc(sizeof(struct waiting_file)));
	return *vec_last(&missing->waiting);
}

bool missing_files_ask(struct missing_files *missing, const struct load_request *request,
		       const struct findings *findings)
{
	const struct wanted_file *wanted = &findings->wanted;
	struct waiting_file *waiting;

	/*
	 * A file that is fetched and then rejected is still missing, and must not go in circles.
	 * The vDSO's is in the kernel's package, which a server takes minutes to unpack.
	 */
	if (!request->want_names || wanted->kind >= NR_WANTED_KINDS ||
	    request->fetched_kinds & 1U << wanted->kind || request->location.path[0] == '[' ||
	    missing->waiting.count == MAX_WAITING_FILES ||
	    !fetcher_pool_ask(missing->fetchers, wanted, request->location.path))
		return false;
	waiting = add_waiting(missing, request->location.code_id);
	*waiting = (struct waiting_file){
		{ .fetched_kinds = request->fetched_kinds | 1U << wanted->kind,
		  .location = request->location },
		*findings,
	};
	if (!request->location.build_id[0]) {
		memcpy(waiting->again.location.build_id, findings->build_id, BUILD_ID_TEXT_BYTES);
		waiting->again.location.layout = findings->layout;
	}
	return true;
}

/* One that is loading already may miss the new file, but then asks for it again. */
static void load_again(struct missing_files *missing, struct code_file *file,
		       const struct load_request *request)
{
	file_map_step(missing->map, file, ON_NAMES_WANTED);
	if (!file_map_step(missing->map, file, ON_SAMPLED))
		return;
	if (file->life.trouble == TROUBLE_NOT_AS_RECORDED)
		file->life.trouble = TROUBLE_NONE;
	if (file->names.state != NAMES_REFUSED)
		file->names.state = NAMES_WANTED;
	file->loading_from_drain = file_map_drain(missing->map);
	missing->loaders.submit(missing->loaders.context, request, true);
}

void missing_files_on_end(void *context, const struct wanted_file *wanted, bool is_in_cache)
{
	struct missing_files *missing = context;

	for (size_t i = missing->waiting.count; i--;) {
		struct waiting_file *waiting = missing->waiting.items[i];
		struct code_file *file;

		if (!wanted_files_are_same(&waiting->findings.wanted, wanted))
			continue;
		file = map_find(&missing->map->by_id, &waiting->again.location.code_id);
		if (file && is_in_cache)
			load_again(missing, file, &waiting->again);
		else if (file && waiting->findings.warning[0])
			code_file_warn(file, waiting->findings.warning);
		free(waiting);
		vec_remove(&missing->waiting, i);
	}
}
