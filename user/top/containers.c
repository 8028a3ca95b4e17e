#include "top/containers.h"

#include "base/clock.h"

#define QUIET_INTERVALS 10 /* for which a row stays */

struct table {
	const struct recent_choice *choice;
	bool lists_processes;
	container_row_vec rows;
	struct string_pool names; /* an ID is the index of the row, less one */
};

double containers_rate(const struct accounting *accounting, uint64_t samples)
{
	double amount = (double)samples * (double)accounting->type.period;

	return amount * (sample_type_is_time(&accounting->type) ? 1 : (double)NS_PER_S) /
	       (double)MAX(accounting->duration_ns, 1);
}

/* Valid until the next is added. */
static struct container_row *find_row(struct table *table, const char *name, bool may_add)
{
	uint32_t id = may_add ? string_pool_add(&table->names, name)
			      : string_pool_find(&table->names, name);

	if (id == UINT32_MAX)
		return NULL;
	if (id + 1 == table->rows.count)
		vec_push(&table->rows, { name });
	return &table->rows.items[id + 1];
}

static void note_process(struct container_row *row, struct process_samples process)
{
	for (struct process_samples *at = row->busiest; at < row->busiest + NR_BUSIEST; at++) {
		struct process_samples displaced = *at;

		if (process.samples > at->samples) {
			*at = process;
			process = displaced;
		}
	}
}

/* `weight` is the interval's part of the time that is shown, and 0 if it is older. */
static void add_interval(struct table *table, const struct recent_interval *interval, size_t age,
			 enum clock clock, double weight)
{
	vec_for_each(process, &interval->processes[clock]) {
		double rate =
			containers_rate(&interval->recordings[clock].accounting, process->samples);
		struct container_row *row;

		if (table->lists_processes &&
		    strcmp(process->container, table->choice->container) != 0)
			continue;
		row = find_row(table,
			       table->lists_processes ? process->process : process->container,
			       weight > 0 || age < QUIET_INTERVALS);
		table->rows.items->rates[clock] += rate * weight;
		if (clock == CLOCK_CPU && age < MAX_TREND)
			table->rows.items->trend[age] += rate;
		if (!row)
			continue;
		row->rates[clock] += rate * weight;
		if (clock == CLOCK_CPU && age < MAX_TREND)
			row->trend[age] += rate;
		if (!age && clock == table->choice->clock && !table->lists_processes)
			note_process(row, *process);
	}
}

static void note_limit(struct container_row *row, const struct throttled_cgroup *cgroup)
{
	double share = (double)cgroup->throttled_periods / (double)MAX(cgroup->periods, 1);

	if (share <= row->throttled_share)
		return;
	row->throttled_share = share;
	row->limit_cpus = cgroup->limit_cpus;
}

static void throttle_container(struct table *table, const char *name,
			       const struct throttled_cgroup *cgroup)
{
	if (!table->lists_processes)
		note_limit(find_row(table, name, true), cgroup);
	else if (strcmp(name, table->choice->container) == 0)
		note_limit(table->rows.items, cgroup);
}

/*
 * A pod's limit holds back each of its containers. One that got no sample at all still has a row.
 */
static void add_throttling(struct table *table, const struct accounting *newest,
			   const struct throttled_cgroup *cgroup)
{
	bool has_owner = false;

	vec_for_each(owner, &newest->owners) {
		const char *name = owner->labels[OWNER_NAME];

		if (strcmp(name, cgroup->name) == 0 || owner_is_within(owner, cgroup->path)) {
			throttle_container(table, name, cgroup);
			has_owner = true;
		}
	}
	if (!has_owner)
		throttle_container(table, cgroup->name, cgroup);
}

static int compare_busiest_first(const void *a, const void *b)
{
	const struct container_row *x = a, *y = b;

	return COMPARE(!y->name, !x->name) ?: COMPARE(y->rates[CLOCK_CPU], x->rates[CLOCK_CPU]) ?: COMPARE(y->rates[CLOCK_WALL], x->rates[CLOCK_WALL]) ?: strcmp(x->name ?: "", y->name ?: "");
}

container_row_vec containers_list(const struct recent *recent, const struct recent_choice *choice,
				  const struct accounting *chosen, bool lists_processes)
{
	const char *kept = lists_processes ? choice->process : choice->container;
	size_t nr_covered = recent_covered(recent, choice);
	struct table table = { choice, lists_processes };

	string_pool_init(&table.names);
	vec_push(&table.rows, { NULL });
	if (kept)
		find_row(&table, kept, true);
	for (size_t age = 0; age < MIN(MAX(nr_covered, MAX_TREND), recent->intervals.count);
	     age++) {
		const struct recent_interval *interval = &recent->intervals.items[age];
		double weight = (double)interval->recordings->accounting.duration_ns /
				(double)MAX(chosen->duration_ns, 1);

		add_interval(&table, interval, age, CLOCK_CPU, age < nr_covered ? weight : 0);
		if (choice->clock == CLOCK_WALL && age < nr_covered)
			add_interval(&table, interval, age, CLOCK_WALL, weight);
	}
	vec_for_each(cgroup, &chosen->throttled)
		add_throttling(&table, &recent->intervals.items->recordings->accounting, cgroup);
	string_pool_free(&table.names);
	vec_sort(&table.rows, compare_busiest_first);
	return table.rows;
}
