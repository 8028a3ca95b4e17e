/*
 * Reading V8's objects and strings, also while the collector moves them.
 *
 * The sampled thread is the one that runs its heap's collections, so none can begin or end during a
 * walk. Within one, helper threads copy an object before they replace its first word with the new
 * address, and the old copy stays until all pointers have been updated. So whatever a frame leads
 * to is whole in one of the two places. Between samples any address may be reused, so nothing is
 * remembered by its address alone. The reads of what lies nearby would not keep that order, so they
 * are not used on the heap.
 */
#pragma once

#include "interpreter_frames.h"

/* Results of v8_open() that are no types. */
#define V8_NO_OBJECT 0x10000
#define V8_PINNED 0x10001 /* the collector leaves it in place, and has hidden its map meanwhile */

#define V8_PAGE_BYTES 4096
#define V8_MAX_STRING_STEPS 96 /* for one text */

/* Declares the walk `iw`, V8's state `v8`, and this version's `types` and offsets `at`. */
#define V8_BEGIN(on_failure)                                      \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	const struct v8_layout *at __attribute__((unused));       \
	const struct v8_types *types __attribute__((unused));     \
	struct v8_state *v8 __attribute__((unused));              \
	if (!iw)                                                  \
		return on_failure;                                \
	v8 = &iw->v8;                                             \
	types = &iw->file.v8.types;                               \
	at = &iw->file.v8.layout

UNWIND_INLINE __u64 v8_field(__u64 object, __u64 word)
{
	return walk_read_lone_word((object & ~V8_TAG_MASK) + 8 * word);
}

/* A field of the object that was opened last. */
UNWIND_INLINE __u64 v8_head(const struct v8_state *v8, __u64 word)
{
	walk_pin(word);
	return word < V8_HEAD_WORDS ? v8->head[word] : 0;
}

/* A small object may be the last in its mapping. */
UNWIND_INLINE void v8_read_head(struct v8_state *v8, __u64 address)
{
	__u64 size = V8_PAGE_BYTES - address % V8_PAGE_BYTES;

	v8->object = address + V8_OBJECT_TAG;
	if (!walk_read(address, v8->head, sizeof(v8->head)))
		return;
	walk_pin(size);
	if (size < sizeof(v8->head))
		walk_read(address, v8->head, size);
}

UNWIND_INLINE int v8_read_object(struct v8_state *v8, __u64 object)
{
	__u64 map, slot;

	v8_read_head(v8, object & ~V8_TAG_MASK);
	if (v8->head[0] == (object & ~V8_TAG_MASK))
		return V8_PINNED;
	if (v8->head[0] && !(v8->head[0] & V8_TAG_MASK))
		v8_read_head(v8, v8->head[0]);
	map = v8->head[0];
	if ((map & V8_TAG_MASK) != V8_OBJECT_TAG)
		return V8_NO_OBJECT;
	slot = map / 8 % V8_NR_KNOWN_MAPS;
	if (v8->maps[slot] != map) {
		v8->maps[slot] = 0;
		if (walk_read(map - V8_OBJECT_TAG + V8_MAP_TYPE, &v8->map_types[slot],
			      sizeof(__u16)))
			return V8_NO_OBJECT;
		v8->maps[slot] = map;
	}
	return v8->map_types[slot];
}

UNWIND_INLINE int v8_open_inline(struct v8_state *v8, __u64 object)
{
	if (!(object & V8_OBJECT_TAG))
		return V8_NO_OBJECT;
	if (object != v8->object)
		v8->type = v8_read_object(v8, object);
	return v8->type;
}

/* Returns the object's type, and leaves its first words and its address in the state. */
WALK_FUNCTION int v8_open(__u64 object)
{
	V8_BEGIN(V8_NO_OBJECT);

	return v8_open_inline(v8, object);
}

/* The length of a string, or 0 if it is something else. */
UNWIND_INLINE __u32 v8_string_length(const struct v8_state *v8, __u64 string)
{
	return v8_open(string) < V8_FIRST_NON_STRING ? V8_SMI(v8->head[V8_STRING_LENGTH]) : 0;
}

