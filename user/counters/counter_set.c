/*
 * All counters but a command's run from the moment that they are opened, and a first reading is
 * taken away: enabling them later could race with a fork that copies them.
 */
#include "counters/counter_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "base/log.h"
#include "counters/family.h"
#include "kernel/diagnosis.h"
#include "workload/cgroup.h"

#define MAX_ATTACH_ATTEMPTS 4

static const struct perf_event_attr no_event = { .type = PERF_TYPE_SOFTWARE,
						 .size = sizeof(no_event),
						 .config = PERF_COUNT_SW_DUMMY,
						 .disabled = true };

void counter_set_init(struct counter_set *set, const struct plan *plan,
		      struct perf_event_attr *attributes, size_t nr_events)
{
	*set = (struct counter_set){
		.plan = plan,
		.nr_events = nr_events,
		.attributes = attributes,
		.tallies = mem_zalloc(plan->sites.count * nr_events * sizeof(*set->tallies)),
	};
}

void counter_set_free(struct counter_set *set)
{
	for (size_t i = 0; set->tallies && i < set->plan->sites.count * set->nr_events; i++)
		tally_free(&set->tallies[i]);
	vec_for_each(fd, &set->cgroup_fds)
		close_p(fd);
	vec_free(&set->cgroup_fds);
	cpu_events_close(&set->cpus);
	free(set->tallies);
	free(set->attributes);
}

static int refuse(int err, enum event_scope scope)
{
	struct fault fault;

	return fault_log(diagnose_event_failure(err, scope, &fault), &fault);
}

static int open_events(struct counter_set *set, size_t site, pid_t pid, int cpu,
		       unsigned long flags)
{
	int err = 0;

	for (size_t event = 0; event < set->nr_events && !err; event++)
		if (set->attributes[event].size)
			err = tally_open(counter_set_tally(set, site, event),
					 &set->attributes[event], pid, cpu, flags);
	return err;
}

static int open_site_on_cpu(struct counter_set *set, size_t site, int cpu)
{
	int fd = set->cgroup_fds.items[site], err;

	if (set->plan->sites.items[site].kind == SITE_HOST)
		return open_events(set, site, -1, cpu, 0);
	err = fd < 0 ? 0 : open_events(set, site, fd, cpu, PERF_FLAG_PID_CGROUP);
	return err && cgroup_is_removed(fd) ? 0 : err;
}

static void close_cpu(struct counter_set *set, int cpu)
{
	for (size_t i = 0; i < set->plan->sites.count * set->nr_events; i++)
		tally_collect_cpu(&set->tallies[i], cpu);
}

static int open_cpu(void *context, int watch_fd, int cpu)
{
	struct counter_set *set = context;
	int err = 0;

	/* Any from before it went offline have stopped for good. */
	close_cpu(set, cpu);
	for (size_t site = 0; site < set->plan->sites.count && !err; site++)
		err = open_site_on_cpu(set, site, cpu);
	if (err)
		close_cpu(set, cpu);
	/* A sampler can do without a CPU that lacks the event, but a sum would be wrong. */
	return event_is_missing(err) ? -EOPNOTSUPP : err;
}

void counter_set_check_cpus(struct counter_set *set)
{
	set->has_late_cpu |= cpu_events_renew(&set->cpus);
}

/* Tells a kernel that cannot count a cgroup from one that lacks an event: both say ENOENT. */
static int check_cgroup(const struct counter_set *set, const struct site *site, int cgroup_fd)
{
	const struct hierarchy *hierarchy = set->plan->tree.hierarchy;
	scoped(close_p) int fd =
		event_open(&no_event, cgroup_fd, MAX(sched_getcpu(), 0), PERF_FLAG_PID_CGROUP);

	if (fd >= 0 || cgroup_is_removed(cgroup_fd))
		return 0;
	if (fd == -ENOENT && hierarchy->id == HIERARCHY_V2)
		return log_failure(
			fd,
			"cannot count cgroup %s: the kernel gives cgroup v2 its perf_event controller only once another has been enabled; run `echo +pids >%s/cgroup.subtree_control` on the host, or count processes with -p PID",
			site->path, hierarchy->mount);
	if (fd == -EINVAL)
		return log_failure(
			fd,
			"cannot count cgroup %s: the kernel lacks CONFIG_CGROUP_PERF; count processes with -p PID",
			site->path);
	return refuse(fd, SCOPE_CPU);
}

