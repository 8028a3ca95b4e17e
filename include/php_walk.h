/*
 * PHP's walker. The frames form one list, in which a flag marks each that native code has called.
 * Such a frame has its own call of the loop, execute_ex, but nothing links the two. So they are
 * paired in order, and if a whole stack has more of either, the walk is made again:
 *
 * - A frame is linked before its loop is entered. That can only be the innermost.
 * - A frame is unlinked before its loop returns, and in between its variables are freed. Their
 *   destructors may enter the loop again, so a spare call may be anywhere.
 */
#pragma once

#include "interpreter_names.h"
#include "php_code.h"
#include "php_globals.h"

#define PHP_MAX_SPARE_LOOPS 8

/* Whether the value of the call that is ending is returned to one of these native frames. */
UNWIND_INLINE bool php_returns_between(const struct walk *w, const struct php_state *php,
				       __u32 inner, __u32 outer)
{
	return php->result >= w->stack_pointers[inner % MAX_USER_FRAMES] &&
	       php->result < w->stack_pointers[(outer + 1) % MAX_USER_FRAMES];
}

/*
 * Pairs the frames since the last mark with a call of the loop. Spare calls are taken to be as far
 * in as they can be, but no value is returned inward. Returns enum interpreter_step.
 */
WALK_FUNCTION int php_end_call(void)
{
	PHP_BEGIN(STEP_STOP);
	int native = interpreter_find_loop();

	for (int i = 0; i < PHP_MAX_SPARE_LOOPS && native >= 0 && php->nr_spare_loops; i++) {
		int outer;

		iw->next_native = native + 1;
		outer = interpreter_find_loop();
		if (outer < 0 || php_returns_between(w, php, native, outer))
			break;
		native = outer;
		php->nr_spare_loops--;
	}
	php->lacks_loop = native < 0;
	if (native < 0)
		return STEP_END;
	interpreter_mark(w, iw, CODE_MARK, native);
	return STEP_ON;
}

/*
 * Of a chain of `yield from`, only the last generator runs. In place of the others, the list has a
 * frame that lies inside the first. Returns enum interpreter_step.
 */
WALK_FUNCTION int php_list_delegators(__u64 generator)
{
	PHP_BEGIN(STEP_STOP);

	for (__u32 i = 0; i < PHP_MAX_DELEGATORS; i++) {
		__u64 delegate = walk_read_word(generator + at->generator_delegate);

		php->nr_delegators = i;
		/* The one that runs is given its own delegate before it leaves the loop. */
		if (!delegate || generator == php->result)
			return STEP_ON;
		php->delegators[i] = walk_read_word(generator + at->generator_frame);
		generator = delegate;
	}
	return STEP_FULL;
}

/* Takes php->frame, which has a function and lies at this address. */
UNWIND_INLINE int php_take_function(struct interpreter_walk *iw, __u64 frame)
{
	struct php_state *php = &iw->php;

	if (php->drops_first_call)
		return STEP_ON;
	/* An included file's code is freed before its frame is unlinked. */
	if (php->function.type != PHP_USER_FUNCTION && php->function.type != PHP_EVAL_CODE &&
	    php->function.type != PHP_INTERNAL_FUNCTION)
		return iw->nr_marks || iw->nr_unmarked ? STEP_STOP : STEP_ON;
	return INTERPRETER_ADD(php_add_frame(frame));
}

/* Notes whether php->frame, whose function is not internal, is the last of a call of the loop. */
UNWIND_INLINE void php_note_call(struct interpreter_walk *iw)
{
	struct php_state *php = &iw->php;
	const struct php_frame *frame = &php->frame;

	if (!(frame->call_flags & PHP_CALL_TOP))
		return;
	php->result = frame->result;
	php->call = php->drops_first_call ? PHP_CALL_HAS_NO_LOOP : PHP_CALL_ENDS;
	if (!(frame->call_flags & PHP_CALL_GENERATOR) ||
	    !(__u8)walk_read_word(frame->result + iw->file.php.layout.generator_source))
		return;
	/* A generator is also linked, with no loop, while it asks an iterator for a value. */
	php->call = PHP_CALL_HAS_NO_LOOP;
	php->drops_first_call |= !iw->nr_marks && !iw->nr_unmarked;
}

