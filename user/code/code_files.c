#include "code/code_files.h"

/*
 * Between searches for the debug file of a stripped file that is in use. They begin when an
 * interval ends, so waits that were shorter than one would all mean "every time".
 */
#define FIRST_SEARCH_WAIT_NS (5 * NS_PER_S)
#define FIRST_SEARCH_WAIT_INTERVALS 2
#define LONGEST_SEARCH_WAIT_NS (600 * NS_PER_S)
#define TRIES_FOR_DETAILS 4
/* A capture holds names briefly, so compressing pays only for a file that has more. */
#define CAPTURE_PLAIN_NAME_BYTES (2 << 20)

struct code_file *code_files_find(const struct code_files *files, uint64_t code_id)
{
	return map_find(&files->map.by_id, &code_id);
}

const struct code_file *code_files_look_up(struct code_files *files, uint64_t code_id)
{
	struct code_file *file = code_files_find(files, code_id);

	if (!file || file_life_wants_report(&file->life))
		return NULL;
	file->sampled_in_drain = file_map_drain(&files->map);
	return file;
}

void code_files_on_report(struct code_files *files, const struct location *location)
{
	struct code_file *file = map_insert(&files->map.by_id, &location->code_id, NULL);

	file->path = file->path ?: mem_strdup(location->path);
	code_file_note_report(file, file_map_drain(&files->map));
	derived_parts_locate(file, location);
	file->is_out_of_sight = !location->tid;
	if (location->origin == ORIGIN_GENERATED) {
		jit_maps_on_report(&files->jit_maps, file, location);
	} else if (file_map_step(&files->map, file, ON_SAMPLED)) {
		file->loading_from_drain = file_map_drain(&files->map);
		files->loaders.submit(files->loaders.context,
				      &(struct load_request){ .location = *location }, true);
		preloader_on_report(&files->preloader, file, location);
	} else if (file->life.state != FILE_LOADING) {
		file_map_republish(&files->map, file);
	}
}

enum stop code_files_on_stop(struct code_files *files, struct frame frame, enum stop stop)
{
	struct code_file *file = stop == STOP_TABLE_PENDING || stop == STOP_NO_RULE
					 ? code_files_find(files, frame.code_id)
					 : NULL;
	struct unwind_rule rule;

	if (file && file->is_table_compressed && stop == STOP_TABLE_PENDING)
		file->table_rank = MAX(file->table_rank, RANK_HAS_CUT_WALKS);
	if (!file || !file->is_table_partial)
		return stop;
	rule = stored_table_find_rule(file->table, frame.offset);
	if (!unwind_rule_is_underived(&rule))
		return stop;
	return derived_parts_want(&files->parts, file, frame.offset) ? STOP_TABLE_PENDING
								     : STOP_NO_RULE;
}

void code_files_ask_for_page(struct code_files *files, uint32_t tid, uint64_t address)
{
	struct load_request request = { LOAD_PAGE, .location = { .start = address, .tid = tid } };

	files->loaders.submit(files->loaders.context, &request, true);
}

/* What is wanted is decided this late, as a preload may have brought the table meanwhile. */
bool code_files_prepare(void *context, struct load_request *request)
{
	struct code_files *files = context;
	const struct code_settings *settings = &files->map.settings;
	struct code_file *file = code_files_find(files, request->location.code_id);

	if (request->task == LOAD_JIT_MAP || request->task == LOAD_PAGE)
		return true;
	request->location.identity_key = files->map.backend.identity_key;
	if (!file)
		return preloader_make_room(&files->preloader, &request->location);
	if (request->task == LOAD_PARTS)
		return derived_parts_prepare(file, request);
	file->table_trouble = TROUBLE_NONE;
	request->want_table = code_file_table_status(file) == TABLE_PENDING ||
			      file->awaits_interpreter || file->needs_process;
	if (request->want_table && !file->table && file_tables_still_refuse(&files->map, file)) {
		request->want_table = false;
		file->table_trouble = TROUBLE_NO_TABLE_ROOM;
	}
	request->only_with_debug_file = !request->want_table &&
					file->names.state == NAMES_IMPROVABLE &&
					file->names.next_search.until_ns <= files->map.now_ns;
	request->want_names = file->names.state == NAMES_WANTED || request->only_with_debug_file;
	request->want_lines = settings->names.lines;
	request->max_plain_name_bytes = settings->interval_ns ? 0 : CAPTURE_PLAIN_NAME_BYTES;
	if (settings->names.inlines || settings->names.lines)
		request->max_detail_bytes = settings->max_name_bytes;
	if (request->want_table || request->want_names)
		return true;
	if (file->table_trouble)
		file_map_fail(&files->map, file, file->table_trouble);
	else
		file_map_step(&files->map, file, ON_LOADED);
	return false;
}

