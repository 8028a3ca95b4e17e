/*
 * CRuby's walker. Each fiber has an execution context, with an array of frames, which YJIT keeps up
 * too. C enters Ruby through vm_exec(), and flags the frame at whose end that call returns. So the
 * flagged frames are paired with the calls of vm_exec(), in order.
 *
 * A method that is written in C is shown where Ruby code has called it. If C has called it, nothing
 * tells where among the native frames it belongs, and they stand for it.
 */
#pragma once

#include "ruby_names.h"
#include "thread_local.h"

#define RUBY_LEAST_STACK_WORDS 256
#define RUBY_MOST_STACK_WORDS (1 << 28)
#define RUBY_MAX_FIBER_ENTRY_BYTES 128

/* Reads rb->context by a thread-local word. Returns whether that points to an execution context. */
WALK_FUNCTION int ruby_try_context(__u64 variable)
{
	RUBY_BEGIN(false);
	__u64 address = walk_read_word(variable), bytes, used;

	if (address <= 0xffff || walk_read(address, &rb->context, sizeof(rb->context)))
		return false;
	bytes = rb->context.stack_words * sizeof(__u64);
	used = rb->context.stack + bytes - rb->context.frame;
	return rb->context.stack_words - RUBY_LEAST_STACK_WORDS < RUBY_MOST_STACK_WORDS && used &&
	       used < bytes && at->frame_bytes && used % at->frame_bytes == 0;
}

/* A stripped build does not name ruby_current_ec, so the file's few thread-local words are tried.
 */
WALK_FUNCTION int ruby_find_context(void)
{
	RUBY_BEGIN(false);

	return THREAD_LOCAL_SEEK(&iw->file.ruby.thread_locals, &iw->mapped, ruby_try_context);
}

/* As interpreter_test_native(), for vm_exec(). It notes the innermost frame that runs Ruby code. */
WALK_FUNCTION int ruby_test_native(__u32 index)
{
	RUBY_BEGIN(-1);
	int runs_code = interpreter_test_native(index - iw->next_native, INTERPRETER_ANY_LOOP);
	struct walk *w = walk_current();
	struct frame frame;
	bool is_call;

	if (!w || runs_code < 0)
		return -1;
	frame = walk_native_frame(w, index);
	is_call = frame.code_id == iw->mapped.code_id &&
		  frame.offset - iw->file.ruby.exec_off < iw->file.ruby.exec_size;
	if ((runs_code || is_call) && index < rb->innermost_native)
		rb->innermost_native = index;
	return is_call;
}

/* The index of the next native frame of vm_exec(), or -1. Sets rb->innermost_native. */
WALK_FUNCTION int ruby_find_call(void)
{
	RUBY_BEGIN(-1);

	rb->innermost_native = MAX_USER_FRAMES;
	for (__u32 i = 0; i < MAX_USER_FRAMES; i++) {
		int passes = ruby_test_native(iw->next_native + i);

		if (passes)
			return passes < 0 ? -1 : (int)(iw->next_native + i);
	}
	return -1;
}

/* Of the frame that has been read. The one under a C extension's Init function has no pc. */
UNWIND_INLINE bool ruby_runs_instructions(const struct ruby_state *rb)
{
	__u64 kind = RUBY_FRAME_KIND(rb->scope.flags);

	return !(rb->scope.flags & RUBY_FRAME_IS_C) && kind != RUBY_FRAME_DUMMY &&
	       (kind != RUBY_FRAME_TOP || rb->frame.pc);
}

/* Takes one frame, and as a rule moves to its caller. Returns enum interpreter_step. */
WALK_FUNCTION int ruby_step(void)
{
	RUBY_BEGIN(STEP_STOP);
	struct walk *w = walk_current();
	__u64 c_method = rb->c_method;
	bool finishes;
	int step, call;

	if (!w || rb->next_frame >= rb->context.stack + rb->context.stack_words * sizeof(__u64))
		return STEP_END;
	walk_read_nearby(rb->next_frame, &rb->frame, sizeof(rb->frame));
	ruby_read_scope(rb, rb->frame.scope);
	finishes = rb->scope.flags & RUBY_FRAME_FINISHES;
	rb->c_method = 0;
	if (!ruby_runs_instructions(rb)) {
		if (RUBY_FRAME_KIND(rb->scope.flags) == RUBY_FRAME_C_METHOD)
			rb->c_method = rb->scope.method;
	} else if (rb->skips_frames) {
		rb->skips_frames = !finishes;
	} else if (c_method) {
		return INTERPRETER_ADD(ruby_add_c_method(w, iw, c_method));
	} else {
		__u64 kind = RUBY_FRAME_KIND(rb->scope.flags), owner = ruby_find_owner();

		step = INTERPRETER_ADD(ruby_add_frame(w, iw, owner, kind));
		rb->is_unreadable = step == STEP_STOP;
		if (step)
			return step;
		call = finishes ? ruby_find_call() : 0;
		if (call < 0)
			return STEP_STOP;
		if (finishes)
			interpreter_mark_span(w, iw, CODE_MARK, rb->innermost_native, call);
	}
	rb->next_frame += at->frame_bytes;
	return STEP_ON;
}

