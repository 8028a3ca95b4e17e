/* What an answer means for one cgroup set: its name, whether it is a target, when to ask again. */
#pragma once

#include "cgroups/state.h"

/* The paths that may be a container's. The caller frees the list, but not the paths. */
path_list set_name_candidates(const struct cgroup_sets *sets, const struct cgroup_set *set);

/* After trouble, the resolution is what the paths alone say. Sets retry_at_ns. */
void set_name_apply(struct cgroup_sets *sets, struct cgroup_set *set, const path_list *paths,
		    const struct resolution *resolution, enum trouble trouble);

/* Applies an answer that is known already, if there is one. */
void set_name_settle_without_asking(struct cgroup_sets *sets, struct cgroup_set *set);

/* Has the backend treat the set's samples as its flags now say. */
void set_name_tell_backend(const struct cgroup_sets *sets, const struct cgroup_set *set);

/* The end of the interval no longer waits for this set's name. */
void set_name_end_hurry(struct cgroup_sets *sets, struct cgroup_set *set);
