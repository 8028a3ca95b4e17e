/* How far back a history reaches, and how far its room will let it. */
#pragma once

#include "history/directory.h"

struct reach {
	uint64_t start_ms; /* of the oldest interval; 0 if there is none */
	/*
	 * The time that fits in the room, at the history's own rates. 0 until the room has run out.
	 */
	uint64_t capacity_ms;
	struct retention retention;
	size_t nr_packs;
	uint64_t packed_bytes;
};

struct reach reach_of(const struct history_directory *directory, const struct retention *retention);

static inline bool reach_falls_short(const struct reach *reach)
{
	return reach->capacity_ms && reach->capacity_ms < reach->retention.max_age_ms;
}

/* What has been said so far. A zeroed one has said nothing. */
struct reach_log {
	bool has_told_start;
	bool has_told_packing;
	bool has_warned;
};

/* Logs what is news. */
void reach_log(struct reach_log *log, const struct reach *reach, const char *path);
