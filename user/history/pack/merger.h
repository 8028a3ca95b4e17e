/*
 * Adds a packed cgroup's lines to a profile by the IDs of their stacks, without spelling them out.
 * The profile gets the same nodes and frames, in the same order, as it would from the text.
 */
#pragma once

#include "format/stack_reader.h"
#include "history/pack/pack.h"

struct merge_target {
	struct stack_reader *reader; /* and its profile */
	/*
	 * Names the profile, for the pack's memos of nodes in it. Not 0, and new for each profile.
	 */
	uint64_t id;
	/* The node that stands for the two root frames. It must depend only on the owner. */
	uint32_t (*find_base)(void *context, const char *process);
	void *context;
};

/* The cgroup has been loaded. Returns the samples that there was no room for. */
uint64_t pack_merge(struct pack *pack, const struct stored_cgroup *cgroup,
		    const struct merge_target *target);
