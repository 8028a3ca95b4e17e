/*
 * V8's walker. All of V8's code keeps a frame pointer, so the native walk has found every frame,
 * and this only says which functions each one runs: its own, which the frame points to, and in
 * optimised code those that were inlined at its pc. Frames of stubs and WebAssembly have no
 * function, and stay native.
 *
 * A frame that should have a function and cannot be read ends the stack, or its caller would seem
 * to have called the next one.
 */
#pragma once

#include "v8_compiled.h"
#include "v8_lines.h"
#include "v8_names.h"
#include "v8_positions.h"
#include "walk_step.h"

/* Below the caller's sp. The last two are there only in interpreted and baseline frames. */
struct v8_frame {
	__u64 bytecode_offset, bytecodes;
	__u64 nr_arguments, function, context; /* a stub has an even number in place of a context */
	__u64 caller_fp, return_pc;
};
#define V8_BYTES_FROM(field) (sizeof(struct v8_frame) - offsetof(struct v8_frame, field))

/* An entry of a code's list of inlined calls. */
struct v8_inlining {
	__u64 call;	/* its position in the caller */
	__s32 function; /* among the literals; -1 is the code's own */
	__u32 padding;
};

#define V8_MAX_BUFFERS_WITHOUT_FRAME 32 /* such code may well have no header */

/* A regular expression's code has it as its ninth argument, this far above the caller's sp. */
#define V8_REGEXP_ARGUMENT (UNWIND_ARM64 ? 0 : 16)

enum v8_finding {
	V8_NO_FUNCTION,
	V8_FUNCTION, /* the state's `shared` and `position` are set */
	V8_IN_DOUBT,
};

/* Sets v8->shared from the frame. Returns enum v8_finding. */
WALK_FUNCTION int v8_find_function(__u64 function, __u64 context)
{
	V8_BEGIN(V8_IN_DOUBT);
	int type;

	if (!(context & V8_OBJECT_TAG))
		return V8_NO_FUNCTION;
	type = v8_open(function);
	if ((type == V8_PINNED || (__u32)(type - types->function) < V8_NR_FUNCTION_TYPES) &&
	    v8_open(v8_head(v8, at->function_shared)) == types->shared) {
		v8->shared = v8->object;
		return V8_FUNCTION;
	}
	/* Until Node 19, a regular expression's frame has its text in the context's place. */
	type = v8_open(context);
	return type < V8_FIRST_NON_STRING ? V8_NO_FUNCTION : V8_IN_DOUBT;
}

/* Whether the bytecodes can be read, and if lines are wanted, sets the position at `offset`. */
UNWIND_INLINE bool v8_locate_in_bytecodes(struct interpreter_walk *iw, __u64 bytecodes,
					  __s64 offset)
{
	struct v8_state *v8 = &iw->v8;
	__u64 table, key;

	if (v8_open(bytecodes) != iw->file.v8.types.bytecodes)
		return false;
	if (!walk_wants_lines() || offset >= V8_SMI(v8->head[V8_ARRAY_LENGTH]))
		return true;
	table = v8_head(v8, iw->file.v8.layout.bytecodes_positions);
	key = hash_add(hash_add(hash_add(v8->head[V8_ARRAY_LENGTH], bytecodes), table), v8->shared);
	/* Other code may have had all these addresses. A table begins with a whole position. */
	key = hash_add(key, v8_field(table, V8_ARRAY_DATA));
	v8->position = v8_find_position(table, offset, key);
	return true;
}

UNWIND_INLINE bool v8_locate_interpreted(struct interpreter_walk *iw, const struct v8_frame *frame)
{
	__s64 offset = V8_SMI(frame->bytecode_offset);

	return !(__u32)frame->bytecode_offset &&
	       v8_locate_in_bytecodes(iw, frame->bytecodes,
				      offset + V8_OBJECT_TAG -
					      iw->file.v8.layout.bytecodes_header_bytes);
}

