/* What the files of this folder share. Other folders use cgroup_sets.h. */
#pragma once

#include "base/map.h"
#include "cgroups/cgroup_sets.h"
#include "targets/owner.h"
#include "targets/throttling.h"
#include "workers/resolver.h"

#define FIRST_RETRY_NS (25 * NS_PER_MS)

struct cgroup_set {
	uint64_t id;
	membership_vec placement;
	char *own_path; /* in the hierarchy of the --cgroup that it is in, or NULL */
	struct container_labels *container; /* NULL if it is in none */
	uint64_t retry_at_ns;		    /* 0 once its name is settled */
	uint64_t nr_dropped;		    /* samples, while it was undecided */
	/* The wait after the resolver itself has failed. That does not count in nr_tries. */
	struct backoff after_failure;
	uint8_t nr_tries;
	uint8_t flags; /* enum cgroup_set_flag */
	bool is_complete;
	bool is_hurried;
	bool is_stale; /* not reported since the trim began */
};

struct cgroup_sets {
	struct cgroup_backend backend;
	struct cgroup_settings settings;
	struct map by_id;
	u64_vec due; /* each unsettled cgroup set is in one of these three */
	u64_vec asked;
	u64_vec waiting; /* for a retry */
	uint64_t next_retry_ns;
	/* When a whole burst of questions is allowed again. Each question adds GATHERING_NS. */
	uint64_t burst_restored_ns;
	struct resolver resolver;
	struct throttling throttling;
	size_t nr_hurried;
	size_t count_after_trim;
	uint64_t nr_named_late;
};
