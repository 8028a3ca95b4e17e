/*
 * The maps, and the scratch space of the sample in progress.
 *
 * A function that is not static is verified once, by itself, which keeps the
 * program far inside the limits of old verifiers. On Linux 5.10 such a function
 * takes only scalars, so kernel pointers travel as __u64 and all else lives in
 * the scratch space.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "deferred_abi.h"
#include "kernel_memory.h"
#include "sampler_abi.h"
#include "unwind_step.h"
#include "walk_state.h"

#define NR_CACHED_MAPPINGS 8
#define NR_CACHED_RULES 1024
#define NR_DATA_RANGES 16

const volatile struct sampler_config config = {};
struct sampler_state state = {};

struct mapping {
	__u64 start;
	__u64 end;
	__u64 file_off; /* of start */
	__u64 inode;	/* 0 if it has none */
	__u64 inode_times;
	struct file_entry file;
	bool is_generated;
};

struct data_range {
	__u64 start;
	__u64 size;
};

/* The search of a stack for the words of a deferred sample. */
struct search {
	__u64 size;
	__u64 task_size;
	__u64 deadline_ns;
	__u64 nr_pieces;   /* that have been read */
	__u64 piece_index; /* of the first word of the piece that is being searched */
	__u64 next;	   /* word of that piece */
	__u64 nr_data;
	__u64 layout; /* of the address space: a fork keeps it, and an exec does not */
	struct data_range stack;
	struct data_range data[NR_DATA_RANGES];
	struct deferred_mapping mappings[MAX_DEFERRED_MAPPINGS];
	bool is_fork;
	bool has_generated_code; /* among the mappings */
};

#define MAPLE_PIVOTS 15

struct scratch {
	/* A sample needs these three one after another, so they share their room. */
	union {
		struct cgroup_record cgroup;
		struct walk walk;
		struct {
			/* Deferring begins from the registers at which the walk has stopped. */
			char walk_head[offsetof(struct walk, stack_pointers)];
			struct search search;
			struct deferred_record deferred;
		};
	};
	struct count_key key;
	__u64 mm;
	__u64 mappings_stamp; /* for as long as it is the same, the mappings below hold; or 0 */
	__u64 vm_file;	      /* of the mapping being read */
	__u64 dentry;	      /* where the walk up a path stands */
	__u64 mount;
	struct data_range gap;	    /* see vma_note_gap() */
	__u64 pivots[MAPLE_PIVOTS]; /* of a node: the stack has no room for them */
	__u32 nr_mappings;
	__u32 nr_cgroups;
	__u32 new_keys; /* since the drain below */
	__u32 drain;
	bool sent;	   /* the sample has put a record in the ring */
	bool awaits_table; /* of the last frame, at which the walk stands */
	bool met_generated_code;
	bool is_lost; /* a record that the sample needs has found no room in the ring */
	bool is_back_from_python;
	__u64 cgroups[MAX_HIERARCHIES];
	struct mapping mappings[NR_CACHED_MAPPINGS];
	struct {
		struct stack_record record;
		__u64 callers[MAX_KERNEL_FRAMES];
	} kernel;
	struct file_record file;
};

struct cached_rule {
	struct frame frame;
	struct unwind_rule rule;
};

#define DEFINE_MAP(name, map_type, key_type, value_type, entries, flags) \
	struct {                                                         \
		__uint(type, map_type);                                  \
		__uint(key_size, sizeof(key_type));                      \
		__uint(value_size, sizeof(value_type));                  \
		__uint(max_entries, entries);                            \
		__uint(map_flags, flags);                                \
	} name SEC(".maps")

/* User space sets the size of each map that has one entry here and is not per-CPU. */
DEFINE_MAP(scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct scratch, 1, 0);
DEFINE_MAP(totals, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_totals, 2, 0); /* by epoch % 2 */
/* In one value, as each value of a per-CPU array is behind a pointer of its own. */
DEFINE_MAP(rule_cache, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cached_rule[NR_CACHED_RULES], 1, 0);
DEFINE_MAP(followed, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1, BPF_F_MMAPABLE);
DEFINE_MAP(target_cgroups, BPF_MAP_TYPE_HASH, struct cgroup_key, __u64, 1, 0);
DEFINE_MAP(target_paths, BPF_MAP_TYPE_HASH, __u64, __u8, 1, 0);
DEFINE_MAP(cgroup_sets, BPF_MAP_TYPE_HASH, __u64, __u8, 1, 0);
DEFINE_MAP(files, BPF_MAP_TYPE_HASH, __u64, struct file_entry, 1, 0);
/* Holds the build of on_sample() that takes the samples. */
DEFINE_MAP(current_build, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);
/* Holds the hash map from struct count_key to __u64 that is being filled. */
DEFINE_MAP(counts, BPF_MAP_TYPE_ARRAY_OF_MAPS, __u32, __u32, 1, 0);
/* Holds arrays of blocks of TABLE_BLOCK_WORDS words. */
DEFINE_MAP(table_chunks, BPF_MAP_TYPE_ARRAY_OF_MAPS, __u32, __u32, MAX_TABLE_CHUNKS, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} ring SEC(".maps");

static __always_inline void *map_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

/* The task that is sampled. visit.bpf.c has its own. */
static __always_inline struct task_struct *current_task(void);

#if !VISITING
static __always_inline struct task_struct *current_task(void)
{
	return (void *)bpf_get_current_task();
}
#endif
