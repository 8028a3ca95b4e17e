#include "backend/perf/perf_cgroups.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

#define REREAD_TASK_NS (20 * NS_PER_MS)
#define REJUDGE_NS NS_PER_S /* a path may come to lead to another cgroup */
#define ROOT_KEY 2	    /* the others are odd */
#define UNUSED_NS (60 * NS_PER_S)

struct known_set {
	uint64_t key; /* a hash of the text */
	char *text;   /* of /proc/TID/cgroup */
	uint64_t id;
	membership_vec placement;
	u32_vec member_flags;
	unsigned int flags;
	uint64_t judged_ns;
	uint64_t used_ns;
};

struct set_of_cgroup {
	uint64_t cgroup_id;
	uint64_t key;
};

void perf_cgroups_init(struct perf_cgroups *sets, const struct backend *backend)
{
	*sets = (struct perf_cgroups){ .backend = backend,
				       .by_key = MAP_OF(struct known_set, key),
				       .by_cgroup_id = MAP_OF(struct set_of_cgroup, cgroup_id) };
	cgroup_view_init(&sets->view, &backend->settings->host.hierarchies);
}

static void known_set_free(struct known_set *set)
{
	free(set->text);
	placement_free(&set->placement);
	vec_free(&set->member_flags);
}

void perf_cgroups_free(struct perf_cgroups *sets)
{
	map_for_each(struct known_set, set, &sets->by_key)
		known_set_free(set);
	map_free(&sets->by_key);
	map_free(&sets->by_cgroup_id);
	cgroup_view_free(&sets->view);
}

static uint64_t remember(struct perf_cgroups *sets, uint64_t key, const char *text)
{
	struct known_set *set = map_insert(&sets->by_key, &key, NULL);

	set->text = set->text ?: mem_strdup(text);
	set->used_ns = clock_now_ns();
	return key;
}

uint64_t perf_cgroups_root(struct perf_cgroups *sets)
{
	return remember(sets, ROOT_KEY, "");
}

/* -ESRCH, among others, if the task is gone. On v1, one that is exiting shows as in the root. */
static int read_key(struct perf_cgroups *sets, const struct task *task, uint64_t *ret)
{
	scoped(vec_free) char_vec text = { 0 };
	struct process process = { 0 };
	int err = task->has_exited ? -ESRCH : process_read_file((pid_t)task->tid, "cgroup", &text);
	uint64_t key;

	if (err)
		return err;
	key = hash_bytes(text.items, text.count) | 1;
	if (key != task->cgroup_set.key)
		err = process_read((pid_t)task->tid, &process);
	if (err || process.is_exiting)
		return err ?: -ESRCH;
	*ret = remember(sets, key, text.items);
	return 0;
}

static bool is_target(const struct targets *targets, uint32_t hierarchy, uint64_t id)
{
	vec_for_each(cgroup, &targets->cgroups)
		if (cgroup->hierarchy == hierarchy && cgroup->id == id)
			return true;
	return false;
}

/* `ancestry` has the IDs of the member and of each cgroup above it, with 0 for one that is gone. */
static bool is_within(const struct target_path *target, const struct membership *member,
		      const u64_vec *ancestry)
{
	const char *below = strchr(member->path, '\0');

	if (member->hierarchy != target->hierarchy)
		return false;
	vec_for_each(id, ancestry) {
		if (*id == target->top_id)
			return text_after_path(below, target->below_top);
		below = memrchr(member->path, '/', below - member->path);
		if (!below)
			break;
	}
	return false;
}

