#include "cgroups/set_name.h"

#define MAX_RETRY_NS (30 * NS_PER_S)
/* About 13 s of retries, for which a container without a name is sampled in case it is wanted. */
#define MAX_UNDECIDED_TRIES 10
#define MAX_TRIES_ONCE_GONE 12 /* about a minute */

void set_name_tell_backend(const struct cgroup_sets *sets, const struct cgroup_set *set)
{
	uint8_t flags =
		CGROUP_SET_SENT | (set->flags & (CGROUP_SET_IN_TARGET | CGROUP_SET_UNDECIDED));

	if (sets->backend.set_flags)
		sets->backend.set_flags(sets->backend.context, set->id, flags);
}

static void watch_limits(struct cgroup_sets *sets, const struct cgroup_set *set,
			 const char *container_path)
{
	if (set->flags & (CGROUP_SET_IN_TARGET | CGROUP_SET_CHOSEN))
		throttling_watch(&sets->throttling, &set->placement, container_path,
				 set->container ? set->container->name : NULL);
}

path_list set_name_candidates(const struct cgroup_sets *sets, const struct cgroup_set *set)
{
	path_list own = { 0 };

	if (!set->own_path)
		return placement_candidates(&set->placement, &sets->settings.host->hierarchies);
	vec_push(&own, set->own_path);
	return own;
}

static bool is_selected(const struct cgroup_sets *sets, const struct cgroup_set *set,
			const struct identity *identity)
{
	vec_for_each(selector, &sets->settings.targets->selectors)
		vec_for_each(member, &set->placement)
			if (selector_covers(selector, identity, member->path))
				return true;
	return false;
}

static bool is_gone(const struct cgroup_sets *sets, const struct cgroup_set *set)
{
	vec_for_each(hierarchy, &sets->settings.host->hierarchies) {
		const struct membership *member = placement_find(&set->placement, hierarchy->id);
		scoped(free_p) char *directory =
			member ? hierarchy_directory(hierarchy, member->path, member->id) : NULL;

		if (member && hierarchy->shows_all && !directory)
			return true;
	}
	return false;
}

static bool is_worth_retrying(const struct cgroup_sets *sets, const struct cgroup_set *set,
			      const struct identity *identity)
{
	if (!identity->may_improve || !*identity->id)
		return identity->may_improve && set->nr_tries < MAX_UNDECIDED_TRIES;
	return set->nr_tries < MAX_TRIES_ONCE_GONE || !is_gone(sets, set);
}

void set_name_end_hurry(struct cgroup_sets *sets, struct cgroup_set *set)
{
	sets->nr_hurried -= set->is_hurried;
	set->is_hurried = false;
}

void set_name_apply(struct cgroup_sets *sets, struct cgroup_set *set, const path_list *paths,
		    const struct resolution *resolution, enum trouble trouble)
{
	const struct identity *identity = &resolution->identity;
	bool may_improve =
		is_worth_retrying(sets, set, identity) || (trouble && !is_gone(sets, set));
	uint64_t wait_ns = FIRST_RETRY_NS << MIN(set->nr_tries, 16);
	scoped(free_p) char *container_path = NULL;
	uint8_t old_flags = set->flags;

	/* Once a container is gone so are its files, and a later answer knows less than an earlier.
	 */
	if (identity->runtime != RUNTIME_NONE && paths->count &&
	    (!set->container || *identity->container || *identity->pod)) {
		container_labels_free(set->container);
		set->container = container_labels_new(identity);
		container_path = mem_format("%.*s", (int)identity->root_length,
					    paths->items[resolution->path_index]);
	}
	if (is_selected(sets, set, identity))
		set->flags = (set->flags & ~CGROUP_SET_UNDECIDED) | CGROUP_SET_IN_TARGET;
	else if (!may_improve || set->nr_tries >= MAX_UNDECIDED_TRIES)
		set->flags &= ~CGROUP_SET_UNDECIDED;
	if (set->flags & ~old_flags & CGROUP_SET_IN_TARGET)
		sets->nr_named_late += set->nr_dropped;
	if (set->flags != old_flags)
		set_name_tell_backend(sets, set);
	if (!set->nr_tries || container_path || set->flags != old_flags)
		watch_limits(sets, set, container_path);
	set_name_end_hurry(sets, set);
	if (trouble && !is_gone(sets, set)) {
		trouble_back_off(trouble, &set->after_failure, clock_now_ns(),
				 sets->settings.longest_wait_ns);
		set->retry_at_ns = set->after_failure.until_ns;
		return;
	}
	set->after_failure = (struct backoff){ 0 };
	set->nr_tries += set->nr_tries < UINT8_MAX;
	set->retry_at_ns = may_improve ? clock_now_ns() + MIN(wait_ns, MAX_RETRY_NS) : 0;
}

/* What was found when the targets were, if `path` is that of one of them. */
static const struct identity *known_container(const struct cgroup_sets *sets,
					      const struct cgroup_set *set, const char *path)
{
	vec_for_each(member, &set->placement) {
		if (strcmp(member->path, path) != 0)
			continue;
		vec_for_each(target, &sets->settings.targets->cgroups)
			if (target->id == member->id && target->hierarchy == member->hierarchy &&
			    target->container)
				return target->container;
		break;
	}
	return NULL;
}

/* A task in the root of every hierarchy is in no container. */
void set_name_settle_without_asking(struct cgroup_sets *sets, struct cgroup_set *set)
{
	scoped(vec_free) path_list paths = set_name_candidates(sets, set);
	const struct identity *known =
		paths.count ? known_container(sets, set, paths.items[0]) : &(struct identity){ 0 };

	if (known)
		set_name_apply(sets, set, &paths, &(struct resolution){ *known }, TROUBLE_NONE);
}
