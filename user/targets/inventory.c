#include "targets/inventory.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "base/text_append.h"
#include "workers/resolver.h"
#include "workload/cgroup.h"

struct member {
	pid_t pid;
	membership_vec placement;
};

struct reading {
	uint64_t at_ns;
	uint64_t usage_ns;
	struct cpu_limit limit;
};

struct row {
	struct inventory_entry entry;
	pid_vec pids;
	char *usage_directory; /* NULL if the processes must be summed instead */
	char *limit_directory;
	u64_vec first_process_ns;
	struct reading first;
};

struct census {
	const struct host *host;
	struct resolver resolver;
	struct map members;
	struct string_pool placements; /* as text, since many processes share one */
	u32_vec row_of_placement;
	struct string_pool row_keys;
	VEC(struct row) rows;
};

static void add_members(void *context, const struct hierarchy *hierarchy, const char *path,
			uint64_t id, int fd)
{
	struct census *census = context;
	scoped(vec_free) pid_vec pids = { 0 };

	cgroup_read_processes(fd, &pids);
	vec_for_each(pid, &pids) {
		struct member *member = map_insert(&census->members, pid, NULL);

		placement_add(&member->placement, hierarchy->id, id, path);
	}
}

/* The directory of the cgroup at path, if the placement is at or below it in this hierarchy. */
static char *own_directory(const struct hierarchy *hierarchy, const membership_vec *placement,
			   const char *path)
{
	const struct membership *member = placement_find(placement, hierarchy->id);
	const char *below = member ? text_after(member->path, path) : NULL;

	if (!below || (*below && *below != '/') || strlen(path) < strlen(hierarchy->mount_root))
		return NULL;
	return mem_format("%s%s", hierarchy->mount, path + strlen(hierarchy->mount_root));
}

/* A cgroup's own count has the processes that came and went, but also the cgroups below it. */
static char *find_usage_directory(const struct host *host, const membership_vec *placement,
				  const char *path, bool is_container)
{
	scoped(free_p) char *directory =
		own_directory(&host->hierarchies.items[0], placement, path)
			?: own_directory(hierarchies_find(&host->hierarchies, "cpuacct"), placement,
					 path);
	struct stat status;
	uint64_t usage_ns;

	if (!directory || !cgroup_read_usage(directory, &usage_ns) || stat(directory, &status))
		return NULL;
	return is_container || (status.st_nlink == 2 && strcmp(path, "/") != 0) ? take(directory)
										: NULL;
}

/* The cgroup with the tightest limit on the placement, which may be a pod's or a slice's. */
static char *find_limit_directory(const struct host *host, const membership_vec *placement)
{
	const struct hierarchy *hierarchy = hierarchies_find(&host->hierarchies, "cpu");
	const struct membership *member = placement_find(placement, hierarchy->id);
	scoped(free_p) char *directory =
		member ? own_directory(hierarchy, placement, member->path) : NULL;
	struct cpu_limit limit, least = { 0 };
	char *tightest = NULL;

	for (; directory && strlen(directory) >= strlen(hierarchy->mount);
	     *strrchr(directory, '/') = '\0') {
		if (!cgroup_read_limit(directory, &limit) || (tightest && limit.cpus >= least.cpus))
			continue;
		free(tightest);
		tightest = mem_strdup(directory);
		least = limit;
	}
	return tightest;
}

static uint32_t add_row(struct census *census, const membership_vec *placement)
{
	const struct host *host = census->host;
	scoped(vec_free) path_list paths = placement_candidates(placement, &host->hierarchies);
	struct resolution found = resolver_resolve(&census->resolver, &paths);
	bool is_container = found.identity.runtime != RUNTIME_NONE;
	scoped(free_p) char *path =
		is_container ? mem_format("%.*s", (int)found.identity.root_length,
					  paths.items[found.path_index])
			     : mem_strdup(placement_path(placement, &host->hierarchies));
	uint32_t index =
		string_pool_add(&census->row_keys, *found.identity.id ? found.identity.id : path);
	const char *kind = identity_kind(&found.identity), *part = text_base_name(path);
	char name[IDENTITY_NAME_BYTES];
	struct row *row;

	if (index < census->rows.count)
		return index;
	if (is_container)
		identity_name(&found.identity, name);
	else if (identity_unit(part, strlen(part), name))
		kind = "unit";
	else
		name[0] = '\0';
	row = vec_extend(&census->rows, 1);
	*row = (struct row){
		.entry = { mem_strdup(*name ? name : path), kind, mem_strdup(path), 0, 0, 0, 0 },
		.usage_directory = find_usage_directory(host, placement, path, is_container),
		.limit_directory = find_limit_directory(host, placement),
	};
	return index;
}

