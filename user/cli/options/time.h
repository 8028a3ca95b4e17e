/* The options of `agent report` that need the times of samples. */
#pragma once

#include "cli/results.h"
#include "profile/time_part.h"

struct time_options {
	struct time_part part;
	const char *asked_by; /* one of the options that were given, or NULL */
	uint64_t step_ns;
	bool as_json;
	struct output_options *output; /* which says whether a timeline is wanted */
};

#define TIME_HELP                                                                             \
	"      --from D            only the samples from this long after the start\n"         \
	"      --to D              and only those before this long after the start\n"         \
	"      --timeline          CPU by container and second; with --focus, a function's\n" \
	"      --step D            with --timeline: one row for each D, such as 100ms\n"      \
	"      --json              with --timeline: write JSON\n"

/* Gives the options their defaults, and returns the table that changes them. */
struct option_table time_options_table(struct time_options *options, struct output_options *output);

/* These log why they fail. */

/* Call after parsing. */
int time_options_finish(const struct time_options *options);

/* Refuses a recording without times, if an option needs them. `name` is what to call it. */
int time_options_check(const struct time_options *options, const struct recording *recording,
		       const char *name);

/* Keeps the part that --from and --to ask for, and leaves it in `options` as it was rounded. */
int time_options_apply(struct time_options *options, struct recording *recording);

int time_options_write_timeline(const struct time_options *options, struct results *results,
				const struct recording *recording);
