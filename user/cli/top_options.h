/* The command line of `agent top`. */
#pragma once

#include "cli/options/sampling.h"
#include "cli/options/target.h"
#include "cli/options/wall.h"

struct top_options {
	struct sampler_settings settings; /* less the cgroups, which are still to be found */
	struct target_options target;
	struct sampling_options sampling;
	struct wall_options wall;
	uint64_t duration_ns; /* 0 for none; likewise the next */
	uint64_t nr_refreshes;
	uint64_t nr_rows; /* of each plain table */
	bool is_batch;
	bool sorts_by_total;
	bool wants_help;
};

/* Logs a mistake in one line. Free the options either way. */
int top_options_parse(int argc, char **argv, struct top_options *options);
void top_options_free(struct top_options *options);

extern const char top_help[];