/* Sets the position of pc in v8->compiled. Returns enum v8_finding. */
UNWIND_INLINE int v8_locate_compiled(struct interpreter_walk *iw, __u64 pc, bool is_leaf)
{
	struct v8_state *v8 = &iw->v8;
	const struct v8_compiled *code = &v8->compiled;
	__s64 offset = (__s64)(pc - code->start);

	if (!walk_wants_lines() && !code->nr_inlined)
		return V8_FUNCTION;
	if (!code->shared) {
		__u64 found = v8_open(code->data) == iw->file.v8.types.bytecodes
				      ? v8_find_bytecode(v8->object, offset)
				      : 0;

		if (found)
			v8_locate_in_bytecodes(iw, code->data, (__s64)(__u32)found - 1);
		return V8_FUNCTION;
	}
	if (!is_leaf)
		offset = v8_offset_of_call(v8, &iw->file.v8.layout, offset);
	if (offset >= 0)
		v8->position = v8_find_position(code->positions, offset, code->key);
	/*
	 * Until Node 23, Maglev's table is empty. The innermost function may be left without those
	 * that were inlined into it, but no caller may.
	 */
	return v8->position & ~V8_FOUND || !code->nr_inlined || !iw->nr_marks ? V8_FUNCTION
									      : V8_IN_DOUBT;
}

/* Whether v8->compiled is code of the frame's function. Baseline code knows only its bytecodes. */
WALK_FUNCTION int v8_runs_function(__u64 bytecodes)
{
	V8_BEGIN(false);

	if (v8->compiled.shared)
		return v8->compiled.shared == v8->shared;
	if (bytecodes == v8->compiled.data)
		return true;
	/* The collector may have updated only one of the two, or the profiler has added a wrapper.
	 */
	if (v8_open(bytecodes) != types->bytecodes)
		return false;
	bytecodes = v8->object;
	return v8_open(v8->compiled.data) != types->bytecodes || v8->object == bytecodes;
}

/* Fills v8->compiled for a frame that has made a call. Where its header was is only a hint. */
UNWIND_INLINE bool v8_find_caller_code(const struct walk *w, struct v8_state *v8, __u64 pc,
				       __u64 bytecodes)
{
	__u64 key = hash_add(w->generated_id, pc), header;

	if (v8_read_compiled(walk_recall(key), pc) && v8_runs_function(bytecodes))
		return true;
	header = v8_search_header(pc, V8_MAX_SEARCHED_BUFFERS);
	if (!v8_read_compiled(header, pc) || !v8_runs_function(bytecodes))
		return false;
	walk_remember(key, header);
	return true;
}

/*
 * For generated code that was interrupted. As it begins and ends it has no frame, or half of one,
 * but optimised code knows its function. Returns whether v8->compiled is that of v8->shared.
 */
UNWIND_INLINE bool v8_find_leaf_code(const struct walk *w, struct v8_state *v8, __u64 pc,
				     __u64 bytecodes)
{
	__u32 max_buffers = v8->shared ? V8_MAX_SEARCHED_BUFFERS : V8_MAX_BUFFERS_WITHOUT_FRAME;

	if (!v8_read_compiled(v8_search_header(pc, max_buffers), pc))
		return false;
	if (v8_runs_function(bytecodes))
		return v8->shared;
	/* The frame pointer was the caller's, so the native walk has taken the two for one frame.
	 */
	if (v8->shared)
		v8->return_pc = walk_read_word(w->stack_pointers[0]);
	v8->shared = v8->compiled.shared;
	return v8->shared;
}

UNWIND_INLINE bool v8_is_builtin(const struct interpreter_walk *iw, struct frame frame)
{
	return frame.code_id == iw->mapped.code_id &&
	       frame.offset - iw->file.v8.builtins_off < iw->file.v8.builtins_size;
}

/* The sp of the caller of the native frame v8->native. */
UNWIND_INLINE __u64 v8_frame_end(const struct walk *w, const struct v8_state *v8)
{
	return v8->native + 1 < w->depth ? w->stack_pointers[(v8->native + 1) % MAX_USER_FRAMES]
					 : w->unwind.regs[UNWIND_SP];
}

/*
 * For a leaf in v8->compiled: sets v8->shared to the regular expression that it is the code of.
 * Returns enum v8_finding.
 */
WALK_FUNCTION int v8_find_regexp(void)
{
	V8_BEGIN(V8_NO_FUNCTION);
	struct walk *w = walk_current();

	/* Its first instruction jumps to where the frame is built. */
	if (!w || w->leaf.offset == v8->compiled.start ||
	    v8_open(walk_read_word(v8_frame_end(w, v8) + V8_REGEXP_ARGUMENT)) != types->regexp)
		return V8_NO_FUNCTION;
	v8->shared = v8->object;
	return V8_FUNCTION;
}

