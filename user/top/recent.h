/* The last intervals, and the part of them that is chosen. Their root frames are usual_groups. */
#pragma once

#include "profile/recording.h"

#define MAX_RECENT 60
#define MAX_RECENT_BYTES (32 << 20) /* older intervals go sooner where they would take more */
#define MAX_CHOSEN_NODES (1 << 20)

enum clock {
	CLOCK_CPU, /* or the event that was asked for */
	CLOCK_WALL,
	NR_CLOCKS
};

/* The samples of one process name in one container. The names are in the profile. */
struct process_samples {
	const char *container;
	const char *process;
	uint64_t samples;
};

struct recent_interval {
	struct recording recordings[NR_CLOCKS]; /* the second may have no profile */
	VEC(struct process_samples) processes[NR_CLOCKS];
	size_t bytes;
};

/* A zeroed one is empty. */
struct recent {
	VEC(struct recent_interval) intervals; /* the newest first */
	size_t bytes;
};

/* Which samples are shown. */
struct recent_choice {
	enum clock clock;
	size_t nr_intervals;
	char *container; /* NULL for all; likewise the next */
	char *process;
	bool hides_kernel; /* its time goes to the caller in user space */
	bool hides_idle;   /* this and the next are for the wall clock */
	bool hides_running;
};

/* Takes the recordings. */
void recent_add(struct recent *recent, struct recording cpu, struct recording wall);

/* Leaves it empty. */
void recent_free(struct recent *recent);

/*
 * How many of the newest intervals the choice covers: fewer than it asks for, if there are no more.
 */
size_t recent_covered(const struct recent *recent, const struct recent_choice *choice);

/* The chosen samples. Its losses are those of all containers. The caller frees it. */
struct recording recent_choose(const struct recent *recent, const struct recent_choice *choice);
