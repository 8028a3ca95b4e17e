/* The threads and processes that perf's records tell of, as they were at the last record. */
#pragma once

#include "backend/perf/records.h"
#include "backend/perf/space.h"
#include "base/map.h"

#define TASK_NAME_BYTES 16

/* Which cgroups a task was last known to be in. The sampler keeps this, and forks pass it on. */
struct task_cgroup_set {
	uint64_t key;
	uint64_t cgroup_id; /* as a sample gave it then */
	uint64_t read_ns;
};

struct task {
	uint32_t tid;
	uint32_t pid;
	uint32_t parent_pid; /* 0 if unknown */
	uint64_t began_ns;   /* its fork or last exec; 0 if that was before the capture */
	uint64_t sure_ns;    /* in a recording: when a sample last bore out its mappings */
	bool has_exited;
	bool is_old;	  /* it had exited by the last pruning */
	bool has_threads; /* only while recorded tasks are pruned */
	char name[TASK_NAME_BYTES];
	struct task_cgroup_set cgroup_set;
	struct space *space; /* only in the main thread, and only once it is needed */
};

struct tasks {
	struct map by_tid;
	bool are_recorded; /* in a file, so the processes that run now say nothing of them */
};

void tasks_init(struct tasks *tasks);

/* Leaves it empty and usable. */
void tasks_free(struct tasks *tasks);

void tasks_apply(struct tasks *tasks, const struct perf_change *change);

/* Makes it known if it is not. Each of these pointers is valid until the next call here. */
struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid);
struct space *tasks_space(struct tasks *tasks, uint32_t pid);

/* Empty if the task was gone before its name was needed. */
const char *tasks_name(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* That of the process, or else of its nearest ancestor that is still there; or 0. */
uint64_t tasks_mount_namespace(const struct tasks *tasks, uint32_t pid);

/* Forgets those that exited before the last call. */
void tasks_prune(struct tasks *tasks);
