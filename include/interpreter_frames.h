/*
 * What an interpreter's walker builds on.
 *
 * It runs after the native walk, once for each file on the stack that holds such an interpreter.
 * It adds its frames, innermost first, and after those of each native call a mark that says which
 * native frame they stand for. Frames that get no mark are dropped. So the stack's entries are:
 *
 *   native callers | file, frames, mark, frames, mark, ... | another file, frames, mark, ...
 *
 * user/naming/interleave.c puts them in order. A walker is two WALK_FUNCTIONs, which
 * interpreter_walk.h calls. Both return enum interpreter_step:
 *
 *   name_resume(why)  Finds where to take steps from, and returns STEP_ON, or `why` if there is
 *                     nowhere. It is called with STEP_BEGIN first, when its state holds garbage,
 *                     and again whenever a step has returned STEP_END or STEP_STOP.
 *   name_step()       Adds at most one frame and one mark. There is room for both.
 *
 * The target may be in the middle of changing anything that they read, or may be hostile.
 */
#pragma once

#include <stddef.h>

#include "walk_platform.h"

#define STEPS_PER_BATCH 32
#define INTERPRETER_KEPT_NAMES 64
#define INTERPRETER_SHORT_NAME_WORDS 4

enum interpreter_step {
	STEP_ON,
	STEP_BEGIN,
	STEP_AGAIN,   /* only inside a step: see interpreter_add_function() */
	STEP_END,     /* of the frames */
	STEP_STOP,    /* the rest cannot be read or placed */
	STEP_FULL,    /* the stack has no room for more */
	STEP_NOT_SENT /* a function's names could not be passed on, so the sample is lost */
};

/* Of the function that is being read. */
enum interpreter_names_state {
	NAMES_ALL_READ,
	NAMES_RECALLED,	  /* some are not in the record */
	NAMES_BEING_READ, /* for a second time, and none is recalled */
};

#define INTERPRETER_STATE(NAME, name) struct name##_state name;

/* The walk of one file's interpreter. */
struct interpreter_walk {
	struct interpreter file;
	struct mapped_interpreter mapped;
	__u64 hash;	   /* as the walk's, but with the entries that have no mark yet */
	__u64 first_hash;  /* the walk's, before this file's entries */
	__u32 first_entry; /* likewise its nr_interpreted */
	__u32 nr_entries;  /* of all files, with those that have no mark yet */
	__u32 nr_unmarked; /* frames since the last mark */
	__u32 nr_marks;
	__u32 next_native; /* the innermost native frame that no mark has passed */
	__u32 names_are;   /* enum interpreter_names_state */
	__u64 kept_slots;  /* a bit for each entry of `kept` that holds */
	__u64 counted[1 + INTERPRETER_SHORT_NAME_WORDS];
	union {
		FOR_EACH_INTERPRETER(INTERPRETER_STATE)
	};
	struct kept_names {
		__u64 key, hash;
	} kept[INTERPRETER_KEPT_NAMES]; /* see interpreter_recall_names() */
	struct hotspot_walk jvm;	/* it is kept from one sample to the next */
	struct dotnet_walk clr;		/* likewise */
	struct code_record code;	/* of the function that is being read */
};

UNWIND_INLINE void interpreter_add_entry(struct walk *w, struct interpreter_walk *iw,
					 struct frame entry)
{
	w->callers[(w->depth - 1 + iw->nr_entries++) % MAX_STACK_ENTRIES] = entry;
	iw->hash = hash_add(hash_add(iw->hash, entry.code_id), entry.offset);
}

/* Drops all that has been added for this file, so that the walker can begin again or give up. */
UNWIND_INLINE void interpreter_restart(struct walk *w, struct interpreter_walk *iw)
{
	w->hash = iw->hash = iw->first_hash;
	w->nr_interpreted = iw->nr_entries = iw->first_entry;
	iw->nr_unmarked = iw->nr_marks = iw->next_native = 0;
	iw->kept_slots = 0;
	interpreter_add_entry(w, iw, (struct frame){ CODE_INTERPRETER, iw->mapped.code_id });
}

