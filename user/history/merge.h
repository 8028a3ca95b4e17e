/* One profile from the intervals of a query. */
#pragma once

#include "history/scan.h"
#include "profile/recording.h"

#define MAX_MERGED_NODES (32 << 20)

enum inlines_wish {
	INLINES_AS_STORED,
	INLINES_WANTED,
	INLINES_UNWANTED
};

/* Is given the stacks so far, as a part, whenever they have more than max_nodes. */
struct part_taker {
	size_t max_nodes;
	/* Of the accounting, a part has only its type and its owners' labels. Logs why it fails. */
	int (*take_part)(void *context, struct recording *part);
	void *context;
};

struct merge_settings {
	const group_vec *groups; /* from the cgroup and the process */
	bool split;
	enum inlines_wish inlines;
	struct part_taker parts; /* or zeroed */
};

/*
 * The recording has all the accounting, and the stacks that were in no part. Logs why it fails.
 * Free the recording either way.
 */
int history_merge(const struct history_query *query, const struct merge_settings *settings,
		  struct recording *ret, struct coverage *coverage);
