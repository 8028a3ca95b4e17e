#include "counters/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "counters/availability.h"
#include "counters/counter_set.h"
#include "counters/family.h"
#include "counters/host_time.h"
#include "kernel/diagnosis.h"
#include "workload/cgroup.h"

#define CHECK_INTERVAL_NS (250 * NS_PER_MS)
#define FAMILY_INTERVAL_NS NS_PER_S

struct counters {
	const struct counter_settings *settings;
	int *availability; /* of each event */
	struct plan plan;
	struct counter_set set;
	struct throttling throttling;
	pid_vec family;
	uint64_t start_ns, next_check_ns, next_family_ns;
	struct host_time host_time; /* at the start */
};

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	vec_free(&counters->family);
	throttling_free(&counters->throttling);
	counter_set_free(&counters->set);
	plan_free(&counters->plan);
	free(counters->availability);
	free(counters);
}

static bool has_cpu_counters(const struct counters *counters)
{
	return counters->plan.sites.items[0].kind != SITE_PROCESSES;
}

static bool is_task_clock(const struct event *event)
{
	return event_is_clock(event) && event->config == PERF_COUNT_SW_TASK_CLOCK;
}

static int probe_events(struct counters *counters)
{
	const event_vec *events = &counters->settings->events;
	enum event_scope scope =
		counters->settings->targets->is_command ? SCOPE_OWN : SCOPE_PROCESS;
	struct fault fault;
	int err = diagnose_event_support(&fault);

	if (err)
		return fault_log(err, &fault);
	counters->availability = mem_zalloc(events->count * sizeof(*counters->availability));
	for (size_t i = 0; i < events->count; i++) {
		int found = counters->availability[i] = availability_of(&events->items[i]);

		if (found < 0)
			return fault_log(diagnose_event_failure(
						 found,
						 has_cpu_counters(counters) ? SCOPE_CPU : scope,
						 &fault),
					 &fault);
	}
	return 0;
}

/* A rare event may stay at zero in the probe and yet count in the target, so it is opened too. */
static struct perf_event_attr *choose_attributes(struct counters *counters)
{
	const event_vec *events = &counters->settings->events;
	struct perf_event_attr *attributes = mem_zalloc(events->count * sizeof(*attributes));
	struct event clock = event_cpu_clock();
	bool is_user_only = availability_of(&clock) == AVAILABLE_USER_ONLY;

	for (size_t i = 0; i < events->count; i++) {
		int found = counters->availability[i];

		if (found == MISSING || found == KERNEL_TOO_OLD || found == KERNEL_FORBIDDEN)
			continue;
		attributes[i] = event_attributes(&events->items[i]);
		attributes[i].exclude_kernel |= is_user_only;
		attributes[i].exclude_hv |= is_user_only;
	}
	return attributes;
}

int counters_new(const struct counter_settings *settings, struct counters **ret)
{
	scoped(counters_free_p) struct counters *counters = mem_zalloc(sizeof(*counters));
	const struct targets *targets = settings->targets;
	int err;

	counters->settings = settings;
	throttling_init(&counters->throttling, &settings->host->hierarchies);
	err = plan_make(&counters->plan, targets, settings->host, settings->split)
		      ?: probe_events(counters);
	if (err)
		return err;
	if (counters->plan.is_whole_host && (err = host_time_read(&counters->host_time)))
		return log_failure(err,
				   "cannot read /proc/stat: %s; mount /proc without subset=pid",
				   strerror(-err));
	counter_set_init(&counters->set, &counters->plan, choose_attributes(counters),
			 settings->events.count);
	err = counter_set_open(&counters->set, targets);
	if (err)
		return err;

	/* A command's orphans become the agent's children, and so stay in sight. */
	if (targets->is_command && settings->follows_orphans)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	vec_append(&counters->family, targets->processes.items, targets->processes.count);
	counters->next_family_ns =
		settings->follows_orphans && !targets->is_command && !has_cpu_counters(counters)
			? 0
			: NEVER;
	*ret = take(counters);
	return 0;
}

static void for_each_tally(struct counters *counters, void (*apply)(struct tally *tally))
{
	for (size_t i = 0; i < counters->plan.sites.count * counters->set.nr_events; i++)
		apply(&counters->set.tallies[i]);
}

