/* Where counters go, so that every task of the targets is counted once. */
#pragma once

#include "counters/cgroup_tree.h"
#include "targets/host.h"
#include "targets/targets.h"
#include "targets/throttling.h"

#define PLAN_MAX_SITES 2048

enum site_kind {
	SITE_HOST,
	SITE_CGROUP, /* and all below it */
	SITE_PROCESSES
};

struct site {
	enum site_kind kind;
	char *name;
	char *path;	 /* NULL for processes */
	char *directory; /* only a cgroup has one */
	int parent;	 /* the index of an earlier site that counts this one's tasks too, or -1 */
	bool is_container;
};

struct plan {
	VEC(struct site) sites;
	struct cgroup_tree tree;
	VEC(struct node_coverage) coverage; /* of each of the tree's nodes */
	bool is_whole_host;
};

/* With `split`, each container or other cgroup in the targets is a site. Logs why it fails. */
int plan_make(struct plan *plan, const struct targets *targets, const struct host *host,
	      bool split);
void plan_free(struct plan *plan);

/* Whether the process was in one of the plan's cgroups. */
bool plan_covers_process(const struct plan *plan, pid_t pid);

/* Has the CPU limits watched that apply to the plan's cgroups. */
void plan_watch_limits(const struct plan *plan, struct throttling *throttling);
