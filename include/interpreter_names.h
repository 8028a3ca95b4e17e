/*
 * For interpreters that keep a function's names as plain bytes. A walker reads each part at each
 * sample, since addresses are reused, and the function is known by a hash of the parts.
 */
#pragma once

#include "interpreter_frames.h"
#include "interpreter_names_abi.h"

UNWIND_INLINE struct interpreter_name *interpreter_name_of(struct interpreter_walk *iw, __u64 part)
{
	walk_pin(part);
	/* The union follows this member. */
	return &((struct interpreter_names *)(&iw->code.interpreter_kind + 1))
			->parts[part < NR_NAME_PARTS ? part : 0];
}

/* Copies one part to the record, and returns its hash; 0 if it cannot be read. */
WALK_FUNCTION __u64 interpreter_read_name(__u32 part, __u64 address, __u64 size)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	struct interpreter_name *name;
	__u64 hash, *words;

	if (!iw)
		return 0;
	name = interpreter_name_of(iw, part);
	words = (__u64 *)name->bytes;
	if (size > INTERPRETER_NAME_BYTES) {
		address += part == NAME_FILE ? size - INTERPRETER_NAME_BYTES : 0;
		size = INTERPRETER_NAME_BYTES;
	}
	walk_pin(size);
	if (size > INTERPRETER_NAME_BYTES)
		return 0;
	/* The last word may be filled only in part. */
	words[size / 8 % (INTERPRETER_NAME_BYTES / 8)] = 0;
	if (size && walk_read(address, words, size))
		return 0;
	hash = name->size = size;
	for (__u64 i = 0; i < INTERPRETER_NAME_BYTES / 8 && i * 8 < size; i++)
		hash = hash_add(hash, words[i]);
	return hash | 1;
}

/*
 * Likewise, but its first `nr_words` have been read already, along with its size. Most names are
 * no longer, and a read costs more than all else that is done with one.
 */
UNWIND_INLINE __u64 interpreter_take_name(struct interpreter_walk *iw, __u32 part, __u64 address,
					  __u64 size, const __u64 *first, __u64 nr_words)
{
	struct interpreter_name *name = interpreter_name_of(iw, part);
	__u64 hash = size;

	if (size > nr_words * 8)
		return interpreter_read_name(part, address, size);
	name->size = size;
	for (__u64 i = 0; i < nr_words && i * 8 < size; i++) {
		__u64 word = size - i * 8 < 8 ? first[i] & ~(~0ULL << size % 8 * 8) : first[i];

		((__u64 *)name->bytes)[i] = word;
		hash = hash_add(hash, word);
	}
	return hash | 1;
}

/* Likewise, for bytes that follow a word with their number in its upper bits, from `shift` on. */
WALK_FUNCTION __u64 interpreter_read_counted_name(__u32 part, __u64 address, __u32 shift)
{
	struct interpreter_walk *iw = walk_current_interpreter();
	__u64 size;

	if (!iw)
		return 0;
	/* A short one may end where its mapping does. */
	if (walk_read(address, iw->counted, sizeof(iw->counted)))
		return walk_read(address, &size, sizeof(size)) || size >> shift >> 32
			       ? 0
			       : interpreter_read_name(part, address + sizeof(size), size >> shift);
	size = iw->counted[0] >> shift;
	return size >> 32 ? 0
			  : interpreter_take_name(iw, part, address + sizeof(size), size,
						  iw->counted + 1, INTERPRETER_SHORT_NAME_WORDS);
}

/*
 * Frames of one stack share their classes and files, and in a recursion their functions. What a
 * frame refers to is not freed while it is on the stack, so within one walk an address can stand
 * for the names that were read through it. A key is such an address, to which a part may be added.
 */
UNWIND_INLINE __u64 interpreter_slot_of(__u64 key)
{
	return key * 0x9e3779b97f4a7c15 >> 32 & (INTERPRETER_KEPT_NAMES - 1);
}

/* The hash that was kept, or 0. Its names are not put in the record. */
UNWIND_INLINE __u64 interpreter_recall_names(struct interpreter_walk *iw, __u64 key)
{
	__u64 slot = interpreter_slot_of(key);

	if (iw->names_are == NAMES_BEING_READ || !(iw->kept_slots >> slot & 1) ||
	    iw->kept[slot].key != key)
		return 0;
	iw->names_are = NAMES_RECALLED;
	return iw->kept[slot].hash;
}

/* Returns the hash. */
UNWIND_INLINE __u64 interpreter_keep_names(struct interpreter_walk *iw, __u64 key, __u64 hash)
{
	__u64 slot = interpreter_slot_of(key);

	iw->kept_slots |= 1ULL << slot;
	iw->kept[slot] = (struct kept_names){ key, hash };
	return hash;
}

/*
 * Adds a frame of the function whose names have been read or recalled, and whose record has `size`
 * bytes. Returns enum interpreter_step. After STEP_AGAIN, do all that once more: the function is
 * new, and its record is needed.
 */
UNWIND_INLINE int interpreter_add_function(struct walk *w, struct interpreter_walk *iw, __u64 hash,
					   __u64 size, __u32 position)
{
	__u64 code_id = interpreter_function_id(w, iw, hash);
	bool is_new = !walk_function_is_sent(code_id);

	if (is_new && iw->names_are == NAMES_RECALLED) {
		iw->names_are = NAMES_BEING_READ;
		return STEP_AGAIN;
	}
	iw->names_are = NAMES_ALL_READ;
	if (is_new && interpreter_send_function(w, iw, code_id, size))
		return STEP_NOT_SENT;
	interpreter_add_frame(w, iw, code_id, position);
	return STEP_ON;
}

/* The step of a call that ends in interpreter_add_function(), and is made again if need be. */
#define INTERPRETER_ADD(call)                       \
	({                                          \
		int step_ = call;                   \
                                                    \
		step_ == STEP_AGAIN ? call : step_; \
	})

WALK_FUNCTION int interpreter_cut(int stop); /* of interpreter_walk.h */

/* These two are for name_resume() to return. This one ends the stack with the frames so far, */
UNWIND_INLINE int interpreter_end_unreadable(struct walk *w, struct interpreter_walk *iw)
{
	interpreter_cut(STOP_UNREADABLE_FUNCTION);
	if (w->stop == STOP_WHOLE)
		w->stop = STOP_UNREADABLE_FUNCTION;
	return STEP_STOP;
}

/* and this one keeps only the native frames. */
UNWIND_INLINE int interpreter_give_up(struct walk *w, struct interpreter_walk *iw)
{
	interpreter_restart(w, iw);
	return interpreter_end_unreadable(w, iw);
}
