/* How to find a thread-local variable. user/elf/thread_locals.h fills it, for thread_local.h. */
#pragma once

#include <linux/types.h>

/*
 * Each thread has a block for each file that has such variables. Where it lies is known at link
 * time only for a program. For a library, the dynamic linker writes it into a slot of the GOT.
 */
enum thread_local_model {
	THREAD_LOCAL_NONE,
	THREAD_LOCAL_FIXED,	 /* there is no slot, and `offset` counts from the thread pointer */
	THREAD_LOCAL_DISTANCE,	 /* the slot holds a distance from the thread pointer */
	THREAD_LOCAL_MODULE,	 /* it holds an index into the thread's table of blocks */
	THREAD_LOCAL_DESCRIPTOR, /* its second word is a distance, or points to an index and offset
				  */
};

struct thread_local_route {
	__u64 slot_vaddr;
	__s32 offset; /* of the variable, from where the slot leads */
	__u16 model;
	__u16 is_musl; /* whose table of blocks is not like glibc's */
};
_Static_assert(sizeof(struct thread_local_route) == 16, "no padding");

/* All the variables of a file. One that has no symbol is sought among them by its value. */
#define THREAD_LOCAL_MAX_WORDS 512
struct thread_local_block {
	struct thread_local_route first;
	__u64 nr_words;
};
