/* What the programs that visit threads (bpf/visit.bpf.c), the visitor and the agent exchange. */
#pragma once

#include "mapped_file_abi.h"
#include "sampler_abi.h"
#include "unwind_registers.h"

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_RUNNABLE, /* running or queued: /proc does not say which */
	ACTIVITY_QUEUED,
	ACTIVITY_THROTTLED,
	ACTIVITY_ASLEEP,
};

/* What every visit learns of a thread. The scheduler's counts are since the thread began. */
struct glance {
	__u64 time_ns;
	__u64 run_ns;	 /* may lag by a tick while it runs */
	__u64 queued_ns; /* lacks the wait that it is in */
	__u32 tid;
	__u32 sleeps;
	__u32 switches;	    /* with the sleeps */
	__u16 activity;	    /* enum activity */
	__u16 detail_bytes; /* that follow; 0 if the thread is where it was at the last detail */
};
_Static_assert(sizeof(struct glance) == 40, "no padding");

#define NO_SYSTEM_CALL (-1)

/* What tells one kind of wait from another. */
struct wait_facts {
	__u64 first_argument;
	__s32 call;	 /* the number of the system call */
	__u16 file_mode; /* of the descriptor that the first argument may be; or 0 */
	__u8 in_iowait;
	__u8 is_uninterruptible;
};
_Static_assert(sizeof(struct wait_facts) == 16, "no padding");

/* A task, by an address that may since have been freed, and what proves that it has not. */
struct visited_task {
	__u64 address;
	__u64 process; /* see process_identity() */
	__u32 kernel_tid;
	__u32 switches;
	__u32 is_32_bit;
	__u32 pid;
};

/* The glance's detail, from BPF. It ends after the last kernel frame. */
struct task_detail {
	struct count_key
		key; /* without its stacks. Its stop is set unless there is a user stack. */
	struct visited_task task;
	struct wait_facts wait;
	struct unwind_state registers;
	__u64 thread_pointer;
	__u32 stamp;
	__u32 nr_kernel_frames;
	__u64 kernel_frames[MAX_KERNEL_FRAMES]; /* return addresses, innermost first */
};

/* What ask_about_task() is asked. */
enum visit_question {
	VISIT_IS_STILL,	 /* whether the task has stayed off the CPUs since its glance */
	VISIT_FIND_CODE, /* fills the board's `code`, and returns enum stop */
	VISIT_FIND_FILE, /* likewise its `file`, as walk_find_file() gives it */
};

/* The mapping that holds an address, and the rule there. */
struct visited_code {
	__u64 start;
	__u64 end; /* 0 if the answer holds for no other address */
	__u64 file_off;
	__u64 code_id;
	struct unwind_rule rule;
	__u32 stop; /* why there is no rule */
	__u16 is_generated;
	__u16 has_interpreter;
};

struct judged_set {
	__u64 address; /* of the kernel's struct css_set */
	__u64 id;
	__u32 flags;
	__u32 is_chosen;
};

#define NR_JUDGED_SETS 128
#define NR_VISIT_STAMPS (1 << 18)
#define MAX_AVOIDED_PROCESSES 256
#define MAX_LISTED_PROCESSES 8192

/* Memory that all three share. */
struct visit_board {
	/* Between the visitor and BPF. */
	struct visited_task task;
	struct visited_code code;
	struct mapped_file file;
	struct judged_set cgroup_set;		       /* of the task */
	struct judged_set judged_sets[NR_JUDGED_SETS]; /* by hash; cleared when a round begins */

	/* From the visitor: the process whose memory it is waiting for, or 0. */
	__u32 reading_pid;
	__u32 nr_reads;

	/* From the agent. */
	__u32 generation; /* another for each visitor */
	__u32 epoch;
	struct avoided_process {
		__u64 until_ns;
		__u64 pid;
	} avoided[MAX_AVOIDED_PROCESSES]; /* reading their memory has hung */
	__u32 nr_listed;
	__u32 listed[MAX_LISTED_PROCESSES]; /* without BPF, the processes to visit */

	/*
	 * By thread ID: a hash of where the thread was at its last detail. The visitor sets it, and
	 * the agent clears it to get a new detail. Two threads in one slot only cost more details.
	 */
	__u32 stamps[NR_VISIT_STAMPS];
};
