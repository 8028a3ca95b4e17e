/* What passes between the agent, a fetcher and the fetcher's downloader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BUILD_ID_TEXT_BYTES 65

enum wanted_kind {
	WANTED_NOTHING,
	WANTED_DEBUG_FILE,
	WANTED_SUPPLEMENT, /* dwz's file, which several debug files share */
	WANTED_EXECUTABLE,
	NR_WANTED_KINDS
};

struct wanted_file {
	uint32_t kind;
	char build_id[BUILD_ID_TEXT_BYTES]; /* in hexadecimal */
};

static inline bool wanted_files_are_same(const struct wanted_file *a, const struct wanted_file *b)
{
	return a->kind == b->kind &&
	       strncmp(a->build_id, b->build_id, BUILD_ID_TEXT_BYTES - 1) == 0;
}

/* Its name on a server and in the cache. */
static inline const char *wanted_file_name(const struct wanted_file *wanted)
{
	return wanted->kind == WANTED_EXECUTABLE ? "executable" : "debuginfo";
}

/* For a downloader, the file to write or to check is attached. */
struct fetch_request {
	struct wanted_file wanted;
	uint32_t server;
	bool is_last_hope; /* all other servers lack it, so a miss is to be remembered */
	/* Only for a downloader: */
	bool only_checks;
	uint64_t room_bytes;
};

enum fetch_outcome {
	FETCH_UNDER_WAY, /* more news follows */
	FETCH_DONE,
	FETCH_WAS_CACHED,
	FETCH_MISSED,
	FETCH_MISSED_LATELY, /* says the cache, so no server was asked */
	FETCH_CANNOT_LEAVE_ROOT,
	/* These have a problem. */
	FETCH_FAILED, /* for this file */
	FETCH_SERVER_IS_DOWN,
	FETCH_CACHE_IS_BROKEN,
};

struct fetch_news {
	uint32_t outcome;
	uint64_t bytes;
	uint64_t total_bytes; /* 0 if it is unknown */
	char problem[512];    /* the cause, and the remedy */
};
