/*
 * The cache that elfutils' debuginfod client keeps, and that gdb, perf and others share through it.
 * BUILD_ID/debuginfo and BUILD_ID/executable are whole files, or empty ones that stand for a miss.
 * Functions return a descriptor or zero, or a negative errno.
 */
#pragma once

#include "workers/fetch_messages.h"

/* Where the environment says that it is. The caller frees it. */
char *fetch_cache_path(void);

/*
 * Gives up all capabilities, and opens the cache, which it makes if need be. Root first becomes the
 * user whose directory it is, so that `sudo -E` leaves nothing of root's in that user's home.
 * -EPERM if it may not become that user.
 */
int fetch_cache_enter(const char *path);

/* -ENODATA if a miss is remembered. */
int fetch_cache_find(int cache_fd, const struct wanted_file *wanted);

void fetch_cache_note_miss(int cache_fd, const struct wanted_file *wanted);

/* A file that no client sees until it is kept. */
struct fetch_draft {
	int cache_fd;
	int fd;
	char *path; /* NULL where it can do without */
};

/* Free the draft either way. */
int fetch_draft_open(struct fetch_draft *draft, int cache_fd, const struct wanted_file *wanted);
int fetch_draft_keep(struct fetch_draft *draft, const struct wanted_file *wanted);
void fetch_draft_free(struct fetch_draft *draft);

/* Removes the files that have not been read for long, if the cache's own schedule says so. */
void fetch_cache_clean(int cache_fd);