static void note_names_loaded(struct code_files *files, struct file_names *names,
			      const struct findings *findings)
{
	uint64_t first_ns = MAX(FIRST_SEARCH_WAIT_NS,
				FIRST_SEARCH_WAIT_INTERVALS * files->map.settings.interval_ns);

	if (names->state == NAMES_REFUSED)
		return;
	names->state = findings->lacks_debug_file ? NAMES_IMPROVABLE : NAMES_LOADED;
	backoff_fail(&names->next_search, files->map.now_ns, MIN(first_ns, LONGEST_SEARCH_WAIT_NS),
		     LONGEST_SEARCH_WAIT_NS);
}

/* DWARF may take more memory than the agent has, each time. The table and symbols need not wait. */
static bool details_keep_failing(const struct code_file *file, const struct load_request *request,
				 enum trouble trouble)
{
	return trouble == TROUBLE_KILLED && request->max_detail_bytes && file->table &&
	       file->names.parts[NAMES_TABLE] &&
	       file->life.backoff.nr_failures >= TRIES_FOR_DETAILS - 1;
}

static void on_done(struct code_files *files, struct code_file *file,
		    const struct load_request *request, const struct load_reply *reply)
{
	bool is_final = !reply->trouble || trouble_facts(reply->trouble)->blame == BLAME_FILE;
	enum trouble trouble = reply->trouble ?: file->table_trouble;

	if (!reply->trouble && request->want_table)
		file->needs_process = reply->findings.needs_process && !file->has_interpreter;
	if (!trouble && file->needs_process)
		trouble = reply->findings.was_denied ? TROUBLE_PROCESS_DENIED : TROUBLE_GONE;
	if (details_keep_failing(file, request, trouble)) {
		note_names_loaded(files, &file->names,
				  &(struct findings){ .lacks_debug_file = true });
		trouble = TROUBLE_NONE;
	}
	if (is_final && request->want_names)
		note_names_loaded(files, &file->names, &reply->findings);
	if (trouble)
		file_map_fail(&files->map, file, trouble);
	else
		file_map_step(&files->map, file, ON_LOADED);
	file->is_damaged |= !reply->trouble && reply->findings.is_damaged;
	if (missing_files_ask(&files->missing, request, &reply->findings) || reply->trouble)
		return;
	if (reply->findings.warning[0])
		code_file_warn(file, reply->findings.warning);
}

static void on_preloaded(struct code_files *files, const struct load_request *request,
			 const struct load_reply *reply, int fd)
{
	struct code_file *file = map_insert(&files->map.by_id, &reply->code_id, NULL);

	file->preload_key = preloader_key(&request->location);
	file_tables_add(&files->map, file, fd, &reply->findings.interpreter);
	derived_parts_locate(file, &request->location);
	file->needs_process = reply->findings.needs_process && !file->has_interpreter;
	jit_maps_on_table(&files->jit_maps, file, &request->location);
}

void code_files_on_reply(void *context, const struct load_request *request,
			 const struct load_reply *reply, struct worker_fds *fds)
{
	struct code_files *files = context;
	struct code_file *file = code_files_find(files, request->location.code_id);

	if (reply->kind == LOADED_LIST) {
		preloader_on_list(&files->preloader, fds->fd[0]);
	} else if (!file) {
		if (reply->kind == LOADED_TABLE)
			on_preloaded(files, request, reply, fds->fd[0]);
	} else if (request->task == LOAD_PARTS) {
		derived_parts_on_reply(&files->parts, file, request, reply, fds->fd[0]);
	} else if (file->jit) {
		jit_maps_on_reply(&files->jit_maps, file, reply, fds->fd[0]);
	} else if (reply->kind == LOADED_TABLE) {
		file->table_trouble = file_tables_add(&files->map, file, fds->fd[0],
						      &reply->findings.interpreter);
		derived_parts_locate(file, &request->location);
		jit_maps_on_table(&files->jit_maps, file, &request->location);
	} else if (reply->kind == LOADED_NAMES) {
		memcpy(file->build_id, reply->findings.build_id, sizeof(file->build_id));
		file->is_debug_file_alone = reply->findings.is_debug_file_alone;
		name_store_add(&files->names, file, NAMES_TABLE, take_fd(&fds->fd[0]));
	} else if (reply->kind == LOADED_DETAILS) {
		name_store_add(&files->names, file, NAMES_DETAILS, take_fd(&fds->fd[0]));
	} else {
		on_done(files, file, request, reply);
	}
}

