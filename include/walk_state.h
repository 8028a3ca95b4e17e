/* The walk up one user stack: where it stands, and the frames that it has found. */
#pragma once

#include <stdbool.h>

#include "mapped_file_abi.h"
#include "sampler_abi.h"
#include "unwind_state.h"
#include "walk_hash.h"

#define MAX_STACK_INTERPRETERS 4 /* files that hold one, on one stack */

/* Assigns a large structure. In BPF, `=` is two instructions a word, all of which are verified. */
#ifdef __bpf__
#define walk_assign(to, from) bpf_probe_read_kernel(to, sizeof(*(to)), from)
#else
#define walk_assign(to, from) (*(to) = *(from))
#endif

/* A file on the stack that holds an interpreter. */
struct mapped_interpreter {
	__u64 code_id;
	__u64 load_bias; /* turns the file's virtual addresses into the process's */
};

struct walk {
	struct unwind_state unwind; /* the registers of the current frame */
	struct unwind_rule rule;    /* for the step to its caller */
	__u64 hash;		    /* of the entries in `callers` that count */
	__u64 deadline_ns;	    /* 0 until the clock is first read */
	__u32 depth;		    /* native frames, with the leaf */
	__u32 nr_interpreted;	    /* entries in `callers` after the native ones */
	__u32 nr_interpreters;
	__u16 stop; /* enum stop, once the native walk has ended */
	bool is_32_bit;
	__u8 sought_jvm;  /* nr_interpreters + 1, as it was at the last search for a JVM */
	bool is_in_doubt; /* the frames from sure_depth on may be dropped: see hotspot_walk.h */
	bool is_in_v8;	  /* of the last frame in generated code: see v8_note_generated() */
	__u32 sure_depth;
	__u64 sure_hash;
	__u64 last_interpreter; /* the code ID that was last found among the following */
	struct mapped_interpreter interpreters[MAX_STACK_INTERPRETERS];
	__u64 generated_id; /* the code ID of the frames in generated code; 0 if there are none */
	struct frame leaf;

	/* These are large, so they are never cleared. Only what has been filled is valid. */
	__u64 stack_pointers[MAX_USER_FRAMES]; /* of each native frame */
	struct stack_record record;	       /* so that BPF can send `callers` in place */
	struct frame callers[MAX_STACK_ENTRIES];
};

/* Empties the walk. Leaves `unwind` and `is_32_bit` to the caller. */
UNWIND_INLINE void walk_reset(struct walk *w, __u64 hash)
{
	w->hash = hash;
	w->deadline_ns = w->last_interpreter = w->generated_id = 0;
	w->depth = w->nr_interpreted = w->nr_interpreters = 0;
	w->sought_jvm = 0;
	w->is_in_doubt = w->is_in_v8 = false;
	w->leaf = (struct frame){ CODE_NONE, 0 };
}

/* Index 0 is the leaf. */
UNWIND_INLINE struct frame walk_native_frame(const struct walk *w, __u32 index)
{
	return index ? w->callers[(index - 1) % MAX_USER_FRAMES] : w->leaf;
}

/* Records the frame at which `unwind` stands. The caller keeps depth below MAX_USER_FRAMES. */
UNWIND_INLINE void walk_add_frame(struct walk *w, struct frame frame)
{
	if (w->depth) {
		w->callers[(w->depth - 1) % MAX_USER_FRAMES] = frame;
		w->hash = hash_add(hash_add(w->hash, frame.code_id), frame.offset);
	} else {
		w->leaf = frame;
	}
	w->stack_pointers[w->depth % MAX_USER_FRAMES] = w->unwind.regs[UNWIND_SP];
	w->depth++;
}