static int open_cgroups(struct counter_set *set)
{
	int err = 0;

	vec_for_each(site, &set->plan->sites) {
		int fd = site->directory ? open(site->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
					 : -1;

		if (site->directory && fd < 0 && errno != ENOENT)
			return errno == EMFILE
				       ? refuse(-errno, SCOPE_CPU)
				       : log_failure(-errno, "cannot open %s: %s; run as root",
						     site->directory, strerror(errno));
		vec_push(&set->cgroup_fds, fd);
		if (fd >= 0 && (err = check_cgroup(set, site, fd)))
			break;
	}
	return err;
}

static int open_cpus(struct counter_set *set)
{
	int err = open_cgroups(set);

	if (err)
		return err;
	set->cpus =
		(struct cpu_events){ .attributes = no_event, .attach = open_cpu, .context = set };
	err = cpu_events_open(&set->cpus);
	if (err == -EOPNOTSUPP)
		return log_failure(
			err,
			"some CPUs lack an event that others have; name only those that all have with -e, such as task-clock");
	if (err)
		return refuse(err, SCOPE_CPU);
	cpu_events_enable(&set->cpus);
	return 0;
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

/* Sorted. Leaves out the agent's own, and those that a cgroup's counters count already. */
static pid_vec list_threads(const struct plan *plan, const pid_vec *roots)
{
	scoped(vec_free) pid_vec processes = family_processes(roots);
	pid_vec threads = { 0 };

	vec_for_each(pid, &processes)
		if (*pid != getpid() && !plan_covers_process(plan, *pid))
			process_add_threads(*pid, &threads);
	vec_sort(&threads, compare_pids);
	return threads;
}

/*
 * A thread that begins meanwhile has inherited counters if its parent had them by then, and
 * nothing shows whether it has. So it is never given its own: the whole is tried again.
 */
static int attach(struct counter_set *set, size_t site, const pid_vec *roots)
{
	scoped(vec_free) pid_vec threads = list_threads(set->plan, roots);
	scoped(vec_free) pid_vec later = { 0 };

	for (size_t event = 0; event < set->nr_events; event++)
		tally_free(counter_set_tally(set, site, event));
	vec_for_each(thread, &threads) {
		int err = open_events(set, site, *thread, ANY_CPU, 0);

		if (err && err != -ESRCH)
			return refuse(err, SCOPE_PROCESS);
	}
	later = list_threads(set->plan, roots);
	set->nr_unsure_threads = 0;
	vec_for_each(thread, &later)
		set->nr_unsure_threads +=
			!threads.count || !bsearch(thread, threads.items, threads.count,
						   sizeof(*thread), compare_pids);
	return 0;
}

static int open_processes(struct counter_set *set, size_t site, const struct targets *targets)
{
	int err, attempts = 0;

	if (targets->is_command) {
		err = open_events(set, site, targets->processes.items[0], ANY_CPU, 0);
		return err ? refuse(err, SCOPE_OWN) : 0;
	}
	do
		err = attach(set, site, &targets->processes);
	while (!err && set->nr_unsure_threads && ++attempts < MAX_ATTACH_ATTEMPTS);
	return err;
}

int counter_set_open(struct counter_set *set, const struct targets *targets)
{
	const struct plan *plan = set->plan;
	int err = 0;

	/* On a CPU, `inherit` means nothing. */
	for (size_t event = 0; event < set->nr_events; event++) {
		set->attributes[event].inherit = true;
		set->attributes[event].disabled = targets->is_command;
		set->attributes[event].enable_on_exec = targets->is_command;
	}
	if (plan->sites.items[0].kind != SITE_PROCESSES)
		err = open_cpus(set);
	if (!err && vec_last(&plan->sites)->kind == SITE_PROCESSES)
		err = open_processes(set, plan->sites.count - 1, targets);
	return err;
}
