/* The upper table: the containers by their use, or the processes of one. */
#pragma once

#include "top/recent.h"

#define MAX_TREND 30
#define NR_BUSIEST 3

/* Its strings are in the recent intervals, or in the choice. */
struct container_row {
	const char *name;	 /* NULL in the first row, which is the sum of all */
	double rates[NR_CLOCKS]; /* CPUs or events a second; and threads */
	double trend[MAX_TREND]; /* the first of those in each interval, the newest first */
	double throttled_share;	 /* of the periods of its tightest limit, which may be a parent's */
	double limit_cpus;	 /* that limit; 0 unless it was throttled */
	struct process_samples busiest[NR_BUSIEST]; /* of the newest interval */
};
typedef VEC(struct container_row) container_row_vec;

/*
 * The busiest first. Those that have just gone quiet stay for a while, and the chosen one for good.
 * `chosen` has the throttling. The caller frees the result.
 */
container_row_vec containers_list(const struct recent *recent, const struct recent_choice *choice,
				  const struct accounting *chosen, bool lists_processes);

/* What samples come to for each second: CPUs, threads, or events. */
double containers_rate(const struct accounting *accounting, uint64_t samples);
