/* From raw samples, whose frames have their names, to the profile and its accounting. */
#pragma once

#include "cgroups/cgroup_sets.h"
#include "code/code_files.h"
#include "naming/aggregator_settings.h"
#include "naming/raw_samples.h"
#include "profile/accounting.h"
#include "profile/profile.h"

struct aggregator {
	struct aggregator_settings settings;
	struct profile *profile;
	uint64_t origin_ns; /* if the profile has times: when they begin, by the raw samples' clock
			     */
	bool kernel_is_hidden;
	bool has_filled;
	struct cgroup_sets *cgroup_sets;
	/* In place of cgroup_sets, for samples from a file. As cgroup_sets_owner(). */
	struct owner (*describe_cgroups)(void *context, uint64_t cgroup_set);
	void *context;
	struct map owners_of_sets;
	struct string_pool owner_keys;
	VEC(struct owner) owners; /* by the ID of the key */
	struct string_pool costly_paths;
	VEC(struct costly_file) costly; /* by the ID of the path */
	uint64_t by_stop[NR_STOPS];	/* of the samples written */
	uint64_t lost_to_full_profile;
	uint64_t accepted; /* samples that are not in the backend's totals, as the undecided ones */
	struct rounding running; /* of the samples that running_factor scales */
};

void aggregator_init(struct aggregator *aggregator, const struct aggregator_settings *settings,
		     struct profile *profile);
void aggregator_free(struct aggregator *aggregator);

/* Adds every reason for an incomplete stack, with no samples. */
void aggregator_list_reasons(struct accounting *accounting);

/* counts were taken from raw, whose frames have been named since. */
void aggregator_add(struct aggregator *aggregator, const struct raw_samples *raw,
		    const struct map *counts, const struct code_files *files);

/* Adds what is written, lost, incomplete and kernel-only so far. */
void aggregator_account_counts(const struct aggregator *aggregator, struct accounting *accounting);

/* Adds those, the costly files and the owners, and begins anew with another profile. */
void aggregator_account(struct aggregator *aggregator, struct accounting *accounting,
			struct profile *next);
