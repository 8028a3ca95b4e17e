/* A stretch of time out of a recording that has times, and the times that a file has room for. */
#pragma once

#include "profile/recording.h"

/* Counted from the start of a recording. */
struct time_part {
	uint64_t from_ns;
	uint64_t to_ns;
};

/* Its duration; or where that is unknown or too short, the end of its last slot. */
uint64_t recording_time_span_ns(const struct recording *recording);

/*
 * Moves each end to the nearest edge of a slot, or to the end of the recording. Parts that meet
 * still do afterwards, so they add up to the whole.
 */
struct time_part recording_round_part(const struct recording *recording, struct time_part part);

/*
 * Keeps only a part that has been rounded, and is not empty. It is not known when samples were
 * lost, or when a cgroup was throttled, so the accounting no longer tells of either.
 */
void recording_keep_part(struct recording *recording, struct time_part part);

/*
 * For a format that spells a stack out again for each slot: a copy of the times, coarse enough to
 * keep the file within what its readers take. NULL if there are none. The caller frees it.
 */
struct times *recording_times_for_file(const struct recording *recording);
