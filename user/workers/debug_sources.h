/* Where the user has said that debug files are to be had. */
#pragma once

#include <limits.h>

#include "base/vec.h"
#include "http/download.h"

#define MAX_DEBUG_SERVERS 8

/* It has no pointers, and is handed to the fetchers whole. */
struct fetch_settings {
	struct url servers[MAX_DEBUG_SERVERS];
	size_t nr_servers;
	char cache[PATH_MAX];
	struct download_limits limits;
	uint64_t longest_wait_ns; /* for all files together, once nothing else is left to do */
	char headers[8192];	  /* whole lines */
	char environment[32768];  /* NAME=VALUE strings in a row, for proxies and certificates */
};

struct debug_sources {
	VEC(char *) directories;      /* ends in NULL. The fetchers' cache is among them. */
	struct fetch_settings *fetch; /* NULL if no server is named */
};

static inline bool debug_sources_are_given(const struct debug_sources *sources)
{
	return sources && sources->directories.count > 1;
}
