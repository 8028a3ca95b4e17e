/* The types of Perl's walker (perl_walk.h), and what it exchanges with user/runtime/perl.c. */
#pragma once

#include "interpreter_names_abi.h"
#include "thread_local_abi.h"

/* The constants here are the same in every version; tests/perl/layout.c checks them. */
#define PERL_CONTEXT_KIND(type) ((type)&0xf)
#define PERL_CONTEXT_SUB 9
#define PERL_CONTEXT_FORMAT 10
#define PERL_CONTEXT_EVAL 11
#define PERL_SUB_IS_PATTERN 0xc0 /* code in a regular expression */
#define PERL_EVAL_IS_STRING 0x20
#define PERL_EVAL_IS_BLOCK 0x40
#define PERL_SORT_STACK 3

#define PERL_GLOB 9
#define PERL_HASH 12
#define PERL_CODE 13
#define PERL_HASH_HAS_NAME 0x2000000
#define PERL_SUB_HAS_NO_GLOB 0x8000
#define PERL_SUB_IS_LEXICAL 0x10000

/* Offsets in the bodies of a glob and a package's hash, and in a shared key. */
#define PERL_GLOB_NAME 32
#define PERL_GLOB_PACKAGE 40
#define PERL_PACKAGE_NAME 32
#define PERL_PACKAGE_NR_NAMES 60
#define PERL_KEY_SIZE 4
#define PERL_KEY_BYTES 8

#define PERL_NR_CALLERS 3

/* The starts of Perl's own structures. */

struct perl_head { /* of any value */
	__u64 body;
	__u32 nr_references, flags;
};

struct perl_stack {
	__u64 values, contexts, outer, inner;
	__s32 top, room, top_call, kind;
};

struct perl_context {
	__u8 type, other_bytes[15];
	__u64 statement; /* of the caller */
	__u64 other_words[3];
	__u64 return_op; /* 0 if the loop that runs it is to end */
	__u64 more_words[2];
	__u64 sub;
	__s32 depth_before, padding;
};

struct perl_sub {
	__u64 other_words[4];
	__u64 package, more_words[2];
	__u64 glob; /* or its name */
	__u64 file, last_words[2];
	__u32 sequence, flags;
	__s32 depth, padding;
};

struct perl_layout {
	__u16 first_minor, last_minor;
	__u16 is_threaded;
	__u16 interpreter_statement, interpreter_stack; /* if it is */
	__u16 context_bytes;
	__u16 statement_line, statement_file;
};

struct perl_file {
	struct perl_layout layout;
	struct thread_local_route interpreter; /* if it is threaded */
	__u64 statement_vaddr, stack_vaddr;    /* if not */
	/* The functions that run a loop of their own for a sub or an eval, in the file. */
	struct {
		__u32 file_off, size;
	} callers[PERL_NR_CALLERS];
};
_Static_assert(sizeof(struct perl_file) == 72, "no padding");

/* How calls from C are paired with the loops that C has begun. Each is tried if the last has
 * failed. */
enum perl_pairing {
	PERL_IN_ORDER,
	PERL_WITHOUT_INNERMOST,
	PERL_NOT_AT_ALL,
};

/* What a search of the native frames has passed. */
struct perl_loops {
	__u32 count;
	__u32 innermost, outermost;
	__u32 nr_calls;	       /* loops that C has begun for a sub or an eval */
	__u8 is_about_to_call; /* inside the innermost, there is a frame that may begin another */
	__u8 has_left_file;    /* outside the innermost, there is a frame of another file */
	__u8 spans_other_file; /* and a loop outside that */
	__u8 ends_with_call;   /* the outermost is one of nr_calls */
};

/* Where the walk of one interpreter stands. Addresses are the target's. */
struct perl_state {
	struct perl_stack stack; /* whose `top` is the next context */
	struct perl_context context;
	struct perl_sub sub;
	struct perl_loops loops;
	__u64 chunk[8];
	__u64 statement; /* that the next frame runs */
	__u8 pairing;	 /* enum perl_pairing */
	__u8 skips_frames;
	__u8 has_met_call;
	__u8 line_is_in_doubt;
	__u8 is_unreadable;
};

enum perl_code_kind {
	PERL_IS_SUB,
	PERL_IS_MAIN,
	PERL_IS_REQUIRE,
	PERL_IS_EVAL,
};

struct perl_code {
	struct interpreter_names names; /* all but a sub have only a file */
	__u64 kind;			/* enum perl_code_kind */
};
