/*
 * Perl's walker. An interpreter has a list of stacks, each with an array of contexts: one for each
 * sub, eval, block and loop. A sub that C has called has no op to return to, and runs in a native
 * loop of its own, so those subs and loops are paired in order.
 *
 * Perl also begins loops for itself, as for sort, or to catch an exception. They are told by their
 * callers, and count as part of the loop outside them.
 */
#pragma once

#include "perl_names.h"
#include "thread_local.h"

/* Whether a loop that this native frame has begun would be one for a call from C. */
WALK_FUNCTION int perl_is_caller(__u32 index)
{
	PERL_BEGIN(false);
	struct walk *w = walk_current();
	struct frame frame;

	if (!w || index >= w->depth)
		return false;
	frame = walk_native_frame(w, index);
	for (int i = 0; i < PERL_NR_CALLERS; i++)
		if (frame.offset - iw->file.perl.callers[i].file_off <
		    iw->file.perl.callers[i].size)
			return true;
	return frame.code_id != iw->mapped.code_id;
}

/* Adds a native frame to pl->loops. 1 if it is the loop of a call, 0 if not, -1 if there is none.
 */
WALK_FUNCTION int perl_pass_native(__u32 nr_passed)
{
	PERL_BEGIN(-1);
	int is_loop = interpreter_test_native(nr_passed, INTERPRETER_ANY_LOOP);
	__u32 index = iw->next_native + nr_passed;
	struct perl_loops *loops = &pl->loops;
	struct walk *w = walk_current();

	if (!w || is_loop < 0)
		return -1;
	if (!is_loop) {
		if (!loops->count)
			loops->is_about_to_call |= perl_is_caller(index);
		else if (walk_native_frame(w, index).code_id != iw->mapped.code_id)
			loops->has_left_file = true;
		return 0;
	}
	if (!loops->count++)
		loops->innermost = index;
	loops->outermost = index;
	loops->spans_other_file = loops->has_left_file;
	loops->ends_with_call = perl_is_caller(index + 1);
	loops->nr_calls += loops->ends_with_call;
	return loops->ends_with_call;
}

/* Fills pl->loops, up to the loop of the next call or to the end. Returns whether it has a call. */
WALK_FUNCTION int perl_find_loops(int to_end)
{
	PERL_BEGIN(false);
	int least_to_stop = to_end ? 2 : 1;

	pl->loops = (struct perl_loops){ 0 };
	for (__u32 i = 0; i < MAX_USER_FRAMES; i++)
		if ((__u32)perl_pass_native(i) >= (__u32)least_to_stop)
			break;
	return pl->loops.nr_calls != 0;
}

/*
 * Adds the main program, if a loop is left for it, and marks the last frames. Returns STEP_END, or
 * STEP_STOP if loops of calls are left over.
 */
UNWIND_INLINE int perl_finish(struct walk *w, struct interpreter_walk *iw)
{
	const struct perl_loops *loops = &iw->perl.loops;
	bool has_calls = perl_find_loops(true);
	int step = STEP_ON;

	if (iw->perl.pairing == PERL_NOT_AT_ALL ? loops->spans_other_file : has_calls)
		return STEP_STOP;
	if (!loops->count)
		return STEP_END;
	if (!loops->ends_with_call)
		step = INTERPRETER_ADD(perl_add_frame(PERL_IS_MAIN));
	if (!step)
		interpreter_mark_span(w, iw, CODE_MARK, loops->innermost, loops->outermost);
	return step ?: STEP_END;
}

/*
 * Whether pl->context is a sub or an eval with a frame, and reads pl->sub. A context is pushed
 * before it is filled, and emptied before it is popped, so the innermost may hold what an earlier
 * one left.
 */
UNWIND_INLINE bool perl_has_frame(struct perl_state *pl, __s32 index)
{
	const struct perl_context *context = &pl->context;
	bool is_sub = PERL_CONTEXT_KIND(context->type) == PERL_CONTEXT_SUB;
	bool is_filled = index <= pl->stack.top_call;

	if (PERL_CONTEXT_KIND(context->type) == PERL_CONTEXT_EVAL)
		return is_filled && !(context->type & PERL_EVAL_IS_BLOCK) &&
		       (pl->has_met_call || context->statement != pl->statement);
	if (PERL_CONTEXT_KIND(context->type) == PERL_CONTEXT_FORMAT ||
	    (is_sub && context->type & PERL_SUB_IS_PATTERN)) {
		/* Its statements may stand in any file, so the next frame must not take their line.
		 */
		if (is_filled)
			pl->statement = context->statement;
		return false;
	}
	if (!is_sub)
		return false;
	walk_read(perl_body(context->sub, PERL_CODE, 0), &pl->sub, sizeof(pl->sub));
	if (pl->has_met_call || (is_filled && pl->sub.depth > context->depth_before)) {
		/* Until its first statement, the current one is still its caller's. */
		pl->line_is_in_doubt |= !pl->has_met_call && context->statement == pl->statement;
		return true;
	}
	pl->line_is_in_doubt = context->statement != pl->statement;
	pl->statement = context->statement;
	return false;
}

