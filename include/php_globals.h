/*
 * Finds PHP's current frame, in its executor's globals.
 *
 * A thread-safe build has those once for each thread, in a block to which a thread-local variable
 * points. No symbol leads to that variable. But the block begins with a list of its parts, and PHP
 * exports both where the globals lie in the block and which entry of the list is theirs. So the
 * variable is the one for which the two agree.
 */
#pragma once

#include "interpreter_frames.h"
#include "thread_local.h"

/* Sets iw->php.globals by a thread-local word. Returns whether that points to the block. */
WALK_FUNCTION int php_try_thread(__u64 variable, __u64 offset, __u64 id)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	__u64 block = walk_read_word(variable);

	if (!iw || !block ||
	    walk_read_word(walk_read_word(block) + (id - 1) * sizeof(block)) != block + offset)
		return false;
	iw->php.globals = block + offset;
	return true;
}

/* 0 if the thread has none. */
WALK_FUNCTION __u64 php_find_thread_globals(__u64 code_id, __u64 load_bias)
{
	const struct interpreter *file = walk_find_interpreter(code_id);
	struct interpreter_walk *iw = walk_current_interpreter();
	struct mapped_interpreter mapped = { code_id, load_bias };
	__u64 offset, id;

	if (!file || !iw)
		return 0;
	offset = walk_read_word(load_bias + file->php.globals_vaddr);
	id = (__u32)walk_read_word(load_bias + file->php.globals_id_vaddr);
	return THREAD_LOCAL_SEEK(&file->php.thread_locals, &mapped, php_try_thread, offset, id)
		       ? iw->php.globals
		       : 0;
}

/* 0 if the thread runs no PHP. */
UNWIND_INLINE __u64 php_current_frame(const struct php_file *file,
				      const struct mapped_interpreter *mapped)
{
	__u64 globals = file->globals_id_vaddr
				? php_find_thread_globals(mapped->code_id, mapped->load_bias)
				: mapped->load_bias + file->globals_vaddr;

	return walk_read_word(globals + file->layout.globals_frame);
}