static void add_to_row(struct census *census, const struct member *member)
{
	scoped(vec_free) char_vec key = { 0 };
	uint32_t index;

	vec_for_each(each, &member->placement)
		text_append(&key, "%u:%llu ", each->hierarchy, (unsigned long long)each->id);
	index = string_pool_add(&census->placements, key.items ?: "");
	if (index == census->row_of_placement.count)
		vec_push(&census->row_of_placement, add_row(census, &member->placement));
	vec_push(&census->rows.items[census->row_of_placement.items[index]].pids, member->pid);
}

/* Of processes, only the time since the first reading counts, and only of those still there. */
static struct reading take_reading(struct row *row)
{
	struct reading reading = { .at_ns = clock_now_ns() };
	bool is_first = !row->first.at_ns;

	if (row->limit_directory)
		cgroup_read_limit(row->limit_directory, &reading.limit);
	if (row->usage_directory) {
		cgroup_read_usage(row->usage_directory, &reading.usage_ns);
		return reading;
	}
	for (size_t i = 0; i < row->pids.count; i++) {
		uint64_t used_ns = process_cpu_time_ns(row->pids.items[i]);

		if (is_first)
			vec_push(&row->first_process_ns, used_ns);
		else if (i < row->first_process_ns.count &&
			 used_ns > row->first_process_ns.items[i])
			reading.usage_ns += used_ns - row->first_process_ns.items[i];
	}
	return reading;
}

static struct inventory_entry finish_row(struct row *row)
{
	struct reading last = take_reading(row), *first = &row->first;
	struct inventory_entry entry = row->entry;

	entry.nr_processes = row->pids.count;
	if (last.usage_ns > first->usage_ns)
		entry.cpus = (double)(last.usage_ns - first->usage_ns) /
			     (double)(last.at_ns - first->at_ns);
	entry.limit_cpus = last.limit.cpus;
	if (last.limit.periods > first->limit.periods)
		entry.throttled =
			(double)(last.limit.throttled_periods - first->limit.throttled_periods) /
			(double)(last.limit.periods - first->limit.periods);
	vec_free(&row->pids);
	vec_free(&row->first_process_ns);
	free(row->usage_directory);
	free(row->limit_directory);
	return entry;
}

static int compare_busiest_first(const void *a, const void *b)
{
	const struct inventory_entry *x = a, *y = b;

	return COMPARE(y->cpus, x->cpus) ?: strcmp(x->name, y->name);
}

inventory_vec inventory_take(const struct host *host)
{
	struct census census = { .host = host,
				 .resolver = { host->root, -1 },
				 .members = MAP_OF(struct member, pid) };
	inventory_vec inventory = { 0 };

	string_pool_init(&census.placements);
	string_pool_init(&census.row_keys);
	vec_for_each(hierarchy, &host->hierarchies)
		hierarchy_walk(hierarchy, add_members, &census);
	map_for_each(struct member, member, &census.members) {
		add_to_row(&census, member);
		placement_free(&member->placement);
	}
	resolver_free(&census.resolver);

	vec_for_each(row, &census.rows)
		row->first = take_reading(row);
	poll(NULL, 0, INVENTORY_INTERVAL_MS);
	vec_for_each(row, &census.rows)
		vec_push(&inventory, finish_row(row));
	vec_sort(&inventory, compare_busiest_first);

	map_free(&census.members);
	string_pool_free(&census.placements);
	string_pool_free(&census.row_keys);
	vec_free(&census.row_of_placement);
	vec_free(&census.rows);
	return inventory;
}

void inventory_free(inventory_vec *inventory)
{
	vec_for_each(entry, inventory) {
		free(entry->name);
		free(entry->path);
	}
	vec_free(inventory);
}
