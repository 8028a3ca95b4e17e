/* The steps out of a compiled method's frame, and out of the wrapper of a native one. */
#pragma once

#include "hotspot_scopes.h"
#include "hotspot_step.h"

#define HOTSPOT_MAX_OSR_PROLOGUE 48
#define HOTSPOT_MAX_PUSHED_WORDS 5 /* below a frame, beyond what is about to be popped */

/* Of a compiled method or a native one's wrapper. Returns a shape. */
WALK_FUNCTION __u64 hotspot_find_shape(__u64 frame_bytes)
{
	HOTSPOT_BEGIN(HOTSPOT_FRAME_WHOLE);
	__u64 pc = w->unwind.pc, code, osr_entry;

	if (!frame_bytes) /* it only jumps on, as for a method handle */
		return HOTSPOT_FRAME_NONE;
	if (!w->unwind.interrupted)
		return HOTSPOT_FRAME_WHOLE;
	code = hotspot_part(jvm->blob, &at->code);
	if ((__s64)(pc - code) < (__s16)hotspot_read(jvm->blob + at->blob_frame_complete, 2))
		return hotspot_prologue_shape(pc, code, frame_bytes);
	osr_entry = hotspot_word(jvm->blob + at->blob_osr_entry);
	if (osr_entry > code && pc - osr_entry < HOTSPOT_MAX_OSR_PROLOGUE)
		return hotspot_prologue_shape(pc, osr_entry, frame_bytes);
	return hotspot_body_shape(pc, frame_bytes);
}

/* For a whole frame that may have words pushed below it. Its end is aligned to 16 bytes. */
WALK_FUNCTION int hotspot_leave_by_search(__u64 frame_bytes)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 end = w->unwind.regs[UNWIND_SP] + frame_bytes +
		    hotspot_bytes_to_pop(w->unwind.pc, frame_bytes);

	end += end & 8;
	for (int i = 0; i <= HOTSPOT_MAX_PUSHED_WORDS / 2; i++, end += 16) {
		__u64 pc = hotspot_word(end - 8);

		if (hotspot_is_return(pc))
			return hotspot_leave_java(pc, end, end - 16);
	}
	return STOP_BAD_FRAME;
}

/* The return address of a frame that is not whole. */
UNWIND_INLINE __u64 hotspot_shape_return(const struct walk *w, __u64 shape)
{
	if (UNWIND_ARM64 && !(shape & HOTSPOT_HAS_SAVED_FP))
		return hotspot_fresh_return(w);
	return hotspot_word(w->unwind.regs[UNWIND_SP] + HOTSPOT_HEIGHT(shape) - 8);
}

/* For a frame that is not whole. */
WALK_FUNCTION int hotspot_leave_shape(__u64 shape)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 end = w->unwind.regs[UNWIND_SP] + HOTSPOT_HEIGHT(shape);
	__u64 pc = hotspot_shape_return(w, shape);

	if (!hotspot_is_return(pc))
		return STOP_BAD_FRAME;
	return hotspot_leave_java(pc, end, shape & HOTSPOT_HAS_SAVED_FP ? end - 16 : 0);
}

UNWIND_INLINE void hotspot_note_compilation(const struct walk *w, struct hotspot_walk *jvm)
{
	__u64 id = hotspot_int(jvm->blob + jvm->file.layout.blob_compile_id);

	/* Native methods may be numbered apart from the others, so the address counts too. */
	jvm->compilation = hash_add(hash_add(walk_function_seed(w) ^ jvm->process, id), jvm->blob);
}

/* Where the call of a compiled frame ends. A deoptimised one returns to a handler, and holds that.
 */
UNWIND_INLINE __u64 hotspot_find_call(const struct walk *w, const struct hotspot_walk *jvm)
{
	const struct hotspot_layout *at = &jvm->file.layout;
	__u64 pc = w->unwind.pc;

	if (pc == hotspot_part(jvm->blob, &at->deopt_handler) ||
	    pc == hotspot_part(jvm->blob, &at->deopt_handle_handler))
		pc = hotspot_word(w->unwind.regs[UNWIND_SP] +
				  hotspot_int(jvm->blob + at->blob_original_pc));
	return pc;
}

/*
 * Whether the pc is in a stub at the blob's end through which its code calls an interpreted method.
 * That call has left its return address, and no frame.
 */
WALK_FUNCTION int hotspot_is_in_call_stub(void)
{
	HOTSPOT_BEGIN(false);
	__u64 stubs = hotspot_part(jvm->blob, &at->stubs);

	return w->unwind.pc >= stubs && hotspot_may_have_no_frame(w) &&
	       hotspot_fresh_return(w) - jvm->blob < stubs - jvm->blob;
}

