/* What there is to profile on a host, and how busy it is. */
#pragma once

#include "targets/host.h"

#define INVENTORY_INTERVAL_MS 500

struct inventory_entry {
	char *name;
	const char *kind; /* a static string */
	char *path;
	size_t nr_processes;
	double cpus;
	double limit_cpus; /* 0 for none */
	double throttled;  /* the share of the limit's periods */
};
typedef VEC(struct inventory_entry) inventory_vec;

/*
 * Every container, and every other cgroup that has a process, busiest first. Takes
 * INVENTORY_INTERVAL_MS.
 */
inventory_vec inventory_take(const struct host *host);
void inventory_free(inventory_vec *inventory);
