/*
 * CPython's walker: finds the thread's frames, and the native call that each group stands for.
 *
 * The thread's state is found by its pthread ID, which needs nothing of the C library and holds
 * without the GIL. From 3.11 each call of the evaluation loop keeps a record on the C stack, whose
 * address gives the native frame. Before that, frames are paired with calls of the loop in order.
 */
#pragma once

#include "python_code.h"

/* Interpreters and threads of one process that are searched, together. */
#define MAX_PYTHON_SEARCHED (128 + 1024)
/* A call of the loop that has no frame is the leaf, or calls one small function. */
#define MAX_BELOW_LATE_LOOP 1
/* A pthread ID is the thread pointer on x86-64, and a little below it on arm64. */
#define MAX_BELOW_THREAD_POINTER 4096

UNWIND_INLINE void python_leave_cframe(struct python_state *py, const struct python_layout *at)
{
	py->cframe = walk_read_word(py->cframe + at->cframe_previous);
	py->frame = walk_read_word(py->cframe + at->cframe_frame);
}

/* Looks at one thread state, or turns to the next interpreter. Returns whether to go on. */
WALK_FUNCTION int python_search_step(__u64 thread_pointer)
{
	PYTHON_BEGIN(false);
	__u64 thread = py->thread;

	if (py->nr_searched++ >= MAX_PYTHON_SEARCHED || (!thread && !py->interpreter))
		return false;
	if (!thread) {
		py->thread = walk_read_word(py->interpreter + at->interpreter_threads);
		py->interpreter = walk_read_word(py->interpreter + at->interpreter_next);
		return true;
	}
	/* On arm64 the pointer is not saved until the task is first switched out. */
	if (!thread_pointer ||
	    thread_pointer - walk_read_word(thread + at->thread_id) < MAX_BELOW_THREAD_POINTER) {
		py->cframe = py->frame = walk_read_word(thread + at->thread_frame);
		if (at->cframe_previous)
			py->frame = walk_read_word(py->cframe + at->cframe_frame);
		if (at->cframe_previous && !py->frame)
			python_leave_cframe(py, at);
		if (at->thread_base_frame)
			py->base_frame = walk_read_word(thread + at->thread_base_frame);
		if (py->frame == py->base_frame)
			py->frame = 0;
	}
	/* A thread that is starting has its creator's ID, and no frame. */
	py->thread = py->frame ? 0 : walk_read_word(thread + at->thread_next);
	return !py->frame;
}

WALK_FUNCTION int python_search_batch(__u64 thread_pointer)
{
	for (int i = 0; i < STEPS_PER_BATCH; i++)
		if (!python_search_step(thread_pointer))
			return false;
	return true;
}

/*
 * Sets py->frame to this thread's innermost in the next interpreter where it has one, and returns
 * whether there is one. The list begins with the newest, so a subinterpreter precedes its maker.
 */
UNWIND_INLINE bool python_find_next_frames(const struct python_state *py)
{
	__u64 thread_pointer;

	if (!py->interpreter)
		return false;
	thread_pointer = walk_thread_pointer();
	for (int i = 0; i < MAX_PYTHON_SEARCHED / STEPS_PER_BATCH; i++)
		if (!python_search_batch(thread_pointer))
			break;
	return py->frame != 0;
}

UNWIND_INLINE bool python_find_first_frames(struct interpreter_walk *iw)
{
	const struct python_file *file = &iw->file.python;
	__u64 runtime = iw->mapped.load_bias + file->runtime_vaddr;

	iw->python = (struct python_state){ .interpreter = walk_read_word(
						    runtime + file->layout.runtime_interpreters) };
	return python_find_next_frames(&iw->python);
}

/* While a frame runs, the top of its stack is NULL in 3.9, and its depth is -1 in 3.10. */
UNWIND_INLINE bool python_is_suspended(__u64 frame, const struct python_layout *at)
{
	__u64 stack = walk_read_word(frame + at->frame_stack);

	return stack && (__s32)stack != -1;
}

/* Where instructions call each other by jumps, the one that runs has a frame inside the loop's. */
UNWIND_INLINE bool python_has_handler(const struct walk *w, const struct interpreter_walk *iw,
				      __u32 loop)
{
	return iw->file.python.is_tail_calling && loop > iw->next_native &&
	       walk_native_frame(w, loop - 1).code_id == iw->mapped.code_id;
}

