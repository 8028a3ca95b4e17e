/* From a frame of CRuby to the names of its method, and to its line. */
#pragma once

#include "interpreter_names.h"

#define RUBY_MAX_NESTED_SCOPES 32
#define RUBY_IDS_PER_PAGE 512
#define RUBY_LEAST_SHIFTED_ID 1024 /* those of operators have no bits for a scope */
#define RUBY_ID_SCOPE_BITS 4

/* In 3.1, a class points to more fields, these to a hash table of variables, and that to its
 * entries. */
#define RUBY_3_1_CLASS_FIELDS 3
#define RUBY_3_1_VARIABLES 8
#define RUBY_3_1_TABLE_ENTRIES 40 /* after their number */
#define RUBY_3_1_VARIABLES_SEARCHED 4
#define RUBY_3_1_NAME_KEY "__classpath__"
#define RUBY_3_1_NAME_KEY_START 0x707373616c635f5f
#define RUBY_3_1_STRING_LENGTH(flags) ((flags) >> 14 & 31)

/* Declares the walk `iw`, Ruby's state `rb`, and `at`, the offsets of this version. */
#define RUBY_BEGIN(on_failure)                                    \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	const struct ruby_layout *at __attribute__((unused));     \
	struct ruby_state *rb __attribute__((unused));            \
	if (!iw)                                                  \
		return on_failure;                                \
	rb = &iw->ruby;                                           \
	at = &iw->file.ruby.layout

/* Reads rb->object, and returns its flags. 0 for a number, nil or their like. */
UNWIND_INLINE __u64 ruby_open(struct ruby_state *rb, __u64 object)
{
	rb->object[RUBY_FLAGS] = 0;
	if (object > 0xff && !(object % 8))
		walk_read(object, rb->object, sizeof(rb->object));
	return rb->object[RUBY_FLAGS];
}

/* 0 if there is none. */
WALK_FUNCTION __u64 ruby_array_item(__u64 array, __u64 index)
{
	RUBY_BEGIN(0);
	__u64 flags = ruby_open(rb, array);
	__u64 length = rb->object[RUBY_LENGTH], items = rb->object[RUBY_ARRAY_ITEMS];

	if (flags & RUBY_ARRAY_IS_EMBEDDED) {
		length = flags >> RUBY_ARRAY_LENGTH_SHIFT & at->embedded_array_mask;
		items = array + RUBY_LENGTH * sizeof(__u64);
	}
	if (RUBY_TYPE(flags) != RUBY_ARRAY || index >= length)
		return 0;
	return walk_read_lone_word(items + index * sizeof(__u64));
}

/* The string that an ID stands for, or 0. The table has pages, with two items for each ID. */
UNWIND_INLINE __u64 ruby_name_of_id(const struct interpreter_walk *iw, __u64 id)
{
	__u64 serial = id < RUBY_LEAST_SHIFTED_ID ? id : id >> RUBY_ID_SCOPE_BITS, page;

	if (!iw->file.ruby.names_vaddr)
		return 0;
	page = ruby_array_item(walk_read_word(iw->mapped.load_bias + iw->file.ruby.names_vaddr),
			       serial / RUBY_IDS_PER_PAGE);
	return ruby_array_item(page, serial % RUBY_IDS_PER_PAGE * 2);
}

/* As interpreter_read_name(), from a string. */
WALK_FUNCTION __u64 ruby_read_name(__u32 part, __u64 string)
{
	RUBY_BEGIN(0);
	__u64 flags = ruby_open(rb, string);
	__u64 size = rb->object[RUBY_LENGTH], bytes = rb->object[RUBY_STRING_BYTES];

	if (RUBY_TYPE(flags) != RUBY_STRING)
		return 0;
	if (flags & RUBY_STRING_IS_APART)
		return interpreter_read_name(part, bytes, size);
	/* Its start lies in the object: in 3.1 in place of the length, and later after it. */
	bytes = string + at->embedded_string;
	if (at->version == 301)
		return interpreter_take_name(iw, part, bytes, RUBY_3_1_STRING_LENGTH(flags),
					     rb->object + RUBY_LENGTH,
					     RUBY_OBJECT_WORDS - RUBY_LENGTH);
	if (at->embedded_string != RUBY_STRING_BYTES * sizeof(__u64))
		return interpreter_read_name(part, bytes, size);
	return interpreter_take_name(iw, part, bytes, size, rb->object + RUBY_STRING_BYTES,
				     RUBY_OBJECT_WORDS - RUBY_STRING_BYTES);
}

/* Whether the ID is that of the variable in which 3.1 keeps a class's name. */
UNWIND_INLINE bool ruby_is_class_name_id(struct interpreter_walk *iw, __u64 id)
{
	struct ruby_state *rb = &iw->ruby;

	if (!rb->class_name_id &&
	    RUBY_3_1_STRING_LENGTH(ruby_open(rb, ruby_name_of_id(iw, id))) ==
		    sizeof(RUBY_3_1_NAME_KEY) - 1 &&
	    rb->object[RUBY_LENGTH] == RUBY_3_1_NAME_KEY_START)
		rb->class_name_id = id;
	return id == rb->class_name_id;
}

