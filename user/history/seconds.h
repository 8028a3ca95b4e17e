/*
 * When within an interval some samples were taken, and the few bits in which a file says so.
 * Seconds are those of the wall clock, and second 0 is the one in which the interval begins.
 */
#pragma once

#include "base/timestamp.h"
#include "history/catalog.h"

/* Twelve days. An interval that is longer, as when the daemon was stopped, keeps no seconds. */
#define MAX_INTERVAL_SECONDS (1 << 20)

struct second_count {
	uint32_t second;
	uint64_t samples;
};
/* In rising order, with each second once, and none without samples. */
typedef VEC(struct second_count) second_count_vec;

/* When second 0 begins. */
static inline uint64_t stamp_origin_ms(const struct interval_stamp *stamp)
{
	return stamp->start_ms - stamp->start_ms % MS_PER_S;
}

/* How many seconds it touches: at least 1, and at most one over the limit. */
uint32_t stamp_nr_seconds(const struct interval_stamp *stamp);

/* Adds to the last entry, or appends one. `second` must be no earlier than the last. */
void seconds_append(second_count_vec *seconds, uint32_t second, uint64_t samples);

/* Puts entries that were pushed in any order into that of a second_count_vec. */
void seconds_sort(second_count_vec *seconds);

/* A zeroed one is empty. */
struct seconds_writer {
	byte_vec bytes;
	size_t nr_bits;
};

/* Writes neither their sum nor nr_seconds, which the reader must know. */
void seconds_write(struct seconds_writer *writer, const second_count_vec *seconds,
		   uint32_t nr_seconds);

/* Appends all that another has written. */
void seconds_write_all(struct seconds_writer *writer, const struct seconds_writer *other);
void seconds_writer_free(struct seconds_writer *writer);

struct seconds_reader {
	const uint8_t *bytes;
	size_t size;
	size_t bit;
};

/* Replaces *seconds by the next list, which adds up to `samples`. -EBADMSG if it cannot. */
int seconds_read(struct seconds_reader *reader, uint64_t samples, uint32_t nr_seconds,
		 second_count_vec *seconds);
