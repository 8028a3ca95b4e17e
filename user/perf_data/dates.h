/*
 * When a record was made, by the wall clock that the times of files have. Only `perf record -k`
 * gives that exactly. Otherwise it is bounded by when the recording was written, and by the boot.
 */
#pragma once

#include <sys/stat.h>

#include "perf_data/header.h"

/* Sets the header's times of creation and writing, from a regular file or, with -1, for a pipe. */
void dates_init(struct header *header, int fd);

/*
 * Whether the two bounds below are close together. They are if the recording has the wall clock, or
 * if the file is the one that perf wrote, and no later copy.
 */
bool dates_are_close(const struct header *header);

/* Both bounds get closer as more of the recording is read. The earliest is 0 if it is unknown. */
uint64_t dates_earliest_ns(const struct header *header, uint64_t time_ns);
uint64_t dates_latest_ns(const struct header *header, uint64_t time_ns);

static inline uint64_t file_time_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* 0 if its file system does not tell. */
static inline uint64_t file_birth_ns(const struct statx *status)
{
	return status->stx_mask & STATX_BTIME ? file_time_ns(status->stx_btime) : 0;
}