/*
 * The name of the class in rb->object, or the object to which a singleton class belongs; or 0. In
 * 3.1 both are variables, and the second is always the first of them. 3.2 finds its variables by
 * shapes, which are not read.
 */
WALK_FUNCTION __u64 ruby_class_field(__u64 class, int is_singleton)
{
	RUBY_BEGIN(0);
	struct {
		__u64 id, value;
	} variable;
	__u64 table[2];

	if (at->class_name)
		return walk_read_lone_word(class +
					   (is_singleton ? at->class_attached : at->class_name));
	if (at->version != 301)
		return 0;
	walk_read(walk_read_lone_word(rb->object[RUBY_3_1_CLASS_FIELDS] + RUBY_3_1_VARIABLES) +
			  RUBY_3_1_TABLE_ENTRIES,
		  table, sizeof(table));
	for (__u64 i = 0; i < RUBY_3_1_VARIABLES_SEARCHED && i < table[0]; i++) {
		/* Each entry begins with a hash. */
		walk_read(table[1] + (3 * i + 1) * sizeof(__u64), &variable, sizeof(variable));
		if (is_singleton || ruby_is_class_name_id(iw, variable.id))
			return variable.value;
	}
	return 0;
}

/* Leaves the name of a method's class or module in the record, empty if it has none. Returns a
 * hash. */
WALK_FUNCTION __u64 ruby_read_owner(__u64 owner)
{
	RUBY_BEGIN(0);
	__u64 key = owner + NAME_SCOPE, hash = interpreter_recall_names(iw, key), flags;
	bool is_singleton;

	if (hash)
		return hash;
	flags = ruby_open(rb, owner);
	is_singleton = RUBY_TYPE(flags) == RUBY_CLASS && flags & at->singleton_flag;
	if (is_singleton) {
		owner = ruby_class_field(owner, true);
		flags = ruby_open(rb, owner);
	}
	if (RUBY_TYPE(flags) == RUBY_MODULE ||
	    (RUBY_TYPE(flags) == RUBY_CLASS && !(flags & at->singleton_flag)))
		hash = ruby_read_name(NAME_SCOPE, ruby_class_field(owner, false));
	iw->code.ruby.is_singleton = hash && is_singleton;
	if (!hash)
		iw->code.ruby.names.parts[NAME_SCOPE].size = 0;
	return interpreter_keep_names(iw, key, hash_add(hash, iw->code.ruby.is_singleton) | 1);
}

/* Opens the method entry that a scope holds. Returns whether it has one. */
UNWIND_INLINE bool ruby_open_method(struct ruby_state *rb, __u64 method)
{
	if (RUBY_INTERNAL_TYPE(ruby_open(rb, method)) == RUBY_SPECIAL_VARIABLES)
		ruby_open(rb, rb->object[RUBY_DISPLACED_ENTRY]);
	return RUBY_INTERNAL_TYPE(rb->object[RUBY_FLAGS]) == RUBY_METHOD_ENTRY;
}

/* A frame points to the last word of its scope. */
UNWIND_INLINE int ruby_read_scope(struct ruby_state *rb, __u64 scope)
{
	return walk_read_nearby(scope + sizeof(scope) - sizeof(rb->scope), &rb->scope,
				sizeof(rb->scope));
}

/* Of the method in whose text the code of rb->scope stands, or 0. It overwrites that. */
WALK_FUNCTION __u64 ruby_find_owner(void)
{
	RUBY_BEGIN(0);

	for (int i = 0; !(rb->scope.flags & RUBY_FRAME_IS_LOCAL); i++)
		if (i == RUBY_MAX_NESTED_SCOPES || ruby_read_scope(rb, rb->scope.outer & ~3ULL))
			return 0;
	if (RUBY_FRAME_KIND(rb->scope.flags) != RUBY_FRAME_METHOD ||
	    !ruby_open_method(rb, rb->scope.method))
		return 0;
	return rb->object[RUBY_METHOD_OWNER];
}

/*
 * How many entries of a table of lines begin at or before `position`. Ruby answers that from a
 * bitmap with counts: 54 counts of 7 bits, and then blocks of 512 bits, each with the count before
 * it, and counts of 9 bits for its words.
 */
UNWIND_INLINE __u64 ruby_rank(__u64 bitmap, __u64 position)
{
	const __u64 nr_direct = 54, block_bytes = 80;
	__u64 block, word, rank;

	if (position < nr_direct)
		return walk_read_word(bitmap + position / 9 * 8) >> position % 9 * 7 & 0x7f;
	position -= nr_direct;
	block = bitmap + nr_direct / 9 * 8 + position / 512 * block_bytes;
	word = position % 512 / 64;
	rank = (__u32)walk_read_word(block);
	if (word)
		rank += walk_read_word(block + 8) >> (word - 1) * 9 & 0x1ff;
	return rank +
	       __builtin_popcountll(walk_read_word(block + 16 + word * 8) << (63 - position % 64));
}

