/* What must hold for the walk of a made-up process, however its memory has been damaged. */
#pragma once

#include "../unit/made_up_process.h"
#include "fuzz.h"

/* A walk that reads more has lost one of its bounds. */
#define MOST_READS 80000

static inline void check_damaged_walk(struct made_up_process *p, size_t least_name_bytes)
{
	scoped(vec_free) frame_vec callers = { 0 };

	require(made_up_walk(p) == 0);
	require(p->nr_reads <= MOST_READS && p->walk.nr_interpreted <= MAX_INTERPRETER_ENTRIES);
	if (p->walk.depth)
		interleave(p->walk.callers, p->walk.depth - 1 + p->walk.nr_interpreted, &callers);
	vec_for_each(caller, &callers) {
		scoped(interpreted_frame_free) struct interpreted_frame frame = { 0 };

		if (caller->code_id & CODE_IS_FILE)
			continue;
		require(made_up_find_function(p, caller->code_id));
		made_up_describe(p, *caller, &frame);
		require(frame.name.count > least_name_bytes);
		require(strlen(frame.name.items) == frame.name.count - 1);
	}
}
