/*
 * A range with more stacks than fit in memory comes from the history in parts. Each is filtered,
 * and then goes where the format needs it:
 *
 * - Folded stacks are sorted through a temporary file, and pprof is written as it comes.
 * - A picture or a call tree gets an abridged sum, and a table of functions its exact rows as well.
 *
 * What none of these serves is merged whole, and refused if memory is too short for that.
 */
#pragma once

#include "cli/query_options.h"
#include "cli/results.h"
#include "format/folded_runs.h"
#include "format/pprof/writer.h"
#include "profile/abridger.h"
#include "profile/weights.h"

/* Set the first two fields, and zero the rest. */
struct query_parts {
	const struct query_options *options;
	struct results *results;
	size_t count; /* 0 if the range came whole, and so has not been filtered */
	uint64_t samples;
	uint64_t filtered;
	struct folded_runs *runs;
	const char *runs_directory;
	struct pprof_stream *pprof;
	struct abridger abridger;
	struct profile *functions; /* it has only frames */
	function_weight_vec rows;  /* by those */
};

void query_parts_free(struct query_parts *parts);

/*
 * history_merge(), with the options' root frames. If the stacks have gone to the output, the
 * recording's profile has only their number. Logs why it fails, which is with -E2BIG
 * if the range is too long for the output.
 */
int query_parts_merge(struct query_parts *parts, const struct history_query *range,
		      struct recording *ret, struct coverage *coverage);

/* Filters a recording as parts are, so that it can be compared with one that came in parts. */
int query_parts_filter(const struct query_parts *parts, struct recording *recording);

/* Makes a difference of two that were filtered what it would be if it had been filtered itself. */
void query_parts_restore_totals(struct recording *difference, uint64_t all_before);

/* results_write_profile(), for the recording that query_parts_merge() gave. */
int query_parts_write(struct query_parts *parts, const struct recording *recording);
