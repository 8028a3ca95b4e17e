/*
 * Getting the names of one file's offsets into the cache, without ever waiting. It asks the namer
 * only for those that are missing, and decides what to do when the namer fails.
 */
#pragma once

#include "code/code_file.h"
#include "naming/name_cache.h"

/* Starting a namer costs more than most answers, but an idle one holds a megabyte. */
enum namer_stay {
	NAMER_ENDS_WITH_ROUND,
	NAMER_STAYS_WHILE_ASKED, /* until a round has no question for it */
	NAMER_STAYS,
};

struct name_lookup {
	struct name_cache cache;
	size_t max_cache_bytes;
	struct namer namer;
	enum namer_stay stay; /* the caller may set it */
	bool was_asked;	      /* in this round */
	unsigned int nr_rests;
	bool is_asking;
	struct names_key asked;
	unsigned int nr_kills; /* of the namer, over this file */
	bool drops_details;    /* likewise for this file alone */
	struct backoff pause;  /* after failures that are not the file's */
};

void name_lookup_init(struct name_lookup *lookup, struct name_settings settings, int epoll_fd,
		      size_t max_cache_bytes);
void name_lookup_free(struct name_lookup *lookup);

/*
 * Call it with the same file and sorted offsets until it returns 0; before that, it returns when to
 * call it again at the latest. Then the cache has, under *ret, all that could be learnt, until the
 * next call. file->names.namer_trouble says why some may be missing.
 */
uint64_t name_lookup_run(struct name_lookup *lookup, struct code_file *file, const u64_vec *offsets,
			 struct names_key *ret);

/* Ends a round, when there are no more files for now. Even a namer that stays is renewed in time.
 */
void name_lookup_rest(struct name_lookup *lookup);