/* Takes one frame, and moves to its caller. Returns enum interpreter_step. */
WALK_FUNCTION int python_step(void)
{
	PYTHON_BEGIN(STEP_STOP);
	struct walk *w = walk_current();
	__u64 entry = walk_read_word(py->frame + at->frame_entry), caller;
	bool is_on_c_stack = at->style == PYTHON_ENTRY_FRAME && (__u8)entry >= PYTHON_OWNED_BY_C;
	bool ends_call = is_on_c_stack || (at->style == PYTHON_FLAGGED_ENTRY && (__u8)entry);
	int step, native;

	if (!w)
		return STEP_STOP;
	step = is_on_c_stack ? STEP_ON : python_add_frame(w, iw);
	if (step)
		return step;
	caller = walk_read_word(py->frame + at->frame_previous);
	/* A generator that passes on a throw() has no call of the loop, and in 3.9 no caller. */
	if (at->style == PYTHON_ONE_FRAME_A_CALL) {
		if (entry && !caller)
			return STEP_STOP;
		ends_call = !(entry && py->callee_generator && python_is_suspended(py->frame, at));
		py->callee_generator = entry;
	}
	if (at->cframe_previous) {
		__u64 outer = walk_read_word(py->cframe + at->cframe_previous);
		bool leaves_cframe = caller == walk_read_word(outer + at->cframe_frame);

		/*
		 * A call makes its links one by one, so in the innermost call the flag and the
		 * cframe may not yet agree. Further out the cframe is right, while a generator
		 * that passes on a throw() still has the flag of its last run.
		 */
		if (at->style == PYTHON_FLAGGED_ENTRY && iw->nr_marks)
			ends_call = leaves_cframe;
		if (ends_call != leaves_cframe)
			return STEP_STOP;
	}
	if (ends_call) {
		native = at->style == PYTHON_ONE_FRAME_A_CALL
				 ? interpreter_find_loop()
				 : interpreter_find_native(is_on_c_stack ? py->frame : py->cframe);
		/* If a whole stack has too few calls, any of the pairs so far may be wrong. */
		if (native < 0 && at->style == PYTHON_ONE_FRAME_A_CALL && w->stop == STOP_WHOLE)
			interpreter_restart(w, iw);
		if (native < 0)
			return STEP_STOP;
		interpreter_mark_span(w, iw, CODE_MARK, native - python_has_handler(w, iw, native),
				      native);
		if (at->cframe_previous)
			py->cframe = walk_read_word(py->cframe + at->cframe_previous);
	}
	py->frame = caller == py->base_frame ? 0 : caller;
	return py->frame ? STEP_ON : STEP_END;
}

/*
 * Until 3.10, once all frames are paired with calls of the loop: whether one call is left over
 * because the innermost had not yet begun its frame, or had ended it. If more are left over, as
 * under a greenlet, they are the outermost.
 */
UNWIND_INLINE bool python_loop_is_late(struct interpreter_walk *iw)
{
	int left_over = interpreter_find_loop();

	if (left_over < 0)
		return false;
	iw->next_native = left_over + 1;
	if (interpreter_find_loop() >= 0)
		return false;
	iw->next_native = 0;
	return interpreter_find_loop() <= MAX_BELOW_LATE_LOOP;
}

/*
 * A sample may come while the innermost call of the loop begins or ends. The first try shows that,
 * and a second one leaves that call out.
 */
WALK_FUNCTION int python_resume(int why)
{
	PYTHON_BEGIN(STEP_STOP);
	struct walk *w = walk_current();

	if (why == STEP_BEGIN)
		return python_find_first_frames(iw) ? STEP_ON : why;
	if (why == STEP_END && python_find_next_frames(py))
		return STEP_ON;
	if (!w || py->is_second_try)
		return why;
	if (why == STEP_END && at->style == PYTHON_ONE_FRAME_A_CALL && python_loop_is_late(iw) &&
	    python_find_first_frames(iw)) {
		interpreter_restart(w, iw);
		iw->next_native = interpreter_find_loop() + 1;
	} else if (why == STEP_STOP && at->cframe_previous && !iw->nr_marks) {
		/* The innermost cframe may still hold what was on the stack before. */
		interpreter_restart(w, iw);
		python_leave_cframe(py, at);
	} else {
		return why;
	}
	py->is_second_try = true;
	return py->frame ? STEP_ON : why;
}
