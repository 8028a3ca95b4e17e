/*
 * The agent's side of the fetchers. It asks the servers in their order for each file, leaves one
 * that is down alone for a while, and tells the user what went wrong. Nothing here waits, and no
 * worker runs while no file is wanted. Where it is said, the pool may be NULL, for no servers.
 */
#pragma once

#include "workers/debug_sources.h"
#include "workers/fetch_messages.h"

#define FETCH_PROGRESS_NS (250 * NS_PER_MS)

struct fetch_client {
	void *context;
	/* Called once for all who have asked for the file, from the last two functions here. */
	void (*on_end)(void *context, const struct wanted_file *wanted, bool is_in_cache);
};

struct fetcher_pool;

/* NULL if settings is. They must outlive it. Adds its workers' sockets to epoll_fd. */
struct fetcher_pool *fetcher_pool_new(const struct fetch_settings *settings,
				      struct fetch_client client, int epoll_fd);
void fetcher_pool_free(struct fetcher_pool *pool);

/*
 * `owner` is the path of the file that it belongs to, for messages. False if it will not be tried,
 * as when it has failed lately, the build ID is none, or the pool is NULL.
 */
bool fetcher_pool_ask(struct fetcher_pool *pool, const struct wanted_file *wanted,
		      const char *owner);

/* When to call fetcher_pool_run() at the latest. The pool may be NULL. */
uint64_t fetcher_pool_due_ns(const struct fetcher_pool *pool);

/* Handles news and sends requests. The pool may be NULL. */
void fetcher_pool_run(struct fetcher_pool *pool);

/*
 * For a caller with nothing else to do: whether to run the pool, and ask again within
 * FETCH_PROGRESS_NS. Shows progress. At Ctrl-C, or once the user has waited as long as the settings
 * allow, it gives up every file. The pool may be NULL.
 */
bool fetcher_pool_keep_waiting(struct fetcher_pool *pool);
