#include "counters/plan.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_append.h"
#include "workers/resolver.h"

struct node_coverage {
	bool is_counted;
	int site;	 /* the innermost that counts it */
	char *container; /* the name of the one that it is in, or NULL */
};

void plan_free(struct plan *plan)
{
	vec_for_each(site, &plan->sites) {
		free(site->name);
		free(site->path);
		free(site->directory);
	}
	vec_free(&plan->sites);
	vec_for_each(coverage, &plan->coverage)
		free(coverage->container);
	vec_free(&plan->coverage);
	cgroup_tree_free(&plan->tree);
}

/* In its own hierarchy, or empty. The caller frees it. */
static char *path_of(const struct host *host, const struct cgroup *cgroup)
{

	vec_for_each(hierarchy, &host->hierarchies) {
		if (hierarchy->id != cgroup->hierarchy)
			continue;
		/* A selector's directory is the mount and the path, which saves a walk. */
		if (cgroup->by_name)
			return mem_format("%s%s", hierarchy->mount_root,
					  cgroup->directory + strlen(hierarchy->mount));
		return hierarchy_find_path(hierarchy, cgroup->id) ?: mem_strdup("");
	}
	return mem_strdup("");
}

static int refuse_unmounted(const struct hierarchy *hierarchy)
{
	if (hierarchy->id != HIERARCHY_V2)
		return log_failure(
			-ENOENT,
			"counting a cgroup needs the perf_event hierarchy, whose mount cannot be seen from here; mount the host's / and give --host-root DIR, or count processes with -p PID");
	return log_failure(
		-ENOENT,
		"counting a cgroup needs the perf_event controller, which is not mounted; count processes with -p PID, or run `mkdir /run/perf_event && mount -t cgroup -o perf_event none /run/perf_event` and try again");
}

/* A cgroup's name must stay text in a command that the user will paste. The caller frees it. */
static char *quote_for_shell(const char *text)
{
	char_vec quoted = { 0 };

	text_append_quoted(&quoted, text);
	return text_take(&quoted);
}

static int refuse_without_twin(const struct plan *plan, const struct cgroup *cgroup,
			       const char *path)
{
	const char *mount = plan->tree.hierarchy->mount;
	scoped(free_p) char *twin = mem_format("%s%s", mount, path);
	scoped(free_p) char *from = quote_for_shell(cgroup->directory);
	scoped(free_p) char *to = quote_for_shell(twin);

	return log_failure(
		-ENOENT,
		"cannot count %s: counters need a cgroup below %s, which has the perf_event controller, and none there holds just the same processes; count them with -p PID, or move them into one: `mkdir -p %s && find %s -name cgroup.procs -exec cat {} + | while read p; do echo $p >%s/cgroup.procs; done`",
		cgroup->directory, mount, to, from, to);
}

static bool all_are_covered(const struct plan *plan, const struct cgroup *cgroup)
{
	scoped(vec_free) pid_vec pids = { 0 };

	cgroup_list_processes(cgroup->directory, &pids);
	vec_for_each(pid, &pids)
		if (cgroup_tree_find_process(&plan->tree, *pid) >= 0 &&
		    !plan_covers_process(plan, *pid))
			return false;
	return true;
}

static bool is_counted(const struct plan *plan, int node)
{
	while (node >= 0 && !plan->coverage.items[node].is_counted)
		node = plan->tree.nodes.items[node].parent;
	return node >= 0;
}

bool plan_covers_process(const struct plan *plan, pid_t pid)
{
	return plan->tree.nodes.count &&
	       is_counted(plan, cgroup_tree_find_process(&plan->tree, pid));
}

static int mark_targets(struct plan *plan, const struct targets *targets, const struct host *host)
{
	scoped(vec_free) VEC(const struct cgroup *) without_twin = { 0 };

	if (targets->cgroups.count && !plan->tree.nodes.count)
		return refuse_unmounted(plan->tree.hierarchy);
	vec_for_each(cgroup, &targets->cgroups) {
		scoped(free_p) char *path = path_of(host, cgroup);
		int node = cgroup_tree_find_twin(&plan->tree, cgroup, path);

		if (node >= 0)
			plan->coverage.items[node].is_counted = true;
		else
			vec_push(&without_twin, cgroup);
	}
	/* A name is found in every hierarchy, and one of them is enough. */
	vec_for_each(cgroup, &without_twin) {
		scoped(free_p) char *path = path_of(host, *cgroup);

		if (!(*cgroup)->by_name || without_twin.count == targets->cgroups.count ||
		    !all_are_covered(plan, *cgroup))
			return refuse_without_twin(plan, *cgroup, path);
	}
	return 0;
}

