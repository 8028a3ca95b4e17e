/* The options and limits that the readers of all formats share. */
#pragma once

#include "profile/recording.h"

#define READER_MAX_NODES (1U << 25)
#define READER_MAX_FRAMES (1U << 23)

struct debug_sources;
struct input;

struct reader_options {
	bool drops_inlined;
	bool with_lines;   /* from the pprof files of other programs */
	const char *value; /* which of a pprof file's; NULL for its default */
	struct profile_keeps keeps;
	/* Of --group-by, or NULL. For formats that can give more labels than they usually show. */
	const group_vec *groups;
	const struct debug_sources *debug; /* or NULL */
	/* It needs workers, and so lies in a higher layer. NULL where perf.data is not read. */
	int (*read_perf_data)(struct input *, const struct reader_options *, struct recording *);
	/*
	 * Names the frames of a pprof file, and needs workers too. NULL if the user has given no
	 * debug files.
	 */
	int (*add_names)(struct recording *, const char *name, const struct reader_options *);
};

/* Whether the profile is within its limits. Logs if it is not. */
int reader_check_room(const struct profile *profile, uint32_t node, uint64_t more_samples,
		      const char *name);

/* Gives up the groups that a stack of so few frames shows the file not to have. */
void reader_settle_groups(struct recording *recording, size_t least_depth);
