/* One frame of a stack, in its parts. This is how frames go into a profile, and come out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/language.h"

enum frame_kind {
	FRAME_NATIVE, /* of user space, and so also an interpreted function */
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_GROUP, /* a label, such as the cgroup, shown as a root frame; never the last frame */
};

/* Where an instruction is in a file of code. */
struct code_address {
	uint64_t vaddr; /* as the file's symbols count; 0 if it is unknown */
	uint64_t file_off;
	uint32_t mapping; /* from profile_mapping() */
};

/* Only the name is required. */
struct frame_info {
	const char *name;	 /* of the function, or the value of the label */
	const char *source_path; /* whole; NULL or empty if it is unknown */
	uint32_t line;
	enum frame_kind kind;
	enum language language;
	bool is_inlined; /* into the frame before it */
	struct code_address address;
	uint32_t owner; /* only in the frame of TOP_OWNER: see labels.h */
};

/* Names that stand where frames are missing. */
#define FRAME_INCOMPLETE "[incomplete]"
#define FRAME_UNKNOWN "[unknown]"
#define FRAME_ANY_KERNEL "[kernel]"