uint64_t code_files_run(struct code_files *files, uint64_t now_ns)
{
	name_store_retry(&files->names);
	derived_parts_run(&files->parts);
	return file_map_run(&files->map, now_ns);
}

bool code_files_are_loading_from(const struct code_files *files, uint32_t drain)
{
	map_for_each(const struct code_file, file, &files->map.by_id)
		if (code_file_is_loading(file) && file->loading_from_drain <= drain)
			return true;
	return false;
}

bool code_files_need_trim(const struct code_files *files)
{
	return name_store_needs_trim(&files->names) ||
	       files->map.by_id.count > files->count_after_trim + files->map.settings.max_files;
}

static void sweep(struct code_files *files, uint32_t drain)
{
	file_map_sweep(&files->map, drain);
	preloader_renew_marks(&files->preloader);
	files->count_after_trim = files->map.by_id.count;
}

void code_files_trim(struct code_files *files, uint32_t drain)
{
	scoped(vec_free) file_list list = file_map_least_recent_first(&files->map);

	vec_for_each(file, &list)
		if ((*file)->jit && (*file)->sampled_in_drain < files->drain_of_trim)
			jit_maps_forget(&files->jit_maps, *file);
	name_store_trim(&files->names, &list, drain);
	file_tables_expand_one(&files->map, &list);
	sweep(files, drain);
	files->drain_of_trim = drain;
}

void code_files_evict_idle(struct code_files *files, uint32_t nr_drains)
{
	scoped(vec_free) file_list list = file_map_least_recent_first(&files->map);
	uint32_t drain = file_map_drain(&files->map);

	vec_for_each(each, &list) {
		struct code_file *file = *each;

		if (drain - code_file_last_used(file) <= nr_drains ||
		    code_file_is_in_use(file, drain))
			continue;
		file_map_step(&files->map, file, ON_EVICTED);
		name_store_drop(&files->names, file);
		if (file->jit)
			jit_maps_forget(&files->jit_maps, file);
	}
	files->names.bytes_after_trim = files->names.blobs.bytes;
	sweep(files, drain - MIN(drain, nr_drains));
}

struct code_files_use code_files_use(const struct code_files *files)
{
	return (struct code_files_use){ files->map.nr_published,
					table_store_used_bytes(files->map.tables),
					table_store_chunk_bytes(files->map.tables),
					files->names.blobs.page_bytes };
}

struct code_files *code_files_new(struct code_backend backend, struct load_queue loaders,
				  struct code_settings settings)
{
	struct code_files *files = mem_zalloc(sizeof(*files));

	file_map_init(&files->map, backend, settings);
	name_store_init(&files->names, &files->map);
	preloader_init(&files->preloader, &files->map, loaders);
	files->parts = (struct derived_parts){ &files->map, loaders };
	files->jit_maps = (struct jit_maps){ &files->map, loaders };
	files->missing = (struct missing_files){ &files->map, loaders };
	files->loaders = loaders;
	return files;
}

struct fetcher_pool *code_files_start_fetching(struct code_files *files,
					       const struct fetch_settings *settings, int epoll_fd)
{
	struct fetch_client client = { &files->missing, missing_files_on_end };

	files->missing.fetchers = fetcher_pool_new(settings, client, epoll_fd);
	return files->missing.fetchers;
}

void code_files_free(struct code_files *files)
{
	if (!files)
		return;
	missing_files_free(&files->missing);
	jit_maps_free(&files->jit_maps);
	derived_parts_free(&files->parts);
	preloader_free(&files->preloader);
	name_store_free(&files->names);
	file_map_free(&files->map);
	free(files);
}
