/*
 * The walk of a user stack in user space, by the same steps and walkers as in BPF. It knows nothing
 * of where the stack comes from: a source gives it memory, and says what code lies at an address.
 *
 * Whoever includes this defines unwind_read(), as unwind_state.h asks, and gives it as ops->read.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "interpreter_abi.h"
#include "walk_state.h"

/* What lies at an address. It is zeroed before the source fills it. */
struct found_code {
	struct frame frame;
	bool is_generated;    /* so the runtimes take the step, and `rule` is not used */
	bool has_interpreter; /* only for a source that has find_interpreter() */
	struct unwind_rule rule;
	enum stop stop; /* if set, the frame is recorded, and the walk ends there */
};

struct stack_source_ops {
	/* Copies from the target's memory. Non-zero unless all of it could be read. */
	int (*read)(const void *source, __u64 address, void *to, __u32 size);
	/* Any other result than STOP_NOT_YET ends the walk, without this frame. */
	enum stop (*find_code)(void *source, uint64_t pc, struct found_code *ret);
	/*
	 * Whether the frame in a file to which a frame pointer has led can be the caller of
	 * generated code: unwind_guess_is_sound(), or what the source remembers of it.
	 */
	bool (*calls_generated_code)(void *source, struct frame frame);

	/*
	 * The rest is for interpreters' frames, which lie in the heap. Only a source that can read
	 * all memory as it was with the registers, as that of a sleeping thread, should have them.
	 */

	/* NULL if the file holds none. Must stay valid until the next call. */
	const struct interpreter *(*find_interpreter)(void *source, uint64_t code_id);
	bool (*has_function)(void *source, uint64_t code_id);
	/* Copies what it keeps. The record's epoch is not set. Non-zero if it has no room. */
	int (*add_function)(void *source, const struct code_record *record, size_t size);
	/* As walk_find_file(). Without it, the methods that .NET has compiled have no names. */
	struct mapped_file (*find_file)(void *source, uint64_t address);
};

/*
 * Adds native frames to a walk that has been through walk_reset() and been given its registers,
 * until it has MAX_USER_FRAMES at most. Sets walk->stop, and returns it. If found_code.stop has
 * ended it, the registers are still those of the last frame.
 *
 * The operations may look at the walk, but may not begin another.
 */
enum stop stack_walk(struct walk *walk, const struct stack_source_ops *ops, void *source);

/* What walkers keep from one walk to the next. The caller frees it with free(). */
struct walk_cache *walk_cache_new(void);

struct interpreted_settings {
	uint64_t thread_pointer; /* of the target; 0 takes the first thread that has frames */
	uint64_t seed;		 /* mixed into the IDs of functions */
	uint64_t budget_ns;
	bool with_lines;
	struct walk_cache *cache; /* NULL keeps nothing */
};

/* As stack_walk(), for a source that can read all memory. It also names Java's frames. */
enum stop stack_walk_with_runtimes(struct walk *walk, const struct stack_source_ops *ops,
				   void *source, const struct interpreted_settings *settings);

/*
 * After stack_walk(), appends the frames of the interpreters that it has passed through, for
 * interleave(). May change walk->stop. -ENOBUFS if add_function() has failed.
 */
int stack_walk_interpreters(struct walk *walk, const struct stack_source_ops *ops, void *source,
			    const struct interpreted_settings *settings);
