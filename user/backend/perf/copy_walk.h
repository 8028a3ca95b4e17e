/*
 * The walk of a stack that perf has copied, whether just now or into a file: gives stack_walk() the
 * copy, and the process's mappings.
 */
#pragma once

#include "backend/perf/space.h"
#include "code/code_file.h"

#define NR_CALL_SITES 1024

struct copy_ops {
	/* For a mapping that is not anonymous. NULL until it has been identified. */
	const struct code_file *(*find_file)(void *context, struct code_mapping *mapping);
	/* False unless all of it could be read. */
	bool (*read_code)(void *context, const struct code_mapping *mapping, uint64_t address,
			  void *to, size_t size);
	/* Called for each frame that gets generated_code_id. */
	void (*on_generated_code)(void *context);
};

struct stack_copy {
	const struct copy_ops *ops;
	void *context;
	const struct space *space;
	uint64_t generated_code_id;
	struct frame *call_sites; /* NR_CALL_SITES that are known to call generated code; by hash */
	struct cursor stack;	  /* from the stack pointer up */
	struct cursor regs;	  /* a word for each bit of regs_mask */
	uint64_t regs_mask;	  /* as perf_event_attr.sample_regs_user */
	uint64_t high_address;	  /* in the upper half of user space, to show how wide that is */
	bool is_in_kernel;
	bool is_32_bit;
};

struct walked_stack {
	struct frame leaf;
	size_t depth; /* with the leaf */
	struct frame callers[MAX_USER_FRAMES];
};

/* Leaves *ret alone if the registers lack pc or sp. */
enum stop copy_walk(const struct stack_copy *copy, struct walked_stack *ret);

/* The same for a stack of arm64 on x86-64, and the other way round. */
enum stop copy_walk_other_machine(const struct stack_copy *copy, struct walked_stack *ret);
