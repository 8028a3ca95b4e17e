/*
 * When the samples of a profile were taken. Time is cut into slots of one length, the step, and
 * each node's samples are counted again by slot. Those counts add up to the node's own exactly.
 *
 * To bound the memory, the step grows: to 500 ms, 1 s, 5 s, 10 s, 30 s, a minute and so on. That
 * happens when there are 2 * TIMES_MAX_COUNTS counts, and goes on until TIMES_MAX_COUNTS are left
 * beside one for each stack. So read the step after the last sample has been added.
 */
#pragma once

#include "base/clock.h"
#include "base/vec.h"

#define TIMES_FINE_STEP_NS (100 * NS_PER_MS)
#define TIMES_MAX_COUNTS (1 << 19)
#define TIMES_MAX_NS (1ULL << 60) /* a time that is later counts as this */

struct timed_count {
	uint32_t node;
	uint32_t slot;
	uint64_t samples;
};

struct times {
	uint64_t start_wall_ns; /* of slot 0; or 0 if the date is unknown */
	uint64_t step_ns;
	VEC(struct timed_count) counts;
	size_t nr_sorted; /* private: the counts that the last sort left */
};

struct times *times_new(uint64_t start_wall_ns, uint64_t step_ns);
void times_free(struct times *times);
DEFINE_CLEANUP(struct times *, times_free)

/* at_ns is counted from the start of slot 0. The caller counts the samples in the node too. */
void times_add(struct times *times, uint32_t node, uint64_t samples, uint64_t at_ns);

/* The same, for samples that are spread evenly over a stretch of time. */
void times_add_spread(struct times *times, uint32_t node, uint64_t samples, uint64_t from_ns,
		      uint64_t length_ns);

/* By node and then slot, with each pair once. It costs nothing if they are so already. */
void times_sort(struct times *times);

struct time_run {
	const struct timed_count *items;
	size_t count;
};

/* The counts of one node, by slot. Valid until the times change. */
struct time_run times_of(struct times *times, uint32_t node);

/* Makes the step longer, until it is at least step_ns. */
void times_coarsen(struct times *times, uint64_t step_ns);

/* Moves what is later into the last slot that begins before end_ns. */
void times_end_at(struct times *times, uint64_t end_ns);

/* Makes `times` coarse enough, and begin early enough, for times_copy() from `other`. */
void times_make_room(struct times *times, const struct times *other);

/* Gives `copy` the times of `node`, scaled so that they add up to `samples`. */
void times_copy(struct times *to, uint32_t copy, struct times *from, uint32_t node,
		uint64_t samples);

/* Shares `wanted` out among parts that add up to `total`, so that the shares add up exactly. */
struct shares {
	uint64_t total;
	uint64_t wanted;
	uint64_t remainder;
};

/* The seed says where rounding begins. With one for all, small counts would all land alike. */
struct shares shares_new(uint64_t total, uint64_t wanted, uint32_t seed);
uint64_t shares_next(struct shares *shares, uint64_t part);