/* Reads the native frame v8->native, and sets v8->shared. Returns enum v8_finding. */
UNWIND_INLINE int v8_read_frame(const struct walk *w, struct v8_state *v8, struct v8_frame *frame)
{
	__u64 sp = w->stack_pointers[v8->native % MAX_USER_FRAMES], end = v8_frame_end(w, v8);

	if (end < sp + V8_BYTES_FROM(function))
		return V8_NO_FUNCTION;
	if (walk_read_nearby(end - sizeof(*frame), frame, sizeof(*frame)))
		return V8_IN_DOUBT;
	if (end < sp + sizeof(*frame))
		frame->bytecodes = 0;
	/* A builtin that has built no frame may have pushed anything. */
	if (frame->caller_fp - end > UNWIND_MAX_GUESSED_FRAME)
		return V8_NO_FUNCTION;
	return v8_find_function(frame->function, frame->context);
}

/* Looks at the next native frame. Returns enum v8_finding. */
UNWIND_INLINE int v8_begin_frame(const struct walk *w, struct interpreter_walk *iw)
{
	struct v8_state *v8 = &iw->v8;
	__u64 return_pc = v8->return_pc;
	struct v8_frame frame = { 0 };
	struct frame native;
	bool is_leaf, has_code;
	int finding;

	v8->native = return_pc ? v8->native : v8->next_native++;
	v8->position = v8->return_pc = 0;
	native = walk_native_frame(w, v8->native);
	if (native.code_id != w->generated_id && !v8_is_builtin(iw, native))
		return V8_NO_FUNCTION;
	finding = v8_read_frame(w, v8, &frame);
	is_leaf = !v8->native && !return_pc;
	if (finding != V8_FUNCTION && (!is_leaf || native.code_id != w->generated_id))
		return finding == V8_IN_DOUBT && iw->nr_marks ? finding : V8_NO_FUNCTION;

	if (return_pc)
		native.offset = return_pc - 1;
	if (native.code_id != w->generated_id)
		has_code = false;
	else
		has_code = is_leaf ? v8_find_leaf_code(w, v8, native.offset, frame.bytecodes)
				   : v8_find_caller_code(w, v8, native.offset, frame.bytecodes);
	if (has_code)
		return v8_locate_compiled(iw, native.offset, is_leaf);
	if (!v8->shared) /* only a leaf in generated code comes here without one */
		return v8->compiled.is_regexp ? v8_find_regexp() : V8_NO_FUNCTION;
	if (v8_locate_interpreted(iw, &frame) || !iw->nr_marks)
		return V8_FUNCTION;
	/* What is left is a builtin that JavaScript can call, or optimised code that was not found.
	 */
	return v8_open_function(v8->shared) && !v8->script ? V8_FUNCTION : V8_IN_DOUBT;
}

/* Returns the function that v8->position lies in, or 0, and moves that to the call of it. */
WALK_FUNCTION __u64 v8_leave_function(void)
{
	V8_BEGIN(0);
	__u64 nth = V8_POSITION_INLINING(v8->position), shared = v8->shared;
	__u64 list = (v8->compiled.inlinings & ~V8_TAG_MASK) + 8ULL * V8_ARRAY_DATA;
	struct v8_inlining inlining;

	if (!nth) {
		v8->shared = 0;
		return shared;
	}
	if (nth * sizeof(inlining) >
		    (__u32)V8_SMI(v8_field(v8->compiled.inlinings, V8_ARRAY_LENGTH)) ||
	    walk_read(list + (nth - 1) * sizeof(inlining), &inlining, sizeof(inlining)) ||
	    V8_POSITION_INLINING(inlining.call) >= nth)
		return 0;
	v8->position = inlining.call;
	if (inlining.function < 0)
		return shared;
	return v8_field(v8->compiled.literals, V8_ARRAY_DATA + (__u64)inlining.function);
}

/*
 * Adds a frame for the native one, and a mark. A mark for each would halve the depth that fits, so
 * where only V8's own file lies between this frame and the last, the last mark is moved here. The
 * native frame that it stood for then counts as one of that file, which interleave() leaves out.
 * The first mark stays, as all that is inside it is kept.
 */
WALK_FUNCTION int v8_add_marked(__u64 code_id, __u32 line)
{
	V8_BEGIN(0);
	struct walk *w = walk_current();
	__u32 last = iw->next_native - 1;

	if (!w)
		return 0;
	if (iw->nr_marks && (last == v8->native || (iw->nr_marks > 1 && !v8->has_passed_other))) {
		iw->nr_entries--;
		iw->nr_marks--;
		if (last != v8->native)
			w->callers[(last - 1) % MAX_USER_FRAMES] =
				(struct frame){ iw->mapped.code_id, 0 };
	}
	v8->has_passed_other = false;
	interpreter_add_frame(w, iw, code_id, line);
	interpreter_mark(w, iw, CODE_MARK, v8->native);
	return 0;
}

