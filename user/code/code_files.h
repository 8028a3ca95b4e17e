/*
 * The files whose code is sampled. A backend reports a file when it first meets it; loaders turn it
 * into an unwind table, which goes to the backend, and into blobs of names. What has not been
 * sampled lately is evicted. Nothing here waits, or opens a file.
 */
#pragma once

#include "code/derived_parts.h"
#include "code/file_tables.h"
#include "code/jit_maps.h"
#include "code/missing_files.h"
#include "code/name_store.h"
#include "code/preloader.h"
#include "workers/worker.h"

struct code_files {
	struct file_map map;
	struct name_store names;
	struct preloader preloader;
	struct derived_parts parts;
	struct jit_maps jit_maps;
	struct missing_files missing;
	struct load_queue loaders;
	uint32_t drain_of_trim;
	size_t count_after_trim;
};

struct code_files *code_files_new(struct code_backend backend, struct load_queue loaders,
				  struct code_settings settings);
void code_files_free(struct code_files *files);
DEFINE_CLEANUP(struct code_files *, code_files_free)

/*
 * From now on, debug files that are missing are fetched, unless `settings` is NULL. The pool is its
 * own, but the caller runs it, before the loaders.
 */
struct fetcher_pool *code_files_start_fetching(struct code_files *files,
					       const struct fetch_settings *settings, int epoll_fd);

/* For the backend. */

void code_files_on_report(struct code_files *files, const struct location *location);

/*
 * A walk has ended at this frame. If that was for a rule that is underived or compressed, sees to
 * it that a later walk gets further. Returns the stop to go by: STOP_TABLE_PENDING if one soon
 * will.
 */
enum stop code_files_on_stop(struct code_files *files, struct frame frame, enum stop stop);

/* Has a loader read a byte there, so that its page is in memory when BPF next walks. */
void code_files_ask_for_page(struct code_files *files, uint32_t tid, uint64_t address);

/*
 * For one that walks in user space. Notes that a file is sampled, and returns NULL if it should be
 * reported first. Valid until the next report, reply or trim.
 */
const struct code_file *code_files_look_up(struct code_files *files, uint64_t code_id);

/* Valid for as long. NULL if the file was never reported or preloaded, or has been forgotten. */
struct code_file *code_files_find(const struct code_files *files, uint64_t code_id);

/* For the loaders, as struct loader_client says. The context is the struct code_files. */

bool code_files_prepare(void *context, struct load_request *request);
void code_files_on_reply(void *context, const struct load_request *request,
			 const struct load_reply *reply, struct worker_fds *fds);

/* For the sampler. */

/* Call it before the loaders' replies are handled, and after. Returns when it is next due. */
uint64_t code_files_run(struct code_files *files, uint64_t now_ns);

/* Whether a file or JIT map that was asked for up to this drain is still being loaded. */
bool code_files_are_loading_from(const struct code_files *files, uint32_t drain);

/* Whether they hold more than the limits allow, and so their frames should be named now. */
bool code_files_need_trim(const struct code_files *files);

/* All samples from before this drain have been named, so drops what only they needed. */
void code_files_trim(struct code_files *files, uint32_t drain);

/* Between epochs: evicts the files that are out of use, and were not sampled in so many drains. */
void code_files_evict_idle(struct code_files *files, uint32_t nr_drains);

struct code_files_use {
	size_t files;
	size_t table_bytes;
	size_t chunk_bytes; /* that hold the tables */
	size_t name_bytes;
};
struct code_files_use code_files_use(const struct code_files *files);