/* Returns whether the node is the container's own cgroup. */
static bool name_container(struct plan *plan, int node, struct resolver *resolver)
{
	const char *path = plan->tree.nodes.items[node].path;
	struct identity identity = resolver_resolve(resolver, &(path_list){ &path, 1, 1 }).identity;
	char name[IDENTITY_NAME_BYTES];

	if (identity.runtime == RUNTIME_NONE)
		return false;
	identity_name(&identity, name);
	plan->coverage.items[node].container = mem_strdup(name);
	return identity.root_length == strlen(path);
}

static void add_cgroup_sites(struct plan *plan, const struct host *host, bool split)
{
	scoped(resolver_free) struct resolver resolver = { .host_root = host->root,
							   .epoll_fd = -1 };
	size_t nr_merged = 0;

	for (int i = 0; i < (int)plan->tree.nodes.count; i++) {
		const struct cgroup_node *node = &plan->tree.nodes.items[i];
		struct node_coverage *coverage = &plan->coverage.items[i];
		int outer = plan->is_whole_host ? 0 : -1;
		bool is_container, wants_row;

		coverage->site = node->parent < 0 ? outer : plan->coverage.items[node->parent].site;
		coverage->is_counted |= coverage->site >= 0;
		if (!coverage->is_counted || node->id == ROOT_CGROUP_ID)
			continue;
		is_container = name_container(plan, i, &resolver);
		wants_row = is_container ||
			    (!coverage->container && (node->has_processes || !node->has_children));
		if (coverage->site >= 0 && !(split && wants_row))
			continue;
		if (coverage->site >= 0 && plan->sites.count >= PLAN_MAX_SITES) {
			nr_merged++;
			continue;
		}
		vec_push(&plan->sites,
			 { SITE_CGROUP, mem_strdup(coverage->container ?: node->path),
			   mem_strdup(node->path), cgroup_tree_directory(&plan->tree, i),
			   coverage->site, is_container });
		coverage->site = (int)plan->sites.count - 1;
	}
	if (nr_merged)
		log_warning(
			"--split makes at most %d rows, so %zu cgroups count with those above them; narrow the target",
			PLAN_MAX_SITES, nr_merged);
}

int plan_make(struct plan *plan, const struct targets *targets, const struct host *host, bool split)
{
	int err;

	/* A root cgroup has the idle tasks too, and so must be counted as the host is. */
	plan->is_whole_host = targets->whole_host;
	vec_for_each(cgroup, &targets->cgroups)
		plan->is_whole_host |= cgroup->id == ROOT_CGROUP_ID;
	if (plan->is_whole_host || targets->cgroups.count)
		cgroup_tree_load(&plan->tree, &host->hierarchies);
	for (size_t i = 0; i < plan->tree.nodes.count; i++)
		vec_push(&plan->coverage, { .site = -1 });

	if (plan->is_whole_host) {
		vec_push(&plan->sites,
			 { SITE_HOST, mem_strdup("/"), mem_strdup("/"), NULL, -1, false });
		err = split && !plan->tree.nodes.count ? refuse_unmounted(plan->tree.hierarchy) : 0;
	} else {
		err = mark_targets(plan, targets, host);
	}
	if (err)
		return err;
	add_cgroup_sites(plan, host, split);
	if (targets->processes.count && !plan->is_whole_host)
		vec_push(&plan->sites,
			 { SITE_PROCESSES, mem_strdup("[processes]"), NULL, NULL, -1, false });
	return 0;
}

struct limit_search {
	const struct plan *plan;
	struct throttling *throttling;
};

static void watch_if_counted(void *context, const struct hierarchy *hierarchy, const char *path,
			     uint64_t id, int fd)
{
	const struct limit_search *search = context;
	const struct plan *plan = search->plan;
	scoped(placement_free) membership_vec placement = { 0 };
	scoped(vec_free) pid_vec pids = { 0 };
	const char *container;
	int node = -1;

	cgroup_read_processes(fd, &pids);
	vec_for_each(pid, &pids)
		if (plan_covers_process(plan, *pid))
			node = cgroup_tree_find_process(&plan->tree, *pid);
	if (!pids.count)
		node = cgroup_tree_find_path(&plan->tree, path);
	if (!plan->is_whole_host && !is_counted(plan, node))
		return;
	container = node < 0 ? NULL : plan->coverage.items[node].container;
	placement_add(&placement, hierarchy->id, id, path);
	throttling_watch(search->throttling, &placement, container ? path : NULL, container);
}

void plan_watch_limits(const struct plan *plan, struct throttling *throttling)
{
	hierarchy_walk(throttling->hierarchy, watch_if_counted,
		       &(struct limit_search){ plan, throttling });
}