/* Ends the stack with the frames so far. If there are none, it stays native. */
UNWIND_INLINE int v8_cut(struct walk *w, struct interpreter_walk *iw)
{
	if (iw->nr_marks) {
		iw->nr_entries--;
		interpreter_mark(w, iw, CODE_LAST_MARK, iw->next_native - 1);
	}
	w->stop = STOP_UNREADABLE_FUNCTION;
	return STEP_STOP;
}

UNWIND_INLINE __u32 v8_line_at(const struct v8_state *v8, __u64 position)
{
	__u64 offset = V8_POSITION_IN_SCRIPT(position);
	__u64 key = walk_wants_lines() && offset ? v8_open_source(v8->function.script) : 0;

	return key ? v8_find_line(key, offset - 1) : 0;
}

/* Adds one function, or passes a native frame that has none. Returns enum interpreter_step. */
WALK_FUNCTION int v8_step(void)
{
	V8_BEGIN(STEP_STOP);
	struct walk *w = walk_current();
	__u64 position;
	int step;

	if (!w)
		return STEP_STOP;
	if (!v8->shared) {
		int finding;

		if (v8->next_native >= w->depth && !v8->return_pc)
			return STEP_END;
		finding = v8_begin_frame(w, iw);
		if (finding == V8_IN_DOUBT)
			return v8_cut(w, iw);
		if (finding == V8_NO_FUNCTION) {
			v8->has_passed_other |=
				walk_native_frame(w, v8->native).code_id != iw->mapped.code_id;
			return STEP_ON;
		}
	}
	position = v8->position;
	step = v8_name_function(w, iw, v8_leave_function());
	if (step)
		return step == STEP_STOP ? v8_cut(w, iw) : step;
	if (v8->function.code_id) /* of a builtin with no name, the native frame says more */
		v8_add_marked(v8->function.code_id, v8_line_at(v8, position));
	return STEP_ON;
}

UNWIND_INLINE __u64 v8_process_key(const struct walk *w)
{
	return hash_add(w->generated_id, INTERPRETER_V8);
}

WALK_FUNCTION int v8_resume(int why)
{
	V8_BEGIN(STEP_STOP);
	struct walk *w = walk_current();

	if (!w || why != STEP_BEGIN)
		return why;
	__builtin_memset(v8->maps, 0, sizeof(v8->maps));
	__builtin_memset(v8->known_shareds, 0, sizeof(v8->known_shareds));
	v8->object = v8->shared = v8->return_pc = v8->script = v8->script_key = v8->path = 0;
	v8->next_native = v8->has_passed_other = 0;
	v8->read_path = V8_NOT_A_NAME;
	v8->search_left = V8_MAX_SEARCHED_BUFFERS;
	v8->count_left = V8_MAX_COUNTED_BUFFERS;
	/* For native walks that end before they come to V8's file. */
	if (w->generated_id && walk_recall(v8_process_key(w)) != iw->mapped.code_id)
		walk_remember(v8_process_key(w), iw->mapped.code_id);
	return STEP_ON;
}

/*
 * The native walk calls this for each frame of generated code. Returns whether that is surely V8's,
 * as it has called a builtin or more such code. No other runtime need then look at it.
 */
WALK_FUNCTION int v8_note_generated(__u64 code_id)
{
	struct walk *w = walk_current();
	const struct interpreter *file;
	struct frame callee;

	if (!w)
		return false;
	w->generated_id = code_id;
	callee = walk_native_frame(w, w->depth - 1);
	if (!w->depth || callee.code_id == code_id)
		return w->is_in_v8;
	file = callee.code_id == w->last_interpreter ? walk_find_interpreter(callee.code_id) : 0;
	w->is_in_v8 = file && file->kind == INTERPRETER_V8 &&
		      callee.offset - file->v8.builtins_off < file->v8.builtins_size;
	return w->is_in_v8;
}

/* If the native walk has met only generated code, notes the V8 that earlier walks found behind it.
 */
UNWIND_INLINE void v8_note_unseen_file(struct walk *w)
{
	__u64 code_id;

	if (w->nr_interpreters || !w->generated_id ||
	    (w->stop != STOP_TOO_DEEP && w->stop != STOP_TIME_BUDGET && w->stop != STOP_BAD_FRAME))
		return;
	code_id = walk_recall(v8_process_key(w));
	w->interpreters[0] = (struct mapped_interpreter){ code_id, 0 };
	w->nr_interpreters = code_id != 0;
}
