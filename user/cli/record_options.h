/* The command line of a capture. */
#pragma once

#include "cli/options/output.h"
#include "cli/options/sampling.h"
#include "cli/options/target.h"
#include "cli/options/wall.h"

struct record_options {
	struct wall_options wall;
	struct sampler_settings settings; /* less the cgroups, which are still to be found */
	struct target_options target;
	struct sampling_options sampling;
	uint64_t duration_ns; /* 0 for none */
	struct output_options output;
	bool wants_help;
};

/* Logs a mistake in one line. Free the options either way. */
int record_options_parse(int argc, char **argv, bool is_named, struct record_options *options);
void record_options_free(struct record_options *options);

extern const char record_help[];
