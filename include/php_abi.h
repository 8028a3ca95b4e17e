/* The types of PHP's walker (php_walk.h), and what it exchanges with user/runtime/php.c. */
#pragma once

#include "interpreter_names_abi.h"
#include "thread_local_abi.h"
#include "unwind_rule.h"

#define PHP_MAX_DELEGATORS 64

/* What follows, up to the layout, is the same in every version. */
#define PHP_STRING_LENGTH 16
#define PHP_STRING_DATA 24
#define PHP_CLASS_NAME 8
#define PHP_OP_LINE 24
#define PHP_OP_BYTES 32
#define PHP_CALL_TOP (1 << 17) /* native code made the call */
#define PHP_CALL_GENERATOR (1 << 24)

enum php_function_type {
	PHP_INTERNAL_FUNCTION = 1,
	PHP_USER_FUNCTION = 2, /* or the top level of a file */
	PHP_EVAL_CODE = 4,
};

/* The start of a zend_execute_data. */
struct php_frame {
	__u64 op;
	__u64 unused;
	__u64 result; /* where the value is returned to; in a generator's frame, the generator */
	__u64 function;
	__u64 object;
	__u32 call_flags;
	__u32 nr_arguments;
	__u64 caller;
};

/* The start of a zend_function. */
struct php_function {
	__u8 type;
	__u8 unused[7];
	__u64 name;
	__u64 scope; /* its class */
};

/* Offsets in PHP's structures. */
struct php_layout {
	__u32 api; /* ZEND_MODULE_API_NO, which changes with each minor version */
	__u16 globals_frame;
	__u16 function_file, function_ops, function_nr_ops;
	__u16 generator_frame, generator_delegate, generator_placeholder;
	__u16 generator_source; /* the type of what it yields from, unless that is a generator */
	__u16 padding[2];
};

struct php_file {
	struct php_layout layout;
	struct unwind_rule
		jit_rule;    /* UNWIND_NONE unless the JIT's code runs in the loop's frame */
	__u64 globals_vaddr; /* of executor_globals, or if it is thread-safe of their offset */
	__u64 loop_vaddr;
	__u32 switch_off, switch_size; /* where zend_fiber_switch_context lies in the file */

	/* Only for a thread-safe build: see php_globals.h. */
	__u64 globals_id_vaddr;
	struct thread_local_block thread_locals;
};
_Static_assert(sizeof(struct php_file) == 96, "no padding");

/* What the frames since the last mark are owed. */
enum php_call {
	PHP_CALL_GOES_ON,
	PHP_CALL_ENDS,
	PHP_CALL_HAS_NO_LOOP, /* it ends, and has not yet entered the loop or has left it */
};

/* Where the walk of one thread stands. Addresses are the target's. */
struct php_state {
	__u64 globals; /* of the thread, in a thread-safe build */
	__u64 next;    /* the frame to read */
	struct php_frame frame;
	struct php_function function;
	__u64 result;	      /* of the frame that ends the call */
	__u32 call;	      /* enum php_call */
	__u32 nr_spare_loops; /* that have no frames */
	__u32 nr_delegators;
	__u8 is_second_try;
	__u8 drops_first_call;
	__u8 lacks_loop;
	__u8 padding;
	__u64 delegators[PHP_MAX_DELEGATORS]; /* frames in a `yield from`, outermost first */
};

/* A function. A part that it lacks is empty. */
struct php_code {
	struct interpreter_names names;
};