void counters_start(struct counters *counters)
{
	if (has_cpu_counters(counters)) {
		throttling_start(&counters->throttling);
		plan_watch_limits(&counters->plan, &counters->throttling);
	}
	if (counters->plan.is_whole_host)
		host_time_read(&counters->host_time);
	counters->start_ns = clock_now_ns();
	counters->next_check_ns = counters->start_ns + CHECK_INTERVAL_NS;
	for_each_tally(counters, tally_start);
}

static void refresh_family(struct counters *counters)
{
	const struct counter_settings *settings = counters->settings;
	bool has_adopted = settings->targets->is_command && settings->follows_orphans;
	pid_t self = getpid();
	scoped(vec_free) pid_vec alive =
		family_processes(has_adopted ? &(pid_vec){ &self, 1, 1 } : &counters->family);

	counters->family.count = 0;
	vec_for_each(pid, &alive)
		if (*pid != self)
			vec_push(&counters->family, *pid);
}

pid_vec counters_followed(struct counters *counters)
{
	pid_vec copy = { 0 };

	refresh_family(counters);
	vec_append(&copy, counters->family.items, counters->family.count);
	return copy;
}

/* The command itself is left for whoever wants its status. */
static void reap_orphans(pid_t command)
{
	for (;;) {
		siginfo_t child = { 0 };

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) || !child.si_pid ||
		    child.si_pid == command)
			return;
		waitpid(child.si_pid, NULL, 0);
	}
}

uint64_t counters_run(struct counters *counters)
{
	const struct targets *targets = counters->settings->targets;
	uint64_t now_ns = clock_now_ns();

	if (targets->is_command)
		reap_orphans(targets->processes.items[0]);
	if (now_ns >= counters->next_family_ns) {
		refresh_family(counters);
		counters->next_family_ns = now_ns + FAMILY_INTERVAL_NS;
	}
	if (!has_cpu_counters(counters))
		return counters->next_family_ns;
	if (now_ns >= counters->next_check_ns) {
		counter_set_check_cpus(&counters->set);
		throttling_poll(&counters->throttling);
		counters->next_check_ns = clock_now_ns() + CHECK_INTERVAL_NS;
	}
	return counters->next_check_ns;
}

static struct count *count_at(const struct counters *counters, size_t site, size_t event)
{
	return &counter_set_tally(&counters->set, site, event)->count;
}

static void collect_tallies(struct counters *counters)
{
	size_t nr_tallies = counters->plan.sites.count * counters->set.nr_events;
	bool any_took_turns = false;

	for (size_t i = 0; i < nr_tallies; i++)
		any_took_turns |= tally_has_taken_turns(&counters->set.tallies[i]);
	for (size_t i = 0; i < nr_tallies; i++)
		tally_collect(&counters->set.tallies[i], any_took_turns);
}

static void leave_out_idle_time(struct counters *counters)
{
	const event_vec *events = &counters->settings->events;
	struct host_time now = counters->host_time;
	uint64_t used_ns;

	host_time_read(&now);
	used_ns = host_time_used_ns(&counters->host_time, &now, counters->set.has_late_cpu);
	for (size_t event = 0; event < events->count; event++)
		if (is_task_clock(&events->items[event]))
			*count_at(counters, 0, event) = (struct count){ .scaled = used_ns };
}

static void add_totals(struct counters *counters, struct counts *counts)
{
	const event_vec *events = &counters->settings->events;

	counts->totals = mem_zalloc(events->count * sizeof(*counts->totals));
	for (size_t event = 0; event < events->count; event++) {
		int *found = &counters->availability[event];

		for (size_t site = 0; site < counters->plan.sites.count; site++)
			if (counters->plan.sites.items[site].parent < 0)
				count_add(&counts->totals[event], count_at(counters, site, event));
		if (*found == STUCK_AT_ZERO && count_value(&counts->totals[event]))
			*found = counters->set.attributes[event].exclude_kernel ==
						 events->items[event].exclude_kernel
					 ? AVAILABLE
					 : AVAILABLE_USER_ONLY;
		vec_push(&counts->events, { events->items[event],
					    *found == AVAILABLE || *found == AVAILABLE_USER_ONLY,
					    *found == AVAILABLE_USER_ONLY });
	}
}

