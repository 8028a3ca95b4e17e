/* CPU and throttling by container over time. Unless it is filtered, no stack is read for it. */
#pragma once

#include "format/output.h"
#include "history/scan.h"
#include "history/stack_filter.h"

struct timeline_settings {
	uint64_t step_ms; /* 0 for a row for each interval */
	bool as_json;
	/*
	 * Intervals are split between steps, and each step has its busiest second. Without this, an
	 * interval belongs to the step in which it begins.
	 */
	bool by_second;
	frame_marker *mark; /* NULL for all stacks */
	const void *mark_context;
};

struct timeline_summary {
	uint64_t nr_samples; /* that it shows */
	uint64_t nr_filtered;
	/* Intervals that reach into a later step, and were counted in their first all the same. */
	size_t nr_unsplit;
	bool could_split; /* some interval has seconds, and is longer than a step */
};

/* Logs why it fails. */
int timeline_write(const struct history_query *query, const struct timeline_settings *settings,
		   struct output *output, struct coverage *coverage, struct timeline_summary *ret);
