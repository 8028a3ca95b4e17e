/* The command line of `agent query`. */
#pragma once

#include "cli/options/target.h"
#include "cli/options/view.h"
#include "cli/options/wall.h"
#include "history/merge.h"
#include "history/timeline.h"
#include "kernel/event.h"

struct query_options {
	struct history_query query;
	struct history_query baseline; /* the same, over the range to compare with */
	struct merge_settings merge;
	struct timeline_settings timeline;
	struct output_options output;
	struct view_options view;
	struct wall_options wall;
	char *wall_directory; /* with those options, the query's */
	struct target_options target;
	struct targets targets;
	struct host host; /* never opened */
	struct event event;
	const char *since; /* NULL if not given */
	const char *until;
	const char *baseline_since;
	const char *baseline_until;
	bool wants_difference;
	bool wants_timeline;
	bool wants_only_files;
	bool wants_help;
};

/* Logs a mistake in one line. Free the options either way. */
int query_options_parse(int argc, char **argv, struct query_options *options);
void query_options_free(struct query_options *options);

extern const char query_help[];
