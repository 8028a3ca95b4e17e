/* Gathers the seconds of an interval's file from a profile's times, while its lines are written. */
#pragma once

#include "format/folded.h"
#include "history/seconds.h"

struct interval_seconds {
	uint32_t step;	/* as in struct interval. It falls to 0 if they cannot be kept. */
	byte_vec bytes; /* of the cgroups that have ended */

	/* Private. */
	struct times *times;
	int64_t first_second; /* that of the times' first slot */
	uint32_t nr_seconds;
	second_count_vec line;
	uint64_t *totals; /* of the cgroup at hand, by second */
	struct seconds_writer lines;
};

/* It sorts the profile's times, and changes nothing else. The profile must outlive it. */
struct interval_seconds interval_seconds_new(const struct profile *profile,
					     const struct interval_stamp *stamp);
void interval_seconds_free(struct interval_seconds *seconds);

/* From the writer's on_line. */
void interval_seconds_add_line(struct interval_seconds *seconds,
			       const struct folded_writer *writer);

/* `samples` is what the index says that the cgroup has. */
void interval_seconds_end_cgroup(struct interval_seconds *seconds, uint64_t samples);
