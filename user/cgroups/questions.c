/* When the resolver is asked, and about which cgroup sets. cgroup_sets.h declares these. */
#include "cgroups/set_name.h"

/*
 * Waking up costs more than finding a name. So after a burst of questions, cgroup sets are gathered
 * for a while: briefly enough for a container that lives half a second.
 */
#define QUESTIONS_IN_BURST 32
#define GATHERING_NS (200 * NS_PER_MS)

/* A cgroup set that has been forgotten has no paths. */
static struct question question_of(const struct cgroup_sets *sets, const u64_vec *ids)
{
	struct question question = { .count = ids->count };

	for (size_t i = 0; i < ids->count; i++) {
		const struct cgroup_set *set = map_find(&sets->by_id, &ids->items[i]);

		if (set)
			question.tasks[i] = set_name_candidates(sets, set);
	}
	return question;
}

/*
 * Called once the resolver has timed out, so that the end of an interval does not wait for it
 * again. The sets that were still to be hurried are named by their paths for now.
 */
static void give_up_hurry(struct cgroup_sets *sets)
{
	map_for_each(struct cgroup_set, set, &sets->by_id) {
		scoped(vec_free) path_list paths = { 0 };
		struct resolution resolution;

		if (!set->is_hurried)
			continue;
		paths = set_name_candidates(sets, set);
		resolution = resolver_guess(&paths);
		set_name_apply(sets, set, &paths, &resolution, TROUBLE_TIMED_OUT);
	}
}

static bool collect(struct cgroup_sets *sets)
{
	scoped(question_free) struct question question = question_of(sets, &sets->asked);
	struct resolution answer[RESOLVER_MAX_TASKS];
	enum trouble trouble;

	if (!resolver_collect(&sets->resolver, &question, false, answer))
		return false;
	trouble = sets->resolver.trouble;
	for (size_t i = 0; i < question.count; i++) {
		struct cgroup_set *set = map_find(&sets->by_id, &sets->asked.items[i]);

		if (!set || !set->is_complete)
			continue;
		/* A file that crashes the worker must cost only its own container's name. */
		if (trouble == TROUBLE_CRASHED && question.count > 1) {
			set->after_failure.nr_failures++;
			vec_push(&sets->due, set->id);
			continue;
		}
		set_name_apply(sets, set, &question.tasks[i], &answer[i], trouble);
		if (set->retry_at_ns) {
			vec_push(&sets->waiting, set->id);
			sets->next_retry_ns = MIN(sets->next_retry_ns, set->retry_at_ns);
		}
	}
	sets->asked.count = 0;
	if (trouble == TROUBLE_TIMED_OUT)
		give_up_hurry(sets);
	return true;
}

static void queue_retries(struct cgroup_sets *sets, uint64_t now_ns)
{
	size_t nr_kept = 0;

	sets->next_retry_ns = NEVER;
	vec_for_each(id, &sets->waiting) {
		const struct cgroup_set *set = map_find(&sets->by_id, id);

		if (set && set->retry_at_ns > now_ns && !set->is_hurried) {
			sets->waiting.items[nr_kept++] = *id;
			sets->next_retry_ns = MIN(sets->next_retry_ns, set->retry_at_ns);
		} else {
			vec_push(&sets->due, *id);
		}
	}
	sets->waiting.count = nr_kept;
}

/* Takes the first that are due, and drops those that were settled or forgotten meanwhile. */
static void ask(struct cgroup_sets *sets)
{
	scoped(question_free) struct question question = { 0 };
	u64_vec *due = &sets->due, *asked = &sets->asked;
	size_t nr_taken = 0;
	bool is_alone = false;

	for (; nr_taken < due->count && asked->count < RESOLVER_MAX_TASKS && !is_alone;
	     nr_taken++) {
		struct cgroup_set *set = map_find(&sets->by_id, &due->items[nr_taken]);

		if (set && set->retry_at_ns)
			set_name_settle_without_asking(sets, set);
		if (!set || !set->retry_at_ns)
			continue;
		is_alone = set->after_failure.nr_failures;
		if (is_alone && asked->count)
			break;
		vec_push(asked, set->id);
	}
	due->count -= nr_taken;
	memmove(due->items, due->items + nr_taken, due->count * sizeof(*due->items));
	question = question_of(sets, asked);
	if (question.count)
		resolver_ask(&sets->resolver, &question);
}

static uint64_t gathering_ends_ns(const struct cgroup_sets *sets)
{
	if (sets->nr_hurried)
		return 0;
	return sets->burst_restored_ns -
	       MIN(sets->burst_restored_ns, QUESTIONS_IN_BURST * GATHERING_NS);
}

static uint64_t ask_and_collect(struct cgroup_sets *sets, uint64_t now_ns)
{
	for (;;) {
		if (sets->asked.count && !collect(sets))
			return now_ns + RESOLVER_CHECK_NS;
		if (now_ns >= MAX(sets->next_retry_ns, gathering_ends_ns(sets)))
			queue_retries(sets, now_ns);
		if (now_ns < gathering_ends_ns(sets) && sets->due.count < RESOLVER_MAX_TASKS)
			return gathering_ends_ns(sets);
		if (!sets->due.count)
			return sets->next_retry_ns;
		if (now_ns >= gathering_ends_ns(sets) && !sets->nr_hurried)
			sets->burst_restored_ns =
				MAX(sets->burst_restored_ns, now_ns) + GATHERING_NS;
		ask(sets);
	}
}

uint64_t cgroup_sets_run(struct cgroup_sets *sets)
{
	uint64_t now_ns = clock_now_ns(), next_ns = ask_and_collect(sets, now_ns);
	bool were_waiting = sets->backend.state->cgroup_sets_can_wait;
	bool can_wait = now_ns < gathering_ends_ns(sets);

	sets->backend.state->cgroup_sets_can_wait = can_wait;
	if (can_wait)
		return MIN(next_ns, gathering_ends_ns(sets));
	/*
	 * Until now BPF reported new cgroup sets without waking the agent, so look once more soon.
	 */
	return were_waiting ? MIN(next_ns, now_ns + FIRST_RETRY_NS) : next_ns;
}

void cgroup_sets_hurry(struct cgroup_sets *sets, bool again)
{
	map_for_each(struct cgroup_set, set, &sets->by_id) {
		bool was_asked = set->nr_tries || set->after_failure.until_ns;

		if (!set->retry_at_ns || set->is_hurried || (was_asked && !again))
			continue;
		set->is_hurried = true;
		sets->nr_hurried++;
		sets->next_retry_ns = 0;
	}
}

bool cgroup_sets_are_hurrying(const struct cgroup_sets *sets)
{
	return sets->nr_hurried;
}