static unsigned int judge_member(const struct perf_cgroups *sets, const struct membership *member)
{
	const struct targets *targets = &sets->backend->settings->targets;
	scoped(vec_free) u64_vec ids = { 0 };

	if (targets->cgroups.count)
		ids = cgroup_view_ancestry(&sets->view, member);
	vec_for_each(id, &ids)
		if (is_target(targets, member->hierarchy, *id))
			return CGROUP_SET_IN_TARGET;
	vec_for_each(path, &targets->paths)
		if (is_within(path, member, &ids))
			return CGROUP_SET_IN_TARGET;
	/* One that is gone already has no ID, but was no target when the capture began. */
	vec_for_each(newest, &targets->newest_cgroups)
		if (newest->hierarchy == member->hierarchy &&
		    (member->id > newest->id || !member->id))
			return CGROUP_SET_UNDECIDED;
	return 0;
}

static void judge(const struct perf_cgroups *sets, struct known_set *set)
{
	membership_vec placement = cgroup_view_read(&sets->view, set->text);

	/* A removed cgroup's path gives no ID, so keep the ID that it had before. */
	vec_for_each(member, &placement) {
		const struct membership *before =
			placement_find(&set->placement, member->hierarchy);

		if (!member->id && before && before->id) {
			placement_free(&placement);
			return;
		}
	}
	placement_free(&set->placement);
	set->placement = placement;
	set->member_flags.count = set->flags = 0;
	set->id = set->key;
	vec_for_each(member, &placement) {
		vec_push(&set->member_flags, judge_member(sets, member));
		set->flags |= *vec_last(&set->member_flags);
		set->id = hash_bytes((uint64_t[]){ set->id, member->id }, 2 * sizeof(uint64_t));
	}
	if (set->flags & CGROUP_SET_IN_TARGET)
		set->flags = CGROUP_SET_IN_TARGET;
}

static void judge_if_due(const struct perf_cgroups *sets, struct known_set *set)
{
	set->used_ns = clock_now_ns();
	if (set->judged_ns && set->used_ns < set->judged_ns + REJUDGE_NS)
		return;
	judge(sets, set);
	set->judged_ns = set->used_ns;
}

uint64_t perf_cgroups_by_cgroup(struct perf_cgroups *sets, uint64_t cgroup_id)
{
	bool is_new;
	struct set_of_cgroup *known = map_insert(&sets->by_cgroup_id, &cgroup_id, &is_new);
	scoped(free_p) char *text = is_new ? cgroup_view_describe(&sets->view, cgroup_id) : NULL;

	if (text)
		known->key = remember(sets, hash_bytes(text, strlen(text)) | 1, text);
	return known->key;
}

void perf_cgroups_on_new(struct perf_cgroups *sets, uint64_t cgroup_id, const char *path)
{
	scoped(free_p) char *text = NULL;
	struct set_of_cgroup *known;
	struct known_set *set;

	/*
	 * perf's path begins at the hierarchy's root. If only a part is mounted, the two cannot be
	 * matched.
	 */
	if (!hierarchies_find(sets->view.hierarchies, "perf_event")->shows_all)
		return;
	text = cgroup_view_describe_path(&sets->view, path);
	known = map_insert(&sets->by_cgroup_id, &cgroup_id, NULL);
	known->key = remember(sets, hash_bytes(text, strlen(text)) | 1, text);
	set = map_find(&sets->by_key, &known->key);
	set->judged_ns = 0;
}

/* Whether a task that was in the cgroup set with this key is known to have left it. */
static bool has_left(struct perf_cgroups *sets, uint64_t key, uint64_t cgroup_id)
{
	const struct hierarchy *hierarchy = hierarchies_find(sets->view.hierarchies, "perf_event");
	struct known_set *set = map_find(&sets->by_key, &key);
	const struct membership *member;

	if (!set)
		return true;
	judge_if_due(sets, set);
	member = placement_find(&set->placement, hierarchy->id);
	if (!member || member->id == cgroup_id)
		return false;
	judge(sets, set); /* its path may have come to lead to a new cgroup */
	member = placement_find(&set->placement, hierarchy->id);
	return member && member->id && member->id != cgroup_id;
}

static bool can_open_files(void)
{
	scoped(close_p) int fd = open("/proc", O_PATH | O_CLOEXEC);

	return fd >= 0;
}

