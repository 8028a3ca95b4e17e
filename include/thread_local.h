/* The sampled thread's copy of a thread-local variable, under glibc and musl. */
#pragma once

#include "thread_local_abi.h"
#include "walk_platform.h"

/* A descriptor's word that is nearer to 0 than this is a distance, and otherwise an address. */
#define THREAD_LOCAL_MAX_DISTANCE (1 << 22)

/* Looks in the thread's table of blocks, the DTV. 0 if it has no block for the module yet. */
WALK_FUNCTION __u64 thread_local_find_block(__u64 thread_pointer, __u64 module, int is_musl)
{
	__s64 table_at = !UNWIND_ARM64 ? 8 : is_musl ? -8 : 0;
	__u64 table = walk_read_word(thread_pointer + table_at), block;

	/* musl keeps the table's length in entry 0, and glibc in the entry before that. */
	if (!module || module > walk_read_word(is_musl ? table : table - 16))
		return 0;
	block = walk_read_word(table + module * (is_musl ? 8 : 16));
	return block == ~0ULL ? 0 : block;
}

/* The variable's address, or 0. `load_bias` is that of its file. */
UNWIND_INLINE __u64 thread_local_address(const struct thread_local_route *route, __u64 load_bias)
{
	__u64 base = walk_thread_pointer(), slot = load_bias + route->slot_vaddr, distance = 0;

	if (!base || route->model == THREAD_LOCAL_NONE)
		return 0;
	if (route->model == THREAD_LOCAL_DISTANCE) {
		distance = walk_read_word(slot);
	} else if (route->model == THREAD_LOCAL_MODULE) {
		base = thread_local_find_block(base, walk_read_word(slot), route->is_musl);
	} else if (route->model == THREAD_LOCAL_DESCRIPTOR) {
		distance = walk_read_word(slot + 8);
		if (distance + THREAD_LOCAL_MAX_DISTANCE >= 2 * THREAD_LOCAL_MAX_DISTANCE) {
			base = thread_local_find_block(base, walk_read_word(distance),
						       route->is_musl);
			distance = walk_read_word(distance + 8);
		}
	}
	return base ? base + distance + route->offset : 0;
}

/*
 * Whether `test`, a WALK_FUNCTION, holds for the address of any word in the block of a mapped
 * interpreter. Its other arguments follow. The word for which it held is tried first the next time.
 * This is a macro, as BPF has no pointers to functions.
 */
#define THREAD_LOCAL_SEEK(block, mapped, test, ...)                                                \
	({                                                                                         \
		__u64 first_ = thread_local_address(&(block)->first, (mapped)->load_bias);         \
		__u64 key_ = hash_add(THREAD_LOCAL_MAX_WORDS, (mapped)->code_id);                  \
		__u64 nth_ = first_ ? walk_recall(key_) : 0; /* from 1 */                          \
		bool holds_ = nth_ && test(first_ + (nth_ - 1) * sizeof(__u64), ##__VA_ARGS__);    \
                                                                                                   \
		if (first_ && !holds_) {                                                           \
			for (nth_ = 0;                                                             \
			     !holds_ && nth_ < THREAD_LOCAL_MAX_WORDS && nth_ < (block)->nr_words; \
			     nth_++)                                                               \
				holds_ = test(first_ + nth_ * sizeof(__u64), ##__VA_ARGS__);       \
			if (holds_)                                                                \
				walk_remember(key_, nth_);                                         \
		}                                                                                  \
		holds_;                                                                            \
	})