UNWIND_INLINE enum perl_code_kind perl_kind_of(const struct perl_context *context)
{
	if (PERL_CONTEXT_KIND(context->type) == PERL_CONTEXT_SUB)
		return PERL_IS_SUB;
	return context->type & PERL_EVAL_IS_STRING ? PERL_IS_EVAL : PERL_IS_REQUIRE;
}

/* Takes one context, or turns to the next stack. Returns enum interpreter_step. */
WALK_FUNCTION int perl_step(void)
{
	PERL_BEGIN(STEP_STOP);
	struct walk *w = walk_current();
	__s32 index = pl->stack.top;
	int step = STEP_ON;
	bool is_from_c;

	if (!w)
		return STEP_STOP;
	if (index < 0 && !pl->stack.outer)
		return perl_finish(w, iw);
	if (index < 0) {
		pl->is_unreadable = walk_read(pl->stack.outer, &pl->stack, sizeof(pl->stack));
		return pl->is_unreadable ? STEP_STOP : STEP_ON;
	}
	pl->stack.top--;
	walk_read_nearby(pl->stack.contexts + (__u64)index * at->context_bytes, &pl->context,
			 sizeof(pl->context));
	if (!perl_has_frame(pl, index))
		return STEP_ON;
	/* The last call in the block of a sort has no op to return to either. */
	is_from_c = !pl->context.return_op && pl->pairing != PERL_NOT_AT_ALL &&
		    !(pl->stack.kind == PERL_SORT_STACK && index <= 1);
	if (!pl->skips_frames)
		step = INTERPRETER_ADD(perl_add_frame(perl_kind_of(&pl->context)));
	pl->statement = pl->context.statement;
	pl->has_met_call = true;
	if (step || !is_from_c)
		return step;
	if (pl->skips_frames)
		pl->skips_frames = pl->line_is_in_doubt = false;
	else if (perl_find_loops(false))
		interpreter_mark_span(w, iw, CODE_MARK, pl->loops.innermost, pl->loops.outermost);
	else
		return STEP_STOP;
	return STEP_ON;
}

/* Stands at the innermost context. Returns whether it could be found. */
WALK_FUNCTION int perl_begin(void)
{
	PERL_BEGIN(false);
	const struct perl_file *file = &iw->file.perl;
	__u64 statement = iw->mapped.load_bias + file->statement_vaddr;
	__u64 stack = iw->mapped.load_bias + file->stack_vaddr;

	if (at->is_threaded) {
		__u64 interpreter = walk_read_word(
			thread_local_address(&file->interpreter, iw->mapped.load_bias));

		statement = interpreter + at->interpreter_statement;
		stack = interpreter + at->interpreter_stack;
	}
	pl->statement = walk_read_word(statement);
	pl->skips_frames = pl->has_met_call = pl->line_is_in_doubt = pl->is_unreadable = false;
	return !walk_read(walk_read_word(stack), &pl->stack, sizeof(pl->stack));
}

/*
 * A sub's context is there before its loop begins, and gone before that ends. So if a call or a
 * loop is left over, the innermost is left out. If that does not help, all frames are put together,
 * which is right unless another file's frames lie among the loops.
 */
WALK_FUNCTION int perl_resume(int why)
{
	PERL_BEGIN(STEP_STOP);
	struct walk *w = walk_current();
	bool has_spare_loop = pl->loops.nr_calls;

	if (!w || why == STEP_END)
		return why;
	if (why == STEP_BEGIN) {
		pl->pairing = PERL_IN_ORDER;
		if (interpreter_find_loop() < 0)
			return why;
		return perl_begin() ? STEP_ON : interpreter_give_up(w, iw);
	}
	if (pl->is_unreadable)
		return interpreter_end_unreadable(w, iw);
	if (w->stop != STOP_WHOLE) /* its loops cannot be counted */
		return why;
	if (pl->pairing++ == PERL_NOT_AT_ALL || !perl_begin())
		return interpreter_give_up(w, iw);
	interpreter_restart(w, iw);
	if (pl->pairing == PERL_NOT_AT_ALL)
		return STEP_ON;
	perl_find_loops(false);
	if (has_spare_loop && !pl->loops.is_about_to_call)
		iw->next_native = pl->loops.outermost + 1;
	else if (!has_spare_loop && pl->loops.is_about_to_call)
		pl->skips_frames = true;
	else
		pl->pairing = PERL_NOT_AT_ALL;
	return STEP_ON;
}
