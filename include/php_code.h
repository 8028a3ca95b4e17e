/*
 * From a frame of PHP to the names of its function. A function is known by a hash of its names,
 * read each time, since each request frees those that opcache does not keep.
 */
#pragma once

#include "interpreter_names.h"

/* The registers that the loop and its handlers keep the frame and the instruction in. */
#define PHP_FRAME_REGISTER (UNWIND_ARM64 ? 27 : 14)
#define PHP_OP_REGISTER (UNWIND_ARM64 ? UNWIND_R14 : 15) /* x28 on arm64 */

/* Declares the walks `w` and `iw`, PHP's state `php`, and `at`, the offsets of this version. */
#define PHP_BEGIN(on_failure)                                     \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	struct walk *w = walk_current();                          \
	const struct php_layout *at __attribute__((unused));      \
	struct php_state *php __attribute__((unused));            \
	if (!iw || !w)                                            \
		return on_failure;                                \
	php = &iw->php;                                           \
	at = &iw->file.php.layout

/* The JIT's code is recorded as the last byte of the loop, which is never a call. */
UNWIND_INLINE __u64 php_jit_offset(const struct interpreter *file)
{
	return (__u64)file->loop[0].file_off + file->loop[0].size - 1;
}

/* As interpreter_read_name(), from a zend_string, which may be NULL. */
UNWIND_INLINE __u64 php_read_name(enum interpreter_name_part part, __u64 string)
{
	_Static_assert(PHP_STRING_DATA == PHP_STRING_LENGTH + sizeof(string), "the text follows");
	return string ? interpreter_read_counted_name(part, string + PHP_STRING_LENGTH, 0)
		      : interpreter_read_name(part, 0, 0);
}

/* Likewise for a class, which may be NULL too. */
UNWIND_INLINE __u64 php_read_class(struct interpreter_walk *iw, __u64 class)
{
	__u64 hash = interpreter_recall_names(iw, class + NAME_SCOPE), name = 0;

	if (hash || (class && !(name = walk_read_word(class + PHP_CLASS_NAME))))
		return hash;
	return interpreter_keep_names(iw, class + NAME_SCOPE, php_read_name(NAME_SCOPE, name));
}

UNWIND_INLINE __u64 php_read_path(struct interpreter_walk *iw, __u64 path)
{
	return interpreter_recall_names(iw, path + NAME_FILE)
		       ?: interpreter_keep_names(iw, path + NAME_FILE,
						 php_read_name(NAME_FILE, path));
}

/* Of php->frame, whose address is given. 0 if it is not known. */
WALK_FUNCTION __u32 php_find_line(__u64 frame)
{
	PHP_BEGIN(0);
	__u64 first = walk_read_word(php->frame.function + at->function_ops), op = php->frame.op;
	__u64 size = (__u64)(__u32)walk_read_word(php->frame.function + at->function_nr_ops) *
		     PHP_OP_BYTES;

	/* The frame has its instruction only during a call, and the JIT keeps it nowhere. */
	if (!iw->nr_marks && !iw->nr_unmarked) {
		if (w->leaf.code_id == iw->mapped.code_id &&
		    w->leaf.offset == php_jit_offset(&iw->file))
			return 0;
		if (w->unwind.regs[PHP_FRAME_REGISTER] == frame &&
		    w->unwind.regs[PHP_OP_REGISTER] - first < size)
			op = w->unwind.regs[PHP_OP_REGISTER];
	}
	if (op - first >= size || (op - first) % PHP_OP_BYTES)
		return 0;
	return walk_read_word(op + PHP_OP_LINE);
}

/* Adds php->function, which runs in php->frame, to the stack. Returns enum interpreter_step. */
WALK_FUNCTION int php_add_frame(__u64 frame)
{
	PHP_BEGIN(STEP_STOP);
	bool has_source = php->function.type != PHP_INTERNAL_FUNCTION;
	__u64 path = 0, name, class;

	if (has_source && !(path = walk_read_word(php->frame.function + at->function_file)))
		return STEP_STOP;
	name = php_read_name(NAME_FUNCTION, php->function.name);
	/* A file that a method has included has its scope, and no name. */
	class = php_read_class(iw, php->function.name ? php->function.scope : 0);
	path = php_read_path(iw, path);
	if (!name || !class || !path)
		return STEP_STOP;
	return interpreter_add_function(
		w, iw, hash_add(hash_add(hash_add(0, name), class), path), sizeof(struct php_code),
		has_source && walk_wants_lines() ? php_find_line(frame) : 0);
}