static int compare_busiest_first(const void *a, const void *b, void *event)
{
	const struct count_row *x = a, *y = b;

	return COMPARE(count_value(&y->counts[*(size_t *)event]),
		       count_value(&x->counts[*(size_t *)event]))
		       ?: strcmp(x->name, y->name);
}

/* A site's counters count the sites below it too. Those come later, and are still whole. */
static void keep_own_counts(struct counters *counters)
{
	for (size_t site = 0; site < counters->plan.sites.count; site++) {
		int parent = counters->plan.sites.items[site].parent;

		for (size_t event = 0; parent >= 0 && event < counters->set.nr_events; event++)
			count_subtract(count_at(counters, parent, event),
				       count_at(counters, site, event));
	}
}

static void add_rows(struct counters *counters, struct counts *counts)
{
	size_t nr_events = counts->events.count, leading = 0;

	keep_own_counts(counters);
	for (size_t i = 0; i < counters->plan.sites.count; i++) {
		const struct site *site = &counters->plan.sites.items[i];
		scoped(free_p) struct count *own = mem_zalloc(nr_events * sizeof(*own));
		bool is_worth_a_row = site->is_container;

		for (size_t event = 0; event < nr_events; event++) {
			own[event] = *count_at(counters, i, event);
			is_worth_a_row |= count_value(&own[event]) || !count_is_known(&own[event]);
		}
		if (is_worth_a_row)
			vec_push(&counts->rows,
				 { mem_strdup(site->name),
				   site->path ? mem_strdup(site->path) : NULL, take(own) });
	}
	while (leading + 1 < nr_events && !counts->events.items[leading].is_supported)
		leading++;
	vec_sort_with(&counts->rows, compare_busiest_first, &leading);
}

static void note_removed_cgroups(const struct counters *counters, struct counts *counts)
{
	const char *first = NULL;
	size_t nr_removed = 0;

	for (size_t i = 0; i < counters->set.cgroup_fds.count; i++) {
		const struct site *site = &counters->plan.sites.items[i];

		if (site->kind == SITE_CGROUP && site->parent < 0 &&
		    cgroup_is_removed(counters->set.cgroup_fds.items[i])) {
			first = first ?: site->name;
			nr_removed++;
		}
	}
	if (first)
		vec_push(
			&counts->notes,
			mem_format(
				"the cgroup of %s%s was removed, and its counts end there; to count across restarts, give the cgroup above it",
				first, nr_removed > 1 ? ", among others," : ""));
}

static void add_notes(const struct counters *counters, struct counts *counts)
{
	bool has_taken_turns = false;

	for (enum availability each = AVAILABLE; each <= KERNEL_FORBIDDEN; each++) {
		char *note = availability_explain(each, &counters->settings->events,
						  counters->availability);

		if (note)
			vec_push(&counts->notes, note);
	}
	for (size_t i = 0; i < counters->plan.sites.count * counters->set.nr_events; i++)
		has_taken_turns |= count_running_share(&counters->set.tallies[i].count) < 1 &&
				   counts->events.items[i % counters->set.nr_events].is_supported;
	if (has_taken_turns)
		vec_push(
			&counts->notes,
			mem_strdup(
				"events took turns on the CPU's counters: a scaled count is an estimate, and one that is `not counted` had no turn; name fewer with -e, or count for longer"));
	if (counters->set.nr_unsure_threads)
		vec_push(
			&counts->notes,
			mem_format(
				"%zu threads began while the counters were being opened, and may be missed; count their cgroup with --cgroup",
				counters->set.nr_unsure_threads));
	if (counters->set.has_late_cpu)
		vec_push(
			&counts->notes,
			mem_strdup(
				"a CPU came online, and up to half a second of its events may be missed"));
	note_removed_cgroups(counters, counts);
}

void counters_finish(struct counters *counters, struct counts *ret)
{
	*ret = (struct counts){ .elapsed_ns = clock_now_ns() - counters->start_ns,
				.is_split = counters->settings->split };
	for_each_tally(counters, tally_stop);
	collect_tallies(counters);
	if (counters->plan.is_whole_host)
		leave_out_idle_time(counters);
	throttling_stop(&counters->throttling);
	throttling_account(&counters->throttling, &ret->throttling);
	add_totals(counters, ret);
	if (ret->is_split)
		add_rows(counters, ret);
	add_notes(counters, ret);
}
