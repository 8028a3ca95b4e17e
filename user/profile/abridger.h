/*
 * Adds up any number of profiles in a tree of bounded size, by merging the smallest stacks into
 * their callers. Every sample is kept, with its labels, its outermost frame and what it waited for.
 */
#pragma once

#include "profile/profile.h"

struct abridger {
	size_t max_nodes;
	struct profile *profile;
	/* No node's total lacks more samples than this, and no stack that is missing had more. */
	uint64_t most_missing;
	u64_vec missing; /* by node: the same for it alone, from before it was added */
};

struct abridger abridger_new(size_t max_nodes);
void abridger_free(struct abridger *abridger);

void abridger_add(struct abridger *abridger, const struct profile *part);

/* The caller frees the sum. Nothing more can be added. */
struct profile *abridger_finish(struct abridger *abridger);
