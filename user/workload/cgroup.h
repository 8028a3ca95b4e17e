/* Finding a cgroup from what a user typed, and reading its files. */
#pragma once

#include "workload/hierarchy.h"
#include "workload/identity.h"
#include "workload/process.h"

struct cgroup {
	uint64_t id; /* as BPF sees it */
	uint32_t hierarchy;
	char *directory;
	bool by_name;		    /* a selector found it */
	struct identity *container; /* the one that the selector found, if its name is final */
};

/*
 * path lies in a cgroup mount, perhaps one below host_root, or is spelled as in
 * /proc/PID/cgroup. The caller frees the directory. Logs why it fails.
 */
int cgroup_resolve(const hierarchy_vec *hierarchies, const char *host_root, const char *path,
		   struct cgroup *ret);

/* Whether the cgroup has gone since its directory was opened. */
bool cgroup_is_removed(int directory_fd);

/* These append the processes that the agent can see: of one cgroup, and of all at and below one. */
void cgroup_read_processes(int directory_fd, pid_vec *pids);
void cgroup_list_processes(const char *directory, pid_vec *pids);

struct cpu_limit {
	double cpus; /* 0 if there is no limit */
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
};

/* In the hierarchy of the cpu controller. False if the cgroup is gone, or has no limit. */
bool cgroup_read_limit(const char *directory, struct cpu_limit *ret);

/* Only the counters, which a cgroup has even without a limit. */
bool cgroup_read_throttling(const char *directory, struct cpu_limit *ret);

/* Of it and all below it, in v2 or the hierarchy of the cpuacct controller. */
bool cgroup_read_usage(const char *directory, uint64_t *ret_ns);
