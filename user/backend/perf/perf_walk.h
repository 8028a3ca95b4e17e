/* The walk of a sample just taken: asks for its process's mappings, and for their files. */
#pragma once

#include "backend/perf/copy_walk.h"
#include "backend/perf/inquiries.h"
#include "backend/visits.h"
#include "code/code_files.h"

struct perf_walker {
	struct code_files *files;
	struct inquiries *inquiries;
	uint64_t horizon_ns; /* all changes to tasks up to then have been handled */
	struct frame call_sites[NR_CALL_SITES]; /* see struct stack_copy */
};

struct walked_process {
	struct space *space;	    /* NULL if it is unknown */
	uint64_t generated_code_id; /* of its anonymous code */
};

/* The registers that a walk needs, as perf_event_attr.sample_regs_user. */
uint64_t perf_walk_regs_mask(void);

/* For a thread of which /proc has given only two registers. Returns as perf_walk() does. */
enum stop perf_walk_copied(struct perf_walker *walker, const struct copied_thread *thread,
			   const struct walked_process *process, struct walked_stack *ret);

/* STOP_TABLE_PENDING means that it has asked for something, and may get further later. */
enum stop perf_walk(struct perf_walker *walker, const struct perf_sample *sample,
		    const struct walked_process *process, struct walked_stack *ret);
