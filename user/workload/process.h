/* What /proc says of processes. Any of them may exit at any time. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct process {
	pid_t pid;
	pid_t parent;
	uint64_t started_ticks; /* since the boot */
	bool has_exited;	/* all its threads have, and it waits to be reaped */
	bool is_exiting;	/* this thread is, or has */
	bool is_running;
	bool is_stopped; /* by a signal */
	bool is_kernel_thread;
};
typedef VEC(pid_t) pid_vec;

int process_read(pid_t pid, struct process *ret);

/* How often it has gone to sleep, which shows whether one that sleeps gets anywhere. */
long process_count_sleeps(pid_t pid);

/* The process that a thread belongs to, or a negative errno. */
pid_t process_of_thread(pid_t tid);

/* The caller frees it. */
pid_vec process_list(void);
void process_add_threads(pid_t pid, pid_vec *threads);

/* One of /proc/PID's files. */
int process_read_file(pid_t pid, const char *name, char_vec *text);

/* What the scheduler has counted of one thread. */
struct thread_times {
	uint64_t run_ns;
	uint64_t queued_ns;
	uint64_t turns; /* on a CPU */
};
int process_read_times(pid_t tid, struct thread_times *ret);

/* 0 if it is gone. */
uint64_t process_cpu_time_ns(pid_t pid);

/* The first number after a key in /proc/PID/status, or a negative errno. */
long process_status_value(pid_t pid, const char *key);

/* Likewise the last number on that line. */
long process_status_last(pid_t pid, const char *key);

uint64_t process_start_wall_ns(uint64_t started_ticks);

/* The started_ticks of a process that began now. */
uint64_t process_now_ticks(void);

/* The inode number of its namespace of one kind, such as "mnt"; or 0. */
uint64_t process_namespace(pid_t pid, const char *kind);

/* Its anonymous memory that is resident. */
size_t process_heap_bytes(pid_t pid);
