/* What `agent stat` found. */
#pragma once

#include "kernel/event.h"
#include "profile/accounting.h"

/*
 * As the kernel gives it. A hardware counter that must take turns runs for less than it is enabled.
 */
struct reading {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* A sum of readings. A zeroed one is empty. */
struct count {
	uint64_t scaled; /* of the readings that ran at all, each scaled to its enabled time */
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t unseen_ns; /* the enabled time of those that never ran */
};

struct counted_event {
	struct event event;
	bool is_supported;
	bool is_user_only; /* not as asked: the kernel's part is forbidden */
};

struct count_row {
	char *name;
	char *path;	      /* of its cgroup; NULL for processes */
	struct count *counts; /* one for each event */
};

struct counts {
	uint64_t elapsed_ns;
	VEC(struct counted_event) events;
	struct count *totals;
	bool is_split;
	VEC(struct count_row) rows;   /* they share nothing, and the busiest is first */
	struct accounting throttling; /* only its `throttled` is filled */
	VEC(char *) notes;	      /* why a count is missing or partial, and what to do */
};

void counts_free(struct counts *counts);

void count_add_reading(struct count *count, struct reading reading);
void count_add(struct count *count, const struct count *other);

/* Takes away a part that was also counted by itself. */
void count_subtract(struct count *count, const struct count *part);

/* False if the target ran, but the event never got a counter. */
bool count_is_known(const struct count *count);
bool count_is_scaled(const struct count *count);
uint64_t count_value(const struct count *count);

/* The share of the time for which it had a counter. */
double count_running_share(const struct count *count);
