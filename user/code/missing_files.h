/*
 * Fetching what a load has found to be missing, and then loading the file's names again. That does
 * not wait for another sample, since the process may have ended.
 */
#pragma once

#include "code/file_map.h"
#include "workers/fetcher_pool.h"

struct missing_files {
	struct file_map *map;
	struct load_queue loaders;
	struct fetcher_pool *fetchers; /* NULL if no server is named */
	VEC(struct waiting_file *) waiting;
};

void missing_files_free(struct missing_files *missing);

/*
 * Call it when a load has ended. True if a fetch is under way. The warning in the findings is then
 * given only if that fails.
 */
bool missing_files_ask(struct missing_files *missing, const struct load_request *request,
		       const struct findings *findings);

/* As struct fetch_client says. The context is the struct missing_files. */
void missing_files_on_end(void *context, const struct wanted_file *wanted, bool is_in_cache);
