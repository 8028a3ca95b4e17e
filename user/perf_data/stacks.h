/*
 * From a recorded sample to the frames of a raw sample. Its user frames come from a copy of its
 * stack, from the processor's own call stack, or from the kernel's walk by frame pointers.
 */
#pragma once

#include "backend/perf/copy_walk.h"
#include "perf_data/generated_code.h"
#include "perf_data/kernel_code.h"
#include "perf_data/mapped_files.h"

struct stacks {
	const struct header *header;
	struct mapped_files *files;
	struct kernel_code *kernel;
	struct generated_code *generated;
	/* What it has met: */
	bool has_call_graphs;
	bool has_deferred_chains; /* whose user frames are in records of their own */
	bool has_unknown_machine; /* whose stacks cannot be walked */
	/* Private. */
	const struct task *process;
	struct walked_stack user;
	struct frame call_sites[NR_CALL_SITES];
};

/* Whether the stacks of some event will need unwind tables. */
bool stacks_need_tables(const struct header *header);

/*
 * Sets the key's stacks and its stop, and adds the stacks to `raw`. A mapping of the process has
 * the number of its mapped file in place of an inode.
 */
void stacks_read(struct stacks *stacks, const struct recorded_sample *sample,
		 const struct task *process, struct raw_samples *raw, struct count_key *key);
