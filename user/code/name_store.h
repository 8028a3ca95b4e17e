/* The blobs that files' frames are named from, kept within their room. */
#pragma once

#include "code/file_map.h"

struct name_store {
	struct file_map *map;
	struct blob_cache blobs;
	size_t max_blobs; /* each takes a descriptor */
	size_t room;	  /* bytes beyond this are refused, and loaded again once there is room */
	/* If set, it brings `room` up to date as names arrive: the last review may be old. */
	void (*measure_room)(void *context);
	void *context;
	size_t bytes_after_trim;
	bool has_refused;	 /* since the last trim */
	uint32_t drain_of_retry; /* in which to look at those that were refused; 0 if none is */
};

/* map must outlive it. */
void name_store_init(struct name_store *store, struct file_map *map);
void name_store_free(struct name_store *store);

/* Takes fd. The table comes first, and replaces both parts. */
void name_store_add(struct name_store *store, struct code_file *file, enum names_part part, int fd);

/* Its next sample has them loaded again. */
void name_store_drop(struct name_store *store, struct code_file *file);

/* Whether it holds more than the limits allow. */
bool name_store_needs_trim(const struct name_store *store);

/*
 * All samples from before this drain have been named, so drops what only they needed. Asks again
 * for names that a new debug file may improve.
 */
void name_store_trim(struct name_store *store, const file_list *least_recent_first, uint32_t drain);

/* Asks again for names that were refused and now fit. It looks once in a drain. */
void name_store_retry(struct name_store *store);
