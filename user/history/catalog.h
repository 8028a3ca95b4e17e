/* The files of a history, as their names tell of them. */
#pragma once

#include "base/vec.h"

#define HISTORY_DIRECTORY "/var/lib/stackfold"

/* The directory, within a history, of the one that holds its wall-clock profile. */
#define WALL_HISTORY "wall"

struct interval_stamp {
	uint64_t start_ms; /* since 1970 */
	uint64_t duration_ms;
	uint64_t number; /* rises in the order of writing, whatever the clock does */
	bool is_wall;	 /* then its name has another ending, which no search for CPU time finds */
};
typedef VEC(struct interval_stamp) stamp_vec;

/* A loose interval, or a pack. The stamp of a pack spans its intervals, with the first's number. */
struct history_file {
	struct interval_stamp stamp;
	uint64_t last_number;
	uint32_t nr_packed; /* intervals; 0 if it is loose */
};
typedef VEC(struct history_file) history_file_vec;

struct interval_name {
	char text[112];
};

/* 20260301T031000.000Z-60000ms-42.folded.gz, or 20260301T031000.000Z-60000ms-42.wall */
struct interval_name catalog_name(const struct interval_stamp *stamp);

/* A pack is 20260301T030000.000Z-3600000ms-32-91-60.pack, or ends in .wall-pack. */
struct interval_name catalog_file_name(const struct history_file *file);

/*
 * In the order of their numbers, with a pack before its own intervals. Other files are passed over.
 * An interval that is being packed is listed as loose, or in its pack, or both.
 */
int catalog_list_files(int directory_fd, history_file_vec *files);

/* Likewise, but only the loose intervals. The newest is always one of them. */
int catalog_list(int directory_fd, stamp_vec *stamps);

static inline uint64_t stamp_end_ms(const struct interval_stamp *stamp)
{
	return stamp->start_ms + stamp->duration_ms;
}

bool stamp_is_plausible(const struct interval_stamp *stamp);

static inline bool stamp_is_same(const struct interval_stamp *a, const struct interval_stamp *b)
{
	return a->number == b->number && a->start_ms == b->start_ms &&
	       a->duration_ms == b->duration_ms;
}

static inline size_t history_file_nr_intervals(const struct history_file *file)
{
	return file->nr_packed ?: 1;
}

static inline struct history_file history_file_of(const struct interval_stamp *loose)
{
	return (struct history_file){ *loose, loose->number };
}

/* Whether the file is a pack, and has that number and time. Only its index can tell for sure. */
bool history_file_may_hold(const struct history_file *file, const struct interval_stamp *stamp);