/* 0 if it is not known, as in a frame whose pc has not been set, or has not left the start. */
WALK_FUNCTION __u32 ruby_find_line(__u64 body)
{
	RUBY_BEGIN(0);
	const __u64 entry_bytes = 12;
	__u64 position = (rb->frame.pc - walk_read_word(body + 8)) / sizeof(__u64);
	__u64 lines = body + at->body_lines, count = (__u32)walk_read_word(lines + 16), rank = 1;

	if (!position || position > walk_read_word(body) >> 32)
		return 0;
	/* The pc is already past the instruction that runs. */
	if (count > 1)
		rank = ruby_rank(walk_read_word(lines + 24), position - 1);
	if (rank - 1 >= count)
		return 0;
	return walk_read_word(walk_read_word(lines) + (rank - 1) * entry_bytes);
}

/* YJIT stores a frame's pc only before a call, so while its own code runs the pc is an old one. */
UNWIND_INLINE bool ruby_pc_is_stale(const struct walk *w, const struct interpreter_walk *iw)
{
	return !iw->nr_unmarked && !iw->nr_marks && w->leaf.code_id == iw->mapped.code_id &&
	       w->leaf.offset <= RUBY_JIT_FILLING_OFFSET;
}

/* Where the path as given is not the real one, there is an array of both. */
UNWIND_INLINE __u64 ruby_read_path(struct interpreter_walk *iw, __u64 path)
{
	__u64 hash = interpreter_recall_names(iw, path + NAME_FILE);

	if (hash)
		return hash;
	hash = ruby_read_name(NAME_FILE, path)
		       ?: ruby_read_name(NAME_FILE, ruby_array_item(path, 0));
	return interpreter_keep_names(iw, path + NAME_FILE, hash);
}

/* Reads the label and the path of rb->frame, which is of this kind. Returns their hash, or 0. */
WALK_FUNCTION __u64 ruby_read_location(__u64 kind)
{
	RUBY_BEGIN(0);
	struct {
		__u64 path, base_label, label;
	} location;
	__u64 hash, path_hash;

	if (RUBY_INTERNAL_TYPE(ruby_open(rb, rb->frame.instructions)) != RUBY_INSTRUCTIONS)
		return 0;
	walk_read(rb->object[RUBY_BODY] + at->body_location, &location, sizeof(location));
	path_hash = ruby_read_path(iw, location.path);
	hash = ruby_read_name(NAME_FUNCTION, location.label);
	/* A top level's label may lie in a page of Ruby's file that a forked child has not mapped.
	 */
	if (!hash && RUBY_TYPE(rb->object[RUBY_FLAGS]) == RUBY_STRING &&
	    (kind == RUBY_FRAME_TOP || kind == RUBY_FRAME_EVAL)) {
		iw->code.ruby.names.parts[NAME_FUNCTION].size = 0;
		hash = iw->code.ruby.unread_label_size = rb->object[RUBY_LENGTH];
	}
	return hash && path_hash ? hash_add(hash_add(0, hash), path_hash) | 1 : 0;
}

/* These two add a frame to the stack, and return enum interpreter_step. */

UNWIND_INLINE int ruby_add_c_method(struct walk *w, struct interpreter_walk *iw, __u64 method)
{
	struct ruby_state *rb = &iw->ruby;
	__u64 owner, hash;

	if (!ruby_open_method(rb, method))
		return STEP_ON;
	owner = rb->object[RUBY_METHOD_OWNER];
	hash = ruby_read_name(NAME_FUNCTION, ruby_name_of_id(iw, rb->object[RUBY_METHOD_NAME]));
	if (!hash) /* without a frame, the block that it calls would get the wrong caller */
		iw->code.ruby.names.parts[NAME_FUNCTION].size = 0;
	iw->code.ruby.names.parts[NAME_FILE].size = 0;
	return interpreter_add_function(w, iw, hash_add(hash, ruby_read_owner(owner)),
					sizeof(struct ruby_code), 0);
}

UNWIND_INLINE int ruby_add_frame(struct walk *w, struct interpreter_walk *iw, __u64 owner,
				 __u64 kind)
{
	struct ruby_state *rb = &iw->ruby;
	__u64 key = rb->frame.instructions + NAME_FUNCTION;
	__u64 hash = interpreter_recall_names(iw, key)
			     ?: interpreter_keep_names(iw, key, ruby_read_location(kind));
	__u32 line = 0;

	if (!hash)
		return STEP_STOP;
	if (walk_wants_lines() && !ruby_pc_is_stale(w, iw))
		line = ruby_find_line(
			walk_read_word(rb->frame.instructions + RUBY_BODY * sizeof(key)));
	return interpreter_add_function(w, iw, hash_add(hash, ruby_read_owner(owner)),
					sizeof(struct ruby_code), line);
}
