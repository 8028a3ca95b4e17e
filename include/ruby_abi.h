/* The types of CRuby's walker (ruby_walk.h), and what it exchanges with user/runtime/ruby.c. */
#pragma once

#include "interpreter_names_abi.h"
#include "thread_local_abi.h"

/* The constants here are the same in every version. An object's first word holds its flags. */
#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_INTERNAL_TYPE(flags) ((flags)&0xf01f)
#define RUBY_STRING_IS_APART (1 << 13)
#define RUBY_ARRAY_IS_EMBEDDED (1 << 13)
#define RUBY_ARRAY_LENGTH_SHIFT 15

enum ruby_type {
	RUBY_CLASS = 2,
	RUBY_MODULE = 3,
	RUBY_STRING = 5,
	RUBY_ARRAY = 7,
	RUBY_SPECIAL_VARIABLES =
		0x201a, /* $~ and its like, which displace a frame's method entry */
	RUBY_METHOD_ENTRY = 0x601a,
	RUBY_INSTRUCTIONS = 0x701a,
};

/* Which word of an object holds what. */
enum ruby_word {
	RUBY_FLAGS,
	RUBY_DISPLACED_ENTRY = 1,
	RUBY_LENGTH = 2, /* of a string or array */
	RUBY_BODY = 2,	 /* of instructions */
	RUBY_STRING_BYTES = 3,
	RUBY_METHOD_NAME = 3,
	RUBY_ARRAY_ITEMS = 4,
	RUBY_METHOD_OWNER = 4,
	RUBY_OBJECT_WORDS
};

/* The flags of a frame. */
#define RUBY_FRAME_KIND(flags) ((flags)&0x7fff0001)
#define RUBY_FRAME_METHOD 0x11110001
#define RUBY_FRAME_TOP 0x44440001
#define RUBY_FRAME_C_METHOD 0x55550001
#define RUBY_FRAME_EVAL 0x77770001
#define RUBY_FRAME_DUMMY 0x79990001
#define RUBY_FRAME_IS_LOCAL 0x02 /* it lies in no other scope, as a block does */
#define RUBY_FRAME_FINISHES 0x20 /* a call of vm_exec() */
#define RUBY_FRAME_IS_C 0x80

/* The frames of YJIT's code are given these offsets in Ruby's file, where no code lies. */
#define RUBY_JIT_OFFSET 0
#define RUBY_JIT_FILLING_OFFSET 1 /* the innermost Ruby frame is not ready */

struct ruby_layout {
	__u16 version; /* 100 * major + minor */
	__u16 frame_bytes;
	__u16 body_location, body_lines;
	__u16 class_name, class_attached; /* 0 where they are among the class's variables */
	__u16 embedded_string;
	__u16 embedded_array_mask;
	__u64 singleton_flag;
};

struct ruby_file {
	struct ruby_layout layout;
	struct thread_local_block thread_locals;
	__u64 names_vaddr; /* of the pointer to the table that names IDs; 0 if it was not found */
	__u32 exec_off, exec_size; /* vm_exec(), in the file */
};
_Static_assert(sizeof(struct ruby_file) == 64, "no padding");

/* Where the walk of one fiber stands. Addresses are the target's. */
struct ruby_state {
	/* The starts of Ruby's own structures. */
	struct {
		__u64 stack, stack_words, frame, tag;
	} context;
	struct {
		__u64 pc, sp, instructions, self, scope;
	} frame;
	struct {
		__u64 method, outer, flags;
	} scope;
	__u64 object[RUBY_OBJECT_WORDS]; /* the last that was opened */

	__u64 next_frame;
	__u64 c_method;		/* that the next frame has called, if that is Ruby's */
	__u64 class_name_id;	/* in 3.1, once it has been met */
	__u32 innermost_native; /* of the call of vm_exec() that is being sought */
	__u8 is_second_try;
	__u8 skips_frames;
	__u8 is_unreadable;
};

struct ruby_code {
	struct interpreter_names names; /* a method that is written in C has no file */
	__u64 is_singleton;
	__u64 unread_label_size; /* if the function's name is empty */
};