/* The code ID of a function, from a hash of all that its record says. */
UNWIND_INLINE __u64 interpreter_function_id(const struct walk *w, const struct interpreter_walk *iw,
					    __u64 hash)
{
	return hash_add(walk_function_seed(w) + iw->file.kind, hash) >> 2 | CODE_IS_FUNCTION;
}

/*
 * Call unless walk_function_is_sent(), once `size` bytes of the union in iw->code are filled.
 * Returns STEP_ON or STEP_NOT_SENT.
 */
UNWIND_INLINE int interpreter_send_function(struct walk *w, struct interpreter_walk *iw,
					    __u64 code_id, __u64 size)
{
	size += offsetof(struct code_record, interpreter_kind) + sizeof(iw->code.interpreter_kind);
	walk_pin(size);
	if (size > sizeof(iw->code))
		return STEP_NOT_SENT;
	iw->code.kind = RECORD_CODE;
	iw->code.code_id = code_id;
	iw->code.interpreter_kind = iw->file.kind;
	return walk_send_function(w, &iw->code, size) ? STEP_NOT_SENT : STEP_ON;
}

/* `position` is for the interpreter's own use when the frame is named, as for finding its line. */
UNWIND_INLINE void interpreter_add_frame(struct walk *w, struct interpreter_walk *iw, __u64 code_id,
					 __u32 position)
{
	interpreter_add_entry(w, iw, (struct frame){ code_id, position });
	iw->nr_unmarked++;
}

/*
 * The frames since the last mark stand for these native frames, and for all between them. `kind` is
 * CODE_MARK, or CODE_LAST_MARK if all that lies outside them is to be left out.
 */
UNWIND_INLINE void interpreter_mark_span(struct walk *w, struct interpreter_walk *iw, __u64 kind,
					 __u32 inner, __u32 outer)
{
	interpreter_add_entry(w, iw, (struct frame){ kind, (__u64)(outer - inner) << 32 | inner });
	iw->next_native = outer + 1;
	iw->nr_unmarked = 0;
	iw->nr_marks++;
	w->nr_interpreted = iw->nr_entries;
	w->hash = iw->hash;
}

UNWIND_INLINE void interpreter_mark(struct walk *w, struct interpreter_walk *iw, __u64 kind,
				    __u32 native)
{
	interpreter_mark_span(w, iw, kind, native, native);
}

/* No frame's part of a stack holds this address. */
#define INTERPRETER_ANY_LOOP (~0ULL)

/* The test of interpreter_find_native(): 1 if the frame passes, 0 if not, -1 if there is none. */
WALK_FUNCTION int interpreter_test_native(__u32 nr_passed, __u64 address)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	struct walk *w = walk_current();
	struct frame frame;
	__u32 index;

	if (!w || !iw || (index = iw->next_native + nr_passed) >= w->depth)
		return -1;
	frame = walk_native_frame(w, index);
	if (frame.code_id != iw->mapped.code_id)
		return 0;
	if (address != INTERPRETER_ANY_LOOP)
		return index + 1 < w->depth &&
		       address >= w->stack_pointers[index % MAX_USER_FRAMES] &&
		       address < w->stack_pointers[(index + 1) % MAX_USER_FRAMES];
	for (int i = 0; i < MAX_LOOP_PARTS; i++)
		if (frame.offset - iw->file.loop[i].file_off < iw->file.loop[i].size)
			return 1;
	return 0;
}

/*
 * The index of the next native frame of the interpreter's file whose part of the stack holds
 * `address`, or with INTERPRETER_ANY_LOOP the next that is its evaluation loop. -1 if none is.
 */
WALK_FUNCTION int interpreter_find_native(__u64 address)
{
	struct interpreter_walk *iw = walk_current_interpreter();

	for (__u32 i = 0; iw && i < MAX_USER_FRAMES; i++) {
		int passes = interpreter_test_native(i, address);

		if (passes)
			return passes < 0 ? -1 : (int)(iw->next_native + i);
	}
	return -1;
}

UNWIND_INLINE int interpreter_find_loop(void)
{
	return interpreter_find_native(INTERPRETER_ANY_LOOP);
}