/* For a task that /proc did not show. Looks for its cgroup only with may_search. 0 if unknown. */
static uint64_t infer_key(struct perf_cgroups *sets, const struct task *task, uint64_t cgroup_id,
			  bool may_search)
{
	const struct set_of_cgroup *known;

	if (!cgroup_id || cgroup_id == task->cgroup_set.cgroup_id ||
	    !has_left(sets, task->cgroup_set.key, cgroup_id))
		return task->cgroup_set.key;
	if (may_search)
		return perf_cgroups_by_cgroup(sets, cgroup_id);
	known = map_find(&sets->by_cgroup_id, &cgroup_id);
	return known ? known->key : 0;
}

bool perf_cgroups_update(struct perf_cgroups *sets, struct task *task, uint64_t cgroup_id)
{
	bool is_news = cgroup_id && cgroup_id != task->cgroup_set.cgroup_id, is_short_of_files;
	uint64_t now_ns = clock_now_ns(), key = 0;
	int err;

	if (!is_news && task->cgroup_set.read_ns &&
	    now_ns < task->cgroup_set.read_ns + REREAD_TASK_NS)
		return true;
	err = read_key(sets, task, &key);
	/* A task that has exited needs no descriptor so far, but a search for its cgroup does. */
	is_short_of_files = err == -EMFILE || err == -ENFILE || (err && !can_open_files());
	if (err)
		key = infer_key(sets, task, cgroup_id, !is_short_of_files);
	else if (is_news && !has_left(sets, key, cgroup_id))
		((struct set_of_cgroup *)map_insert(&sets->by_cgroup_id, &cgroup_id, NULL))->key =
			key;
	if (!key && is_short_of_files)
		return false;
	/*
	 * Only a sample carries a cgroup ID. Without one, keep the old ID if the cgroup set is
	 * unchanged.
	 */
	if (!cgroup_id && key == task->cgroup_set.key)
		cgroup_id = task->cgroup_set.cgroup_id;
	task->cgroup_set = (struct task_cgroup_set){ key, cgroup_id, now_ns };
	return true;
}

static void report(struct cgroup_sets *to, const struct known_set *set, bool is_chosen)
{
	for (size_t i = 0; i < set->placement.count; i++) {
		const struct membership *member = &set->placement.items[i];

		if (set->member_flags.items[i] || strcmp(member->path, "/") != 0)
			cgroup_sets_on_cgroup(to, set->id, member, set->member_flags.items[i]);
	}
	cgroup_sets_on_set(to, set->id, set->flags | (is_chosen ? CGROUP_SET_CHOSEN : 0));
}

unsigned int perf_cgroups_classify(struct perf_cgroups *sets, uint64_t key, bool is_chosen,
				   uint64_t *ret_id)
{
	struct known_set *set = map_find(&sets->by_key, &key);
	struct cgroup_sets *reported = sets->backend->cgroup_sets;

	*ret_id = 0;
	if (!set)
		return 0;
	judge_if_due(sets, set);
	*ret_id = set->id;
	if (!cgroup_sets_flags(reported, set->id) && (is_chosen || set->flags))
		report(reported, set, is_chosen);
	return cgroup_sets_flags(reported, set->id) | (set->flags & CGROUP_SET_IN_TARGET);
}

static bool keep_if_used(void *entry, void *context)
{
	struct known_set *set = entry;

	if (clock_now_ns() < set->used_ns + UNUSED_NS)
		return true;
	known_set_free(set);
	return false;
}

void perf_cgroups_prune(struct perf_cgroups *sets)
{
	size_t limit = sets->backend->settings->limits.cgroups;

	if (sets->by_key.count > limit)
		map_filter(&sets->by_key, keep_if_used, NULL);
	if (sets->by_cgroup_id.count > limit)
		map_free(&sets->by_cgroup_id);
}
