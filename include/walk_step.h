/* The steps of the native walk that belong to no runtime. Each returns enum stop. */
#pragma once

#include "unwind_step.h"
#include "walk_platform.h"

/* Moves the current walk to the caller's frame, by the rule that has been put in it. */
WALK_FUNCTION int walk_step(void)
{
	struct walk *w = walk_current();

	return w ? (int)unwind_step(&w->unwind, 0, &w->rule) : STOP_NO_RULE;
}

/* A call of its own, so that its stack and that of walk_step() do not add up. */
WALK_FUNCTION int walk_guess_rule(void)
{
	struct walk *w = walk_current();

	if (!w)
		return STOP_NO_RULE;
	unwind_guess_rule(&w->unwind, 0, w->is_32_bit, &w->rule);
	return STOP_NOT_YET;
}

/* For generated code that no runtime knows. It is assumed to keep a frame pointer. */
UNWIND_INLINE int walk_step_by_frame_pointer(void)
{
	return walk_guess_rule() ?: walk_step();
}
