/* What the BPF programs and user space exchange: settings, map entries and ring records. */
#pragma once

#include "unwind_table_format.h"

#define MAX_USER_FRAMES 512
#define MAX_STACK_ENTRIES 1024 /* with those of an interpreter */
#define MAX_KERNEL_FRAMES 127
#define MAX_PATH_PARTS 48
#define MAX_PATH_BYTES 2048
#define MAX_NAME_BYTES 256
#define COMM_BYTES 16
#define MAX_HIERARCHIES 32

#define SENT_IDS_PER_BUCKET 8 /* a cache line */

#define MAX_TABLE_CHUNKS 256
#define TABLE_BLOCK_WORDS 1024

/* The number of no helper. It stands for bpf_rdonly_cast() until the programs are loaded. */
#define UNLINKED_RDONLY_CAST 0x7fff0001
/* Likewise, this stands for the BTF ID of the type that it casts to. */
#define UNLINKED_NUMBER_TYPE 0x7fff0002

/* Fixed before the programs are loaded. */
struct sampler_config {
	__u64 seed; /* keeps a target from working out colliding IDs */
	__u64 walk_budget_ns;
	__u64 time_step_ns;    /* 0 if samples get no times */
	__u32 wake_after_keys; /* new count keys on one CPU */
	__u32 wake_after_bytes;
	__u32 page_shift;
	__u32 only_tid; /* of the followed processes; or 0 */
	__u32 nr_sent_buckets;
	__u8 whole_host;
	__u8 follow_processes;
	__u8 count_by_pid;
	__u8 count_by_thread;
	__u8 with_lines;
	__u8 padding[7];
};
_Static_assert(sizeof(struct sampler_config) == 56, "no padding");

/* Of the map python_stage. */
enum python_slot {
	SLOT_TO_PYTHON,
	SLOT_BACK_FROM_PYTHON,
	NR_PYTHON_SLOTS,
};

/* Of the program with every runtime's walker: see runtimes.h. */
enum full_build_status {
	FULL_BUILD_UNWANTED,
	FULL_BUILD_LOADING,
	FULL_BUILD_RUNNING,
	FULL_BUILD_FAILED,
};

/* Mapped by both sides. Samples only read it, unless a map is full. */
struct sampler_state {
	__u64 user_regs_off; /* from task->stack */
	__u64 pid_namespace; /* the agent's */
	__u64 boot_wall_ns;  /* the wall clock less the monotonic one */
	__u64 time_phase_ns; /* a slot of time begins this long after each multiple of the step */
	__u32 drain_wall_s;  /* when the last drain was */
	__u32 tick_ns;	     /* see file_is_fresh() */
	__u32 pid_level;
	__u32 drain;	     /* how many there have been */
	__u32 epoch;	     /* changed to forget the stacks that were sent */
	__u32 files_version; /* changed after each change to the map of files */
	__u8 want_drain;
	__u8 stacks_full;
	__u8 files_full;
	__u8 cgroup_sets_full;
	__u8 cgroup_sets_can_wait; /* user space will soon wake by itself */
	__u8 full_build;	   /* enum full_build_status */
	__u8 padding[2];
};
_Static_assert(sizeof(struct sampler_state) == 64, "no padding");

enum loss {
	LOSS_COUNTS_FULL,
	LOSS_RING_FULL,
	NR_LOSSES,
};

struct cpu_totals {
	__u64 samples;
	__u64 whole;
	__u64 kernel_only;
	__u64 silent; /* sent nothing through the ring */
	__u64 lost[NR_LOSSES];
};

/*
 * Two bits for each PID of the agent's namespace. Linux 5.10 gives BPF no atomic
 * OR, only an add, so the fork hook and user space must not set the same bit.
 */
#define MAX_PIDS (1 << 22)
#define PIDS_PER_WORD 32
#define FOLLOWED_BY_FORK 1ULL
#define FOLLOWED_BY_USER 2ULL
#define FOLLOWED_MASK (FOLLOWED_BY_FORK | FOLLOWED_BY_USER)
#define FOLLOWED_SHIFT(pid) ((pid) % PIDS_PER_WORD * 2)

enum special_code_id {
	CODE_NONE,
	CODE_KERNEL, /* offset is an address */
	/* These are only in a stack's record. See interpreter_frames.h. */
	CODE_INTERPRETER, /* offset is the code ID of its file */
	CODE_MARK,	  /* offset is the index of a native frame */
	CODE_LAST_MARK,
};
/* Other code IDs are files, or a process's generated code, in which the offset is an address, */
#define CODE_IS_FILE (1ULL << 63)
/* or else interpreted functions. */
#define CODE_IS_FUNCTION (1ULL << 62)
#define CODE_VDSO CODE_IS_FILE

/*
 * A file's times come from a clock that moves once a tick, or on some file systems once a second.
 * Until it has moved, the file is fresh: it could be rewritten and keep its times, and so its
 * identity. A sample in a fresh file gets an identity that no file has, and so no name.
 *
 * That clock moves by whole ticks, so even just after a move it can be a tick behind the true one.
 */