/* Takes one frame, and moves to its caller. Returns enum interpreter_step. */
WALK_FUNCTION int php_step(void)
{
	PHP_BEGIN(STEP_STOP);
	bool is_delegator = php->nr_delegators;
	__u64 frame = php->next;

	if (is_delegator)
		frame = php->delegators[--php->nr_delegators % PHP_MAX_DELEGATORS];
	if (frame && walk_read_nearby(frame, &php->frame, sizeof(php->frame)))
		return STEP_STOP;
	if (frame && !php->frame.function && !is_delegator) {
		/* Until 8.1, calls from native code may add such a frame too. */
		php->next = php->frame.caller;
		return frame - php->frame.object == at->generator_placeholder
			       ? php_list_delegators(php->frame.object)
			       : STEP_ON;
	}
	if (php->call && !is_delegator) {
		if (php->call == PHP_CALL_ENDS && php_end_call())
			return STEP_END;
		php->call = PHP_CALL_GOES_ON;
		php->drops_first_call = false;
	}
	if (!frame)
		return is_delegator ? STEP_STOP : STEP_END;
	if (walk_read_nearby(php->frame.function, &php->function, sizeof(php->function)))
		return STEP_STOP;
	if (is_delegator)
		return php_take_function(iw, frame);

	/* A new generator is made the current frame before it is given a caller. */
	if (php->frame.call_flags & PHP_CALL_GENERATOR && !php->frame.caller && !iw->nr_marks &&
	    !iw->nr_unmarked)
		return STEP_STOP;
	php->next = php->frame.caller;
	if (php->function.type != PHP_INTERNAL_FUNCTION)
		php_note_call(iw);
	else if (!php->function.name) /* begins a fiber, whose native stack ends there too */
		return iw->nr_marks ? STEP_END : STEP_ON;
	else if (php->frame.call_flags & PHP_CALL_TOP) /* no call of the loop gives its place */
		return STEP_ON;
	return php_take_function(iw, frame);
}

/* While fibers are switched, the frames may be those of another native stack. */
UNWIND_INLINE bool php_is_switching(const struct walk *w, const struct interpreter_walk *iw)
{
	for (__u32 i = 0; i < 2 && i < w->depth; i++) {
		struct frame frame = walk_native_frame(w, i);

		if (frame.code_id == iw->mapped.code_id &&
		    frame.offset - iw->file.php.switch_off < iw->file.php.switch_size)
			return true;
	}
	return false;
}

UNWIND_INLINE __u32 php_count_spare_loops(struct interpreter_walk *iw)
{
	__u32 count = 0;

	for (int native; count < PHP_MAX_SPARE_LOOPS && (native = interpreter_find_loop()) >= 0;
	     count++)
		iw->next_native = native + 1;
	return count;
}

WALK_FUNCTION int php_resume(int why)
{
	PHP_BEGIN(STEP_STOP);

	if (why == STEP_BEGIN) {
		if (php_is_switching(w, iw))
			return why;
		__builtin_memset(php, 0, offsetof(struct php_state, delegators));
	} else if (why == STEP_STOP) {
		/* A thread that is in no call of the loop has no frames to miss. */
		return iw->nr_marks || interpreter_find_loop() >= 0
			       ? interpreter_end_unreadable(w, iw)
			       : why;
	} else if (w->stop != STOP_WHOLE) { /* so the calls cannot be counted */
		return why;
	} else {
		php->nr_spare_loops = php->lacks_loop ? 0 : php_count_spare_loops(iw);
		if (!php->lacks_loop && !php->nr_spare_loops)
			return why;
		interpreter_restart(w, iw);
		if (php->is_second_try) /* any of the pairs may be wrong */
			return why;
		php->is_second_try = true;
		php->drops_first_call = php->lacks_loop;
		php->call = php->lacks_loop = false;
	}
	php->next = php_current_frame(&iw->file.php, &iw->mapped);
	return php->next ? STEP_ON : why;
}
