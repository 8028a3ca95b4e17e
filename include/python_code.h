/*
 * From a frame of CPython to the names of its function. A function is known by a hash of its names,
 * read each time, since a freed code object's address is soon another's, and so are its strings'.
 */
#pragma once

#include "interpreter_frames.h"

#define PYTHON_CODE_TYPE_NAME 0x65646f63 /* "code" */
#define PYTHON_REFERENCE_TAGS 7UL	 /* from 3.14, in a frame's pointer to its code */

/* Declares the walk `iw`, Python's state `py`, and `at`, the offsets of this version. */
#define PYTHON_BEGIN(on_failure)                                  \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	const struct python_layout *at __attribute__((unused));   \
	struct python_state *py __attribute__((unused));          \
	if (!iw)                                                  \
		return on_failure;                                \
	py = &iw->python;                                         \
	at = &iw->file.python.layout

/* Hashes `size` bytes, but at most PYTHON_NAME_BYTES, from `offset` in the record. */
WALK_FUNCTION __u64 python_hash_bytes(__u64 offset, __u64 size)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	__u64 hash = size;

	for (__u64 done = 0; iw && done < size && done < PYTHON_NAME_BYTES; done += 8) {
		__u64 word = *(__u64 *)((void *)&iw->code.python + ((offset + done) & 0x3f8));

		/* Drops what lies past the end. The verifier would follow a branch both ways. */
		word <<= (done + 8 - size) * 8 & ((__s64)(size - done - 8) >> 63);
		hash = hash_add(hash, word);
	}
	return hash;
}

/* Copies the start of a name, or the end of a path, to the record. Returns its size, or -1. */
WALK_FUNCTION int python_read_text(__u64 str, int is_file)
{
	PYTHON_BEGIN(-1);
	struct python_code *code = &iw->code.python;
	__u64 room = is_file ? PYTHON_FILE_BYTES : PYTHON_NAME_BYTES;
	__u64 head[3], width, size, data;
	__u8 str_state;

	walk_read_nearby(str + at->object_shift + PYTHON_OBJECT_SIZE, head, sizeof(head));
	str_state = head[(PYTHON_STR_STATE - PYTHON_OBJECT_SIZE) / 8] >> (at->str_state_shift & 63);
	width = PYTHON_STR_WIDTH(str_state);
	size = (__u32)head[0] * width;
	if (!(str_state & PYTHON_STR_COMPACT) || !width)
		return -1;
	data = str + (str_state & PYTHON_STR_ASCII ? at->ascii_data : at->compact_data);
	if (size > room) {
		data += is_file ? size - room : 0;
		size = room;
	}
	walk_pin(size);
	if (size > PYTHON_NAME_BYTES || walk_read(data, is_file ? code->file : code->name, size))
		return -1;
	*(is_file ? &code->file_text : &code->name_text) = (struct python_text){ width, size };
	return (int)size;
}

/* The same, but returns its hash, or 0. */
UNWIND_INLINE __u64 python_hash_text(__u64 str, int is_file)
{
	int size = python_read_text(str, is_file);

	if (size < 0)
		return 0;
	return python_hash_bytes(is_file ? offsetof(struct python_code, file) : 0, size) | 1;
}

/* Copies as much of the table of lines as fits in `room`, and returns that size. */
WALK_FUNCTION __u64 python_read_lines(__u64 code_object, __u64 room)
{
	PYTHON_BEGIN(0);
	__u64 table = walk_read_word(code_object + at->code_lines) + at->object_shift;
	__u64 size = walk_read_word(table + PYTHON_OBJECT_SIZE);

	if (size > room)
		size = room;
	walk_pin(size);
	if (size > PYTHON_LINES_BYTES ||
	    walk_read(table + PYTHON_BYTES_DATA, iw->code.python.lines, size))
		return 0;
	return size;
}

UNWIND_INLINE bool python_is_code(struct python_state *py, const struct python_layout *at,
				  __u64 object)
{
	__u64 type = walk_read_word(object + at->object_shift + PYTHON_OBJECT_TYPE), name = 0;

	if (type && type == py->code_type)
		return true;
	if (walk_read(walk_read_word(type + at->object_shift + PYTHON_TYPE_NAME), &name,
		      sizeof("code")) ||
	    name != PYTHON_CODE_TYPE_NAME)
		return false;
	py->code_type = type;
	return true;
}

/* Leaves the names in the record, and returns their hash, or 0. */
UNWIND_INLINE __u64 python_hash_code(struct interpreter_walk *iw, __u64 code_object, __u64 name,
				     __u64 file)
{
	const struct python_layout *at = &iw->file.python.layout;
	struct python_code *code = &iw->code.python;
	struct python_state *py = &iw->python;
	__u64 hash = python_hash_text(name, false);

	if (file != py->file) {
		py->file = file;
		py->file_hash = python_hash_text(file, true);
	}
	if (!hash || !py->file_hash)
		return 0;
	code->first_line = (__s32)walk_read_word(code_object + at->code_first_line);
	code->minor = at->minor;
	hash = hash_add(hash_add(hash, py->file_hash),
			(__u64)at->minor << 32 | (__u32)code->first_line);
	if (walk_wants_lines()) {
		__u64 size = python_read_lines(code_object, PYTHON_NAME_BYTES);

		hash = hash_add(hash, python_hash_bytes(offsetof(struct python_code, lines), size));
	}
	return hash | 1;
}

/* How far the frame at py->frame has come in its code. */
WALK_FUNCTION __u32 python_find_position(__u64 code)
{
	PYTHON_BEGIN(0);
	__u64 start = at->code_instructions ? code + at->code_instructions : 0;

	if (at->code_copies) {
		__u64 nth = (__u32)walk_read_word(py->frame + at->frame_copy);

		start = walk_read_word(walk_read_word(code + at->code_copies) +
				       PYTHON_BYTECODE_COPIES + nth * sizeof(start));
	}
	return walk_read_word(py->frame + at->frame_position) - start;
}

/* Adds the frame at py->frame to the stack. Returns enum interpreter_step. */
UNWIND_INLINE int python_add_frame(struct walk *w, struct interpreter_walk *iw)
{
	const struct python_layout *at = &iw->file.python.layout;
	struct python_state *py = &iw->python;
	__u64 code = walk_read_word(py->frame + at->frame_code) & ~PYTHON_REFERENCE_TAGS;
	__u64 name, file, hash, code_id, position = 0, size = offsetof(struct python_code, lines);

	if (!python_is_code(py, at, code))
		return STEP_STOP;
	name = walk_read_word(code + at->code_name);
	file = walk_read_word(code + at->code_file);
	/* The interpreter's own stub around __init__ is named as its file, and has no lines. */
	if (name && name == file && !(__u32)walk_read_word(code + at->code_first_line))
		return STEP_ON;
	hash = python_hash_code(iw, code, name, file);
	if (!hash)
		return STEP_STOP;
	if (walk_wants_lines())
		position = python_find_position(code);
	code_id = interpreter_function_id(w, iw, hash);
	if (!walk_function_is_sent(code_id)) {
		if (walk_wants_lines())
			size += python_read_lines(code, PYTHON_LINES_BYTES);
		if (interpreter_send_function(w, iw, code_id, size))
			return STEP_NOT_SENT;
	}
	interpreter_add_frame(w, iw, code_id, position);
	return STEP_ON;
}