static inline __attribute__((always_inline)) __u64 fresh_for_ns(__u64 ctime_nsec, __u64 tick_ns)
{
	return 2 * tick_ns + tick_ns / 4 + (ctime_nsec ? 0 : 1000000000);
}

static inline __attribute__((always_inline)) int file_is_fresh(__u64 ctime_sec, __u64 ctime_nsec,
							       __u64 wall_ns, __u64 tick_ns)
{
	/* A time that is further in the future than a tick is from a file server's clock. */
	return wall_ns + tick_ns - (ctime_sec * 1000000000 + ctime_nsec) <
	       tick_ns + fresh_for_ns(ctime_nsec, tick_ns);
}

/* The offset of a caller's frame lies inside its call instruction. */
struct frame {
	__u64 code_id;
	__u64 offset;
};

/* The leaves vary most, so they stay out of the stacks, which then repeat. */
struct count_key {
	__u64 cgroup_set;   /* the task's cgroups */
	__u64 user_callers; /* stack IDs; 0 if there are no callers */
	__u64 kernel_callers;
	struct frame user_leaf;
	__u64 kernel_leaf;
	__u64 time_ns; /* monotonic, and from BPF the middle of its slot; or 0 */
	char process[COMM_BYTES];
	char thread[COMM_BYTES];
	__u32 pid;
	__u32 tid;
	__u32 epoch;
	__u8 stop;
	__u8 undecided; /* the sample counts only if user space accepts the cgroup set */
	__u8 state;	/* enum thread_state; 0 on a CPU */
	__u8 never_ran;
};
_Static_assert(sizeof(struct count_key) == 104, "no padding");

enum cgroup_set_flag {
	CGROUP_SET_IN_TARGET = 1,
	CGROUP_SET_UNDECIDED = 2, /* it is new, and may turn out to have a name that is wanted */
	CGROUP_SET_SENT = 4,
	CGROUP_SET_CHOSEN = 8, /* in a record: the task was a target for another reason */
};

/* With ID 0, the key of the newest ID that user space has looked at, if it wants names. */
struct cgroup_key {
	__u64 id;
	__u32 hierarchy; /* 0 is v2 */
	__u32 padding;
};

enum table_status {
	TABLE_PENDING,
	TABLE_READY,
	TABLE_MISSING,
	TABLE_NOT_ELF, /* the file holds generated code */
};

struct file_entry {
	__u64 code_id; /* again, since a replaced entry can be reused under a reader */
	struct unwind_table_header header;
	__u32 chunk;
	__u32 first_word;
	__u32 sampled_in_drain;
	__u16 status;
	__u8 reported;
	__u8 has_interpreter;
};
_Static_assert(sizeof(struct file_entry) == 48, "no padding");

/* A program returns 32 bits, so probe_mapping answers one of these at a time. */
enum probe_question {
	PROBE_START_PAGE,
	PROBE_CODE_ID_LOW,
	PROBE_CODE_ID_HIGH
};

enum record_kind {
	RECORD_WAKE,
	RECORD_USER_STACK,
	RECORD_KERNEL_STACK,
	RECORD_CODE,
	RECORD_DEFERRED,
	RECORD_FILE,
	RECORD_CGROUP,
	RECORD_CGROUP_SET, /* follows its cgroups; a cgroup_record that ends before `key` */
	RECORD_PAGE,
};

/* A walker needs a page of this thread's that is not in memory. */
struct page_record {
	__u32 kind;
	__u32 tid;
	__u64 address;
};

/* Frames follow, innermost first: struct frame for a user stack, addresses for a kernel one. */
struct stack_record {
	__u32 kind;
	__u32 epoch;
	__u64 id;
};

/* Names that each end in NUL, from the leaf upward. A record ends after the last. */
struct leaf_first_path {
	__u32 size;
	__u32 cut; /* the root was not reached */
	char names[MAX_PATH_BYTES + MAX_NAME_BYTES];
};

enum file_origin {
	ORIGIN_FILE,
	ORIGIN_VDSO,
	ORIGIN_VDSO_32,
	ORIGIN_GENERATED, /* all the anonymous code of one process, between two execs */
	ORIGIN_RECORDED,  /* never from BPF: see workers/recorded_file.h */
};

struct file_record {
	__u32 kind;
	__u32 origin;
	__u64 code_id;
	__u64 start; /* of the mapping */
	__u64 end;
	__u64 size;
	__u64 inode;
	__u32 device;
	__u32 tid; /* 0 if outside the agent's PID namespace */
	__u32 mount_namespace;
	__u32 padding;
	struct leaf_first_path path; /* from the root of the mount namespace */
};

struct cgroup_record {
	__u32 kind;
	__u32 flags;
	__u64 cgroup_set;
	struct cgroup_key key;
	struct leaf_first_path path;
};