/* Adds the methods of a compiled frame. Returns enum hotspot_match, or a negated enum stop. */
UNWIND_INLINE int hotspot_add_methods(struct walk *w, struct hotspot_walk *jvm, __u64 shape)
{
	__u64 pc = w->unwind.interrupted ? w->unwind.pc + 1 : hotspot_find_call(w, jvm);
	__u64 call_key = hash_add(jvm->compilation, pc);
	int match = HOTSPOT_MATCH_NONE, count = 0, stop;

	if (!w->unwind.interrupted && hotspot_recall_call(call_key))
		return HOTSPOT_MATCH_EXACT;
	if (!w->unwind.interrupted || shape == HOTSPOT_FRAME_WHOLE)
		match = hotspot_find_point(pc);
	if (match != HOTSPOT_MATCH_NONE)
		count = hotspot_read_point();
	if (count < 0)
		return count;
	/* As in the JVM's own tables, building and removing the frame is the first line's. */
	stop = count ? hotspot_add_scopes(count)
		     : hotspot_add_compiled(0,
					    shape == HOTSPOT_FRAME_WHOLE ? HOTSPOT_NO_BYTECODE : 0);
	if (!stop && match == HOTSPOT_MATCH_EXACT && !w->unwind.interrupted)
		hotspot_remember_call(call_key, count);
	return stop ? -stop : match;
}

UNWIND_INLINE int hotspot_step_compiled(struct walk *w, struct hotspot_walk *jvm)
{
	__u64 frame_bytes = hotspot_frame_bytes(jvm), shape = hotspot_find_shape(frame_bytes), end;
	int match;

	if (w->unwind.interrupted && hotspot_is_in_call_stub()) {
		hotspot_begin_doubt(w);
		return hotspot_leave_shape(HOTSPOT_FRAME_NONE);
	}
	hotspot_note_compilation(w, jvm);
	match = hotspot_add_methods(w, jvm, shape);
	if (match < 0)
		return -match;

	end = w->unwind.regs[UNWIND_SP] + frame_bytes;
	if (match == HOTSPOT_MATCH_EXACT && !w->unwind.interrupted &&
	    !hotspot_leave_java(hotspot_word(end - 8), end, end - 16))
		return STOP_NOT_YET;
	hotspot_begin_doubt(w);
	return shape == HOTSPOT_FRAME_WHOLE ? hotspot_leave_by_search(frame_bytes)
					    : hotspot_leave_shape(shape);
}

/*
 * A wrapper never calls itself. On arm64, G1's barrier for a weak result pushes and pops a frame
 * record within it, which looks like the wrapper's own but for where it returns to.
 */
UNWIND_INLINE bool hotspot_is_barrier_return(const struct hotspot_walk *jvm, __u64 address)
{
	return UNWIND_ARM64 && hotspot_find_blob(address) == jvm->blob;
}

/*
 * The wrapper of a native method keeps a frame pointer. That is surer than its size, as it pushes
 * arguments around calls of the VM, and so does a virtual thread's entry for its first frame.
 */
UNWIND_INLINE int hotspot_step_wrapper(struct walk *w, struct hotspot_walk *jvm)
{
	__u64 frame_bytes = hotspot_frame_bytes(jvm), fp = hotspot_frame_pointer();
	__u64 shape = hotspot_find_shape(frame_bytes);
	int stop;

	hotspot_note_compilation(w, jvm);
	stop = hotspot_add_compiled(0, HOTSPOT_NO_BYTECODE);
	if (stop)
		return stop;
	if (w->unwind.interrupted || !fp)
		hotspot_begin_doubt(w);
	/* On x86, between its `leave` and its return, it looks for an exception. */
	if (w->unwind.interrupted && w->unwind.regs[UNWIND_SP] % 16 &&
	    !hotspot_leave_shape(HOTSPOT_FRAME_NONE))
		return STOP_NOT_YET;
	if (shape != HOTSPOT_FRAME_WHOLE &&
	    !hotspot_is_barrier_return(jvm, hotspot_shape_return(w, shape)))
		return hotspot_leave_shape(shape);
	if (UNWIND_ARM64 && fp && hotspot_is_barrier_return(jvm, hotspot_word(fp + 8)))
		fp = hotspot_word(fp);
	return fp ? hotspot_leave_java(hotspot_word(fp + 8), fp + 16, fp)
		  : hotspot_leave_by_search(frame_bytes);
}
