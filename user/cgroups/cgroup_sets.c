#include "cgroups/cgroup_sets.h"

#include "cgroups/set_name.h"

struct cgroup_sets *cgroup_sets_new(struct cgroup_backend backend, struct cgroup_settings settings,
				    int epoll_fd)
{
	struct cgroup_sets *sets = mem_zalloc(sizeof(*sets));

	*sets = (struct cgroup_sets){
		.backend = backend,
		.settings = settings,
		.by_id = MAP_OF(struct cgroup_set, id),
		.next_retry_ns = NEVER,
		.resolver = { settings.host->root, epoll_fd },
	};
	throttling_init(&sets->throttling, &settings.host->hierarchies);
	return sets;
}

static void cgroup_set_free(struct cgroup_set *set)
{
	placement_free(&set->placement);
	free(set->own_path);
	container_labels_free(set->container);
}

void cgroup_sets_free(struct cgroup_sets *sets)
{
	if (!sets)
		return;
	resolver_free(&sets->resolver);
	throttling_free(&sets->throttling);
	map_for_each(struct cgroup_set, set, &sets->by_id)
		cgroup_set_free(set);
	map_free(&sets->by_id);
	vec_free(&sets->due);
	vec_free(&sets->asked);
	vec_free(&sets->waiting);
	free(sets);
}

static bool was_given_by_path(const struct targets *targets, uint32_t hierarchy)
{
	vec_for_each(cgroup, &targets->cgroups)
		if (cgroup->hierarchy == hierarchy && !cgroup->by_name)
			return true;
	return false;
}

static void forget_all(const struct cgroup_sets *sets)
{
	if (sets->backend.forget_all)
		sets->backend.forget_all(sets->backend.context);
}

void cgroup_sets_on_cgroup(struct cgroup_sets *sets, uint64_t id, const struct membership *member,
			   unsigned int flags)
{
	struct cgroup_set *set = map_insert(&sets->by_id, &id, NULL);

	set->is_stale = false;
	if (set->is_complete)
		return;
	placement_add(&set->placement, member->hierarchy, member->id, member->path);
	if (flags & CGROUP_SET_IN_TARGET && !set->own_path &&
	    was_given_by_path(sets->settings.targets, member->hierarchy))
		set->own_path = mem_strdup(member->path);
}

void cgroup_sets_on_set(struct cgroup_sets *sets, uint64_t id, unsigned int flags)
{
	struct cgroup_set *set = map_insert(&sets->by_id, &id, NULL);

	set->is_stale = false;
	if (set->is_complete) { /* the backend has forgotten it */
		if (flags & ~set->flags & CGROUP_SET_UNDECIDED)
			set_name_tell_backend(sets, set);
		return;
	}
	set->is_complete = true;
	set->flags = flags;
	set->retry_at_ns = 1;
	vec_push(&sets->due, set->id);
}

unsigned int cgroup_sets_flags(const struct cgroup_sets *sets, uint64_t id)
{
	const struct cgroup_set *set = map_find(&sets->by_id, &id);

	return set && !set->is_stale ? set->flags | CGROUP_SET_SENT : 0;
}

void cgroup_sets_tidy(struct cgroup_sets *sets)
{
	throttling_poll(&sets->throttling);
	if (sets->backend.state->cgroup_sets_full) {
		forget_all(sets);
		sets->backend.state->cgroup_sets_full = false;
	}
}

struct owner cgroup_sets_owner(const struct cgroup_sets *sets, uint64_t id)
{
	const struct cgroup_set *set = map_find(&sets->by_id, &id);

	if (!set)
		return owner_of("[unknown]", &(membership_vec){ 0 }, NULL);
	return owner_of(
		set->own_path ?: placement_path(&set->placement, &sets->settings.host->hierarchies),
		&set->placement, set->container);
}

bool cgroup_sets_accept(struct cgroup_sets *sets, uint64_t id, uint64_t samples)
{
	struct cgroup_set *set = map_find(&sets->by_id, &id);

	if (set && !(set->flags & CGROUP_SET_IN_TARGET))
		set->nr_dropped += samples;
	return set && set->flags & CGROUP_SET_IN_TARGET;
}

bool cgroup_sets_need_trim(const struct cgroup_sets *sets)
{
	return sets->by_id.count > sets->count_after_trim + MAX(sets->settings.max_sets, 64);
}

void cgroup_sets_begin_trim(struct cgroup_sets *sets)
{
	if (!cgroup_sets_need_trim(sets))
		return;
	map_for_each(struct cgroup_set, set, &sets->by_id)
		set->is_stale = true;
	forget_all(sets);
}

static bool keep_if_fresh(void *entry, void *sets)
{
	struct cgroup_set *set = entry;

	if (!set->is_stale)
		return true;
	set_name_end_hurry(sets, set);
	cgroup_set_free(set);
	return false;
}

void cgroup_sets_end_trim(struct cgroup_sets *sets)
{
	size_t count = sets->by_id.count;

	map_filter(&sets->by_id, keep_if_fresh, sets);
	if (sets->by_id.count < count || cgroup_sets_need_trim(sets))
		sets->count_after_trim = sets->by_id.count;
}

size_t cgroup_sets_count(const struct cgroup_sets *sets)
{
	return sets->by_id.count;
}

void cgroup_sets_start_watching(struct cgroup_sets *sets)
{
	throttling_start(&sets->throttling);
}

void cgroup_sets_account_throttling(struct cgroup_sets *sets, struct accounting *accounting)
{
	throttling_stop(&sets->throttling);
	throttling_account(&sets->throttling, accounting);
	throttling_resume(&sets->throttling);
}

void cgroup_sets_account_losses(struct cgroup_sets *sets, struct accounting *accounting)
{
	accounting->samples += sets->nr_named_late;
	accounting_add_reason(&accounting->lost, "named_late", sets->nr_named_late);
	sets->nr_named_late = 0;
}
