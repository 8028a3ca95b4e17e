/* The directory of a history, as its one writer sees it. Any call here may wait for the disk. */
#pragma once

#include "history/catalog.h"

#define HISTORY_BLOCK_BYTES 4096

struct retention {
	uint64_t max_age_ms;
	uint64_t max_bytes;
};

struct kept_file {
	struct history_file file;
	uint64_t bytes;
};
typedef VEC(struct kept_file) kept_file_vec;

struct history_directory {
	const char *path;
	int fd;
	kept_file_vec files; /* ours, in the order of their numbers */
	uint64_t bytes;
	/* Loose intervals that a pack has too. They are not among the files. */
	kept_file_vec spares;
	uint64_t spare_bytes;
	uint64_t last_number;
	uint64_t listed_ns;
	bool may_hold_foreign; /* the files were listed by name, so some may not be the daemon's */
	bool has_lacked_room;  /* a file has been deleted for that */
};

/* Makes it if need be, and locks it. -EWOULDBLOCK if another daemon has. Close it either way. */
int history_directory_open(struct history_directory *directory, const char *path);
void history_directory_close(struct history_directory *directory);

/* For when someone else has changed it. */
int history_directory_list(struct history_directory *directory);

/* The file appears whole or not at all, under a number of its own. */
int history_directory_add(struct history_directory *directory, struct interval_stamp stamp,
			  const byte_vec *bytes);

/* So does a pack. Its loose intervals become spares. */
int history_directory_add_pack(struct history_directory *directory, const struct history_file *pack,
			       const byte_vec *bytes);

/* Deletes them, once their packs are sure to outlast a power cut. */
void history_directory_drop_spares(struct history_directory *directory);

/* Whether the files and coming_bytes more, without the spares, take at most max_bytes. */
bool history_directory_has_room(struct history_directory *directory, uint64_t max_bytes,
				size_t coming_bytes);

/*
 * Deletes what is too old, and then the oldest until coming_bytes more fit. Returns how many
 * intervals that was.
 */
size_t history_directory_prune(struct history_directory *directory,
			       const struct retention *retention, size_t coming_bytes);
