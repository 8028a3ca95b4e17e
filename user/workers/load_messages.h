/* What passes between the agent, a loader and the loader's parser. */
#pragma once

#include "interpreter_abi.h"
#include "unwind/code_parts.h"
#include "workers/fetch_messages.h"
#include "workers/jit_file.h"
#include "workers/locate.h"
#include "workers/trouble.h"

enum load_task {
	LOAD_FILE,
	LOAD_IDENTITY, /* only open the file */
	LOAD_LIST,     /* list the files of location.tid */
	LOAD_MAPS,     /* read the executable mappings of location.tid */
	LOAD_JIT_MAP,
	LOAD_PAGE,  /* bring in the page of location.tid at location.start */
	LOAD_PARTS, /* derive a table for some parts of the file */
};

struct load_request {
	enum load_task task;
	uint64_t tag;		       /* the client's own */
	uint64_t max_detail_bytes;     /* 0 if neither inlined calls nor lines are wanted */
	uint32_t max_plain_name_bytes; /* see name_table_build() */
	bool want_lines;
	bool want_table;
	bool want_names;
	bool only_with_debug_file; /* the agent has the names that there are without one */
	bool is_final;		   /* as jit_file_read() takes it */
	uint8_t fetched_kinds; /* a bit for each enum wanted_kind that was fetched for this load */
	struct jit_reading jit;
	struct code_parts parts;
	struct location location; /* last, and it ends in its path */
};

enum load_reply_kind {
	/* Each of these has a blob attached. */
	LOADED_LIST,	/* an array of struct location */
	LOADED_MAPS,	/* lines of /proc/PID/maps */
	LOADED_JIT_MAP, /* its new entries */
	LOADED_TABLE,	/* an unwind table */
	LOADED_NAMES,	/* a name table */
	LOADED_DETAILS, /* what inlined calls and lines are found from */

	LOAD_PARSER_STARTED, /* for the pool alone */
	LOAD_DONE,	     /* always the last */
};

/* What parsing a file has found, beside the blobs. */
struct findings {
	bool is_damaged;
	bool lacks_debug_file;	  /* so a later search may give more names */
	bool is_debug_file_alone; /* the program itself was not found */
	bool needs_process;	  /* its interpreter must be read from another process */
	bool was_denied;	  /* as this one may not be read */
	struct interpreter interpreter;
	char warning[160];
	char build_id[BUILD_ID_TEXT_BYTES]; /* in hexadecimal; empty if there is none */
	struct code_layout layout;
	struct wanted_file wanted; /* that would give more, if a server has it */
	uint64_t dump_offset;	   /* how far a jitdump has been read; or 0 */
};

struct load_reply {
	enum load_reply_kind kind;
	int32_t error;
	enum trouble trouble; /* what the error, or the death of the worker, means for a file */
	uint32_t parser_pid;
	uint32_t place; /* where a recorded file was found: an index into recorded_file_places() */
	uint64_t code_id;	/* 0 if the file was not opened */
	uint64_t settled_at_ns; /* by the wall clock: see file_status_settled_at_ns() */
	struct jit_reading jit;
	struct findings findings;
};
