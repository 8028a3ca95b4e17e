/*
 * Python's walker as a program of its own, which the basic build reaches by a tail call.
 *
 * It would be a fifth of the verifier's time at the start, and most targets have no use for it. It
 * loads much faster than the full build, so the table of Python's file waits for it.
 * Only the build that reads directly has it apart: see bpf/sampler.bpf.c.
 */
#pragma once

#include "backend/bpf/side_thread.h"

enum python_stage_status {
	PYTHON_STAGE_BUILT_IN,
	PYTHON_STAGE_UNWANTED,
	PYTHON_STAGE_WANTED,
};

struct python_stage {
	/* For a build that has it apart, the caller sets these. They must outlive any loading. */
	enum python_stage_status status;
	const struct bpf_object *basic; /* loaded */
	const void *elf;		/* that it was opened from */
	size_t elf_size;
	const char *btf_path;

	struct side_thread thread;
	int error; /* once the thread has ended */
};

/* The first call starts to load it, in a thread. The kernel keeps it for as long as `basic`. */
void python_stage_start(struct python_stage *stage);

/* Returns once no loading is under way. A negative errno if that failed, with a warning. */
int python_stage_wait(struct python_stage *stage);
