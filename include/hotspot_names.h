/*
 * From a method or a stub to a frame. A function is known by a hash of its names, since an unloaded
 * method's address is soon another's. Each function here that adds frames returns enum stop.
 */
#pragma once

#include "hotspot_process.h"

#define HOTSPOT_HASHED_WORDS 128 /* all of the names, and the first lines */
#define HOTSPOT_HAS_LINES 1	 /* among a method's flags */

UNWIND_INLINE void hotspot_begin_record(struct interpreter_walk *iw)
{
	struct hotspot_code *code = &iw->code.hotspot;

	code->class_size = code->name_size = code->file_size = code->lines_size = 0;
	code->version = iw->jvm.file.version;
	iw->jvm.parts_size = 0;
}

/* Appends a part to the record. Returns its size, or 0. */
WALK_FUNCTION __u64 hotspot_append(__u64 address, __u64 size)
{
	HOTSPOT_BEGIN(0);
	__u64 start = jvm->parts_size, whole_words;

	walk_pin(size);
	walk_pin(start);
	if (size > HOTSPOT_LINES_BYTES || start > 3 * (HOTSPOT_TEXT_BYTES + 8))
		return 0;
	whole_words = (start + size) & ~7UL;
	walk_pin(whole_words);
	if (whole_words > sizeof(iw->code.hotspot.parts) - 8)
		return 0;
	__builtin_memset(__builtin_assume_aligned(&iw->code.hotspot.parts[whole_words], 8), 0, 8);
	if (walk_read(address, &iw->code.hotspot.parts[start], size)) {
		hotspot_note_unread(address + size - 1); /* what lies before it has been read */
		return 0;
	}
	jvm->parts_size = (start + size + 7) & ~7UL;
	return size;
}

UNWIND_INLINE __u64 hotspot_append_symbol(const struct hotspot_layout *at, __u64 symbol)
{
	__u64 size = hotspot_read(symbol + at->symbol_size, sizeof(__u16));

	return hotspot_append(symbol + at->symbol_text,
			      size < HOTSPOT_TEXT_BYTES ? size : HOTSPOT_TEXT_BYTES);
}

/* Of the constant whose 16-bit index is at `index_address`. */
UNWIND_INLINE __u64 hotspot_append_constant(const struct hotspot_layout *at, __u64 pool,
					    __u64 index_address)
{
	__u64 index = hotspot_read(index_address, sizeof(__u16));

	if (!index)
		return 0;
	return hotspot_append_symbol(at,
				     hotspot_word(pool + at->pool_bytes + index * sizeof(pool)));
}

/* The code ID of the function in the record. */
WALK_FUNCTION __u64 hotspot_hash_record(void)
{
	HOTSPOT_BEGIN(0);
	const struct hotspot_code *code = &iw->code.hotspot;
	__u64 hash = walk_function_seed(w) + INTERPRETER_HOTSPOT;

	hash = hash_add(hash, (__u64)code->class_size << 48 | (__u64)code->name_size << 32 |
				      (__u64)code->lines_size << 16 | code->version);
	for (__u64 i = 0; i < HOTSPOT_HASHED_WORDS && i * 8 < jvm->parts_size; i++)
		hash = hash_add(hash, ((const __u64 *)code->parts)[i]);
	return hash >> 2 | CODE_IS_FUNCTION;
}

/* Sets jvm->function_id from the record, and sends that if it is new. Non-zero if it cannot. */
UNWIND_INLINE int hotspot_finish_record(struct walk *w, struct interpreter_walk *iw)
{
	struct hotspot_walk *jvm = &iw->jvm;
	__u64 size = jvm->parts_size;

	jvm->function_id = hotspot_hash_record();
	if (walk_function_is_sent(jvm->function_id))
		return 0;
	size += offsetof(struct code_record, hotspot.parts);
	walk_pin(size);
	if (size > sizeof(iw->code))
		return -1;
	iw->code.kind = RECORD_CODE;
	iw->code.code_id = jvm->function_id;
	iw->code.interpreter_kind = INTERPRETER_HOTSPOT;
	return walk_send_function(w, &iw->code, size);
}

/* The table of lines follows the bytecodes. Its size is not kept, so other tables may come along.
 */
UNWIND_INLINE __u64 hotspot_append_lines(const struct hotspot_layout *at, __u64 body)
{
	__u64 start = at->const_bytes + hotspot_read(body + at->const_code_size, sizeof(__u16));
	__u64 size = hotspot_int(body + at->const_words) * sizeof(body) - start;

	if (!(hotspot_read(body + at->const_flags, 1) & HOTSPOT_HAS_LINES))
		return 0;
	return hotspot_append(body + start,
			      size < HOTSPOT_LINES_BYTES ? size : HOTSPOT_LINES_BYTES);
}

/* Sets jvm->function_id. What is no method fails here, as six pointers in a row must be right. */
WALK_FUNCTION int hotspot_read_method(__u64 method)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	struct hotspot_code *code = &iw->code.hotspot;
	__u64 body = hotspot_word(method + at->method_const);
	__u64 pool = hotspot_word(body + at->const_pool);
	__u64 class = hotspot_word(pool + at->pool_class);

	if (!class)
		return STOP_BAD_FRAME;
	hotspot_begin_record(iw);
	code->class_size = hotspot_append_symbol(at, hotspot_word(class + at->class_name));
	code->name_size = hotspot_append_constant(at, pool, body + at->const_name);
	if (!code->class_size || !code->name_size)
		return STOP_BAD_FRAME;
	if (walk_wants_lines()) {
		code->file_size = hotspot_append_constant(
			at, pool, at->pool_file ? pool + at->pool_file : class + at->class_file);
		code->lines_size = hotspot_append_lines(at, body);
	}
	return hotspot_finish_record(w, iw) ? STOP_NAMES_NOT_SENT : STOP_NOT_YET;
}

/* Adds a frame of jvm->function_id. */
WALK_FUNCTION int hotspot_add_frame(__u32 bytecode)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);

	if (w->depth >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;
	walk_add_frame(w, (struct frame){ jvm->function_id, walk_wants_lines() ? bytecode : 0 });
	return STOP_NOT_YET;
}

WALK_FUNCTION __u64 hotspot_string_size(__u64 address)
{
	__u64 size = 0;

	while (size < 64 && hotspot_read(address + size, 1))
		size++;
	return size;
}

/* Adds a frame that has the name of the current blob. */
WALK_FUNCTION int hotspot_add_stub(void)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 name = hotspot_word(jvm->blob + at->blob_name);

	hotspot_begin_record(iw);
	iw->code.hotspot.name_size = hotspot_append(name, hotspot_string_size(name));
	if (!iw->code.hotspot.name_size)
		return STOP_BAD_FRAME;
	return hotspot_finish_record(w, iw) ? STOP_NAMES_NOT_SENT : hotspot_add_frame(0);
}
