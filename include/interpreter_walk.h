/*
 * Notes the interpreters that the native walk passes through, and afterwards runs their walkers
 * within the limits of room and time. interpreter_frames.h is the walkers' side.
 */
#pragma once

#include "runtimes.h"

/* A walker may start over once, and each resumption ends a batch early. */
#define MAX_INTERPRETER_BATCHES (2 * MAX_INTERPRETER_ENTRIES / STEPS_PER_BATCH + 8)

WALK_FUNCTION int interpreters_note_file(__u64 code_id, __u64 file_off, __u64 address)
{
	struct walk *w = walk_current();
	const struct interpreter *file;

	if (!w)
		return 0;
	for (__u32 i = 0; i < MAX_STACK_INTERPRETERS && i < w->nr_interpreters; i++) {
		if (w->interpreters[i].code_id == code_id) {
			w->last_interpreter = code_id;
			return 0;
		}
	}
	file = w->nr_interpreters < MAX_STACK_INTERPRETERS ? walk_find_interpreter(code_id) : 0;
	for (int i = 0; file && i < MAX_INTERPRETER_SEGMENTS; i++) {
		const struct interpreter_segment *segment = &file->segments[i];
		__u64 inside = file_off - segment->range.file_off;

		if (inside < segment->range.size) {
			w->interpreters[w->nr_interpreters++ % MAX_STACK_INTERPRETERS] =
				(struct mapped_interpreter){ code_id,
							     address - inside - segment->vaddr };
			w->last_interpreter = code_id;
			break;
		}
	}
	return 0;
}

/* The native walk calls this for each frame in a file that holds an interpreter. */
UNWIND_INLINE void interpreters_note(const struct walk *w, struct frame frame, __u64 address)
{
	if (frame.code_id != w->last_interpreter)
		interpreters_note_file(frame.code_id, frame.offset, address);
}

UNWIND_INLINE int interpreter_resume(const struct interpreter_walk *iw, int why)
{
#define INTERPRETER_RESUME(NAME, name)           \
	if (iw->file.kind == INTERPRETER_##NAME) \
		return name##_resume(why);
	FOR_EACH_WALKER(INTERPRETER_RESUME)
	return STEP_STOP;
}

UNWIND_INLINE int interpreter_step(const struct interpreter_walk *iw)
{
	if (iw->nr_entries + 2 > MAX_INTERPRETER_ENTRIES)
		return STEP_FULL;
#define INTERPRETER_STEP(NAME, name)             \
	if (iw->file.kind == INTERPRETER_##NAME) \
		return name##_step();
	FOR_EACH_WALKER(INTERPRETER_STEP)
	return STEP_STOP;
}

WALK_FUNCTION int interpreter_batch(void)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	int step = iw ? STEP_ON : STEP_STOP;

	for (int i = 0; i < STEPS_PER_BATCH && step == STEP_ON; i++)
		step = interpreter_step(iw);
	return step;
}

/*
 * Ends the stack with the frames so far. The native frames outside them are left out, or they would
 * seem to be the callers.
 */
WALK_FUNCTION int interpreter_cut(int stop)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	struct walk *w = walk_current();
	int native;

	if (!w || !iw)
		return 0;
	native = iw->nr_unmarked ? interpreter_find_loop() : (int)iw->next_native - 1;
	if (native < 0 || !(iw->nr_unmarked + iw->nr_marks))
		return 0;
	/* If the last entry is a mark, this one replaces it. */
	iw->nr_entries -= !iw->nr_unmarked;
	interpreter_mark(w, iw, CODE_LAST_MARK, native);
	w->stop = stop;
	return 0;
}

/* Sets up the walk of the nth file that was noted. Returns whether it can be walked. */
WALK_FUNCTION int interpreter_begin(__u32 nth)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	struct walk *w = walk_current();
	const struct interpreter *file;

	if (!w || !iw || w->nr_interpreted >= MAX_INTERPRETER_ENTRIES)
		return false;
	iw->mapped = w->interpreters[nth % MAX_STACK_INTERPRETERS];
	file = walk_find_interpreter(iw->mapped.code_id);
	if (!file)
		return false;
	walk_assign(&iw->file, file);
	iw->first_hash = w->hash;
	iw->first_entry = w->nr_interpreted;
	interpreter_restart(w, iw);
	return true;
}

/* Adds the frames of the nth file that was noted. Non-zero if names could not be sent. */
WALK_FUNCTION int interpreter_walk(__u32 nth)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	int step;

	if (!iw || !interpreter_begin(nth))
		return 0;
	step = interpreter_resume(iw, STEP_BEGIN);
	for (int i = 0; i < MAX_INTERPRETER_BATCHES && step == STEP_ON; i++) {
		if (i && walk_is_out_of_time())
			return interpreter_cut(STOP_TIME_BUDGET);
		step = interpreter_batch();
		if (step == STEP_END || step == STEP_STOP)
			step = interpreter_resume(iw, step);
	}
	if (step == STEP_ON || step == STEP_FULL)
		interpreter_cut(STOP_TOO_DEEP);
	return step == STEP_NOT_SENT;
}

/*
 * Call once the native walk has ended and set w->stop, which this may change. The interpreters
 * share one more budget of time. Non-zero if names could not be sent.
 */
UNWIND_INLINE int interpreters_walk(struct walk *w)
{
	w->deadline_ns = 0;
#if !BASIC_BUILD
	v8_note_unseen_file(w);
#endif
	for (__u32 i = 0; i < MAX_STACK_INTERPRETERS && i < w->nr_interpreters; i++)
		if (interpreter_walk(i))
			return -1;
	return 0;
}