/* Goes one string nearer to the character that is sought. Returns false if it cannot. */
WALK_FUNCTION int v8_seek_step(void)
{
	V8_BEGIN(false);
	struct v8_seek *seek = &v8->seek;
	int type = v8_open_inline(v8, seek->string), shape = type & V8_STRING_SHAPE;
	__u32 length = V8_SMI(v8->head[V8_STRING_LENGTH]);
	__u64 second = v8->head[V8_STRING_SECOND], data;

	if (type >= V8_FIRST_NON_STRING || seek->index >= length)
		return false;
	if (seek->run > length - seek->index)
		seek->run = length - seek->index;
	seek->string = v8->head[V8_STRING_FIRST];
	if (shape == V8_STRING_CONS) {
		length = V8_SMI(v8_field(seek->string, V8_STRING_LENGTH));
		if (seek->index >= length) {
			seek->index -= length;
			seek->string = second;
		}
		return true;
	}
	if (shape == V8_STRING_SLICED)
		seek->index += V8_SMI(second);
	if (shape == V8_STRING_SLICED || shape == V8_STRING_THIN)
		return true;
	if (shape == V8_STRING_FLAT)
		data = v8->object - V8_OBJECT_TAG + 8ULL * V8_STRING_FIRST;
	else if (shape == V8_STRING_EXTERNAL && !(type & V8_STRING_UNCACHED) && second)
		data = second;
	else
		return false;
	seek->is_wide = !(type & V8_STRING_ONE_BYTE);
	seek->data = data + ((__u64)seek->index << seek->is_wide);
	return true;
}

/* Appends the characters that have been found to a text, and seeks those before `end` that follow.
 */
WALK_FUNCTION int v8_copy_piece(__u64 which, __u64 string, __u32 end)
{
	V8_BEGIN(false);
	__u64 used = v8->text_size, count = v8->seek.run, size = count << v8->seek.is_wide;
	__u8 *text = iw->code.v8.texts[which % NR_V8_TEXTS];

	walk_pin(used);
	walk_pin(size);
	if (used >= V8_TEXT_BYTES || size >= V8_TEXT_BYTES || used + size + 1 + 8 > V8_TEXT_BYTES ||
	    walk_read(v8->seek.data, &text[used + 1], size))
		return false;
	text[used] = count | (v8->seek.is_wide ? V8_PIECE_IS_WIDE : 0);
	v8->text_size += 1 + size;
	v8->text_left -= count;
	v8->seek = (struct v8_seek){ .string = string,
				     .index = end - v8->text_left,
				     .run = v8->text_left };
	return true;
}

/* Ends a text with a word of zeros, and sets its hash. */
WALK_FUNCTION int v8_end_text(__u64 which)
{
	V8_BEGIN(false);
	__u64 size = v8->text_size, hash = 0;
	__u8 *text = iw->code.v8.texts[which % NR_V8_TEXTS];

	walk_pin(size);
	if (size > V8_TEXT_BYTES - 8)
		return false;
	__builtin_memset(&text[size], 0, 8);
	for (__u64 done = 0; done < V8_TEXT_BYTES && done < v8->text_size; done += 8)
		hash = hash_add(hash, *(__u64 *)&text[done]);
	v8->hashes[which % NR_V8_TEXTS] = hash;
	return true;
}

/* Copies a string, or for anything else an empty one, to the record. Returns whether it could be
 * read. */
WALK_FUNCTION int v8_read_text(__u64 which, __u64 string)
{
	V8_BEGIN(false);
	__u32 length = v8_string_length(v8, string);
	__u32 count = length < V8_TEXT_CHARACTERS ? length : V8_TEXT_CHARACTERS;
	__u32 end = which == V8_TEXT_PATH ? length : count;

	v8->text_size = 0;
	v8->text_left = count;
	v8->seek = (struct v8_seek){ .string = string, .index = end - count, .run = count };
	for (int i = 0; i < V8_MAX_STRING_STEPS && v8->text_left; i++)
		if (!v8_seek_step() || (v8->seek.data && !v8_copy_piece(which, string, end)))
			return false;
	return !v8->text_left && v8_end_text(which);
}