/*
 * A fiber's first function has an ordinary rule, but no caller. On x86-64 its return address is 0.
 * On arm64 it is entered by `ret`, and so saves its own start as a return address, beside a frame
 * pointer of 0. The native walk has then recorded one frame too many, just before that function.
 */
UNWIND_INLINE bool ruby_is_at_fiber_start(const struct walk *w, const struct interpreter_walk *iw)
{
	struct frame last = walk_native_frame(w, w->depth - 1), first_function;
	__u64 saved_fp;

	if (last.code_id != iw->mapped.code_id)
		return false;
	if (!UNWIND_ARM64)
		return w->stop == STOP_BAD_ADDRESS && !w->unwind.pc && !w->unwind.guessed;
	/* The last frame cannot be dropped once another interpreter's entries follow it. */
	if (w->stop == STOP_WHOLE || w->depth < 3 || iw->first_entry)
		return false;
	first_function = walk_native_frame(w, w->depth - 2);
	return first_function.code_id == last.code_id &&
	       first_function.offset - last.offset - 1 < RUBY_MAX_FIBER_ENTRY_BYTES &&
	       !walk_read(w->stack_pointers[(w->depth - 2) % MAX_USER_FRAMES], &saved_fp,
			  sizeof(saved_fp)) &&
	       !saved_fp;
}

/* Makes the stack whole if it has reached the start of a fiber. */
WALK_FUNCTION int ruby_end_at_fiber_start(void)
{
	RUBY_BEGIN(0);
	struct walk *w = walk_current();

	if (!w || !ruby_is_at_fiber_start(w, iw))
		return 0;
	w->stop = STOP_WHOLE;
	if (UNWIND_ARM64) {
		w->depth--;
		iw->first_hash = hash_add(iw->first_hash, w->depth); /* it is another stack now */
		interpreter_restart(w, iw);
	}
	return 0;
}

/* When fibers switch, the context changes before the native stack does. Its tag lies on its own. */
UNWIND_INLINE bool ruby_owns_stack(const struct walk *w, const struct ruby_state *rb)
{
	return w->stop != STOP_WHOLE ||
	       (rb->context.tag >= w->stack_pointers[0] &&
		rb->context.tag < w->stack_pointers[(w->depth - 1) % MAX_USER_FRAMES]);
}

/*
 * A flagged frame is pushed before its call of vm_exec() begins, and popped before that ends. A
 * first try shows that by a frame or a call that is left over, and a second leaves out the
 * innermost.
 */
WALK_FUNCTION int ruby_resume(int why)
{
	RUBY_BEGIN(STEP_STOP);
	struct walk *w = walk_current();

	if (!w)
		return STEP_STOP;
	if (why == STEP_BEGIN) {
		*rb = (struct ruby_state){ 0 };
		ruby_end_at_fiber_start();
		if (ruby_find_call() < 0)
			return why;
		if (!ruby_find_context() || !ruby_owns_stack(w, rb))
			return interpreter_give_up(w, iw);
		if (w->leaf.code_id == iw->mapped.code_id &&
		    w->leaf.offset == RUBY_JIT_FILLING_OFFSET)
			rb->context.frame += at->frame_bytes;
		rb->next_frame = rb->context.frame;
		return STEP_ON;
	}
	if (rb->is_unreadable)
		return interpreter_end_unreadable(w, iw);
	/* The calls of a stack that is not whole cannot be counted. */
	if (w->stop != STOP_WHOLE || (why == STEP_END && ruby_find_call() < 0))
		return why;
	if (rb->is_second_try)
		return interpreter_give_up(w, iw);
	interpreter_restart(w, iw);
	rb->is_second_try = true;
	if (why == STEP_END)
		iw->next_native = ruby_find_call() + 1;
	rb->skips_frames = why == STEP_STOP;
	rb->next_frame = rb->context.frame;
	rb->c_method = 0;
	return STEP_ON;
}
