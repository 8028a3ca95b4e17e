#include "counters/cgroup_tree.h"

#include "base/text.h"

struct member {
	pid_t pid;
	int node;
};

static bool is_at_or_below(const char *path, const char *top)
{
	return text_after_path(path, strcmp(top, "/") == 0 ? "" : top);
}

static int nearest_above(const struct cgroup_tree *tree, int node, const char *path)
{
	while (node >= 0 && !is_at_or_below(path, tree->nodes.items[node].path))
		node = tree->nodes.items[node].parent;
	return node;
}

static void add_node(void *context, const struct hierarchy *hierarchy, const char *path,
		     uint64_t id, int fd)
{
	struct cgroup_tree *tree = context;
	int node = (int)tree->nodes.count, parent = nearest_above(tree, node - 1, path);
	scoped(vec_free) pid_vec pids = { 0 };

	cgroup_read_processes(fd, &pids);
	vec_for_each(pid, &pids)
		((struct member *)map_insert(&tree->members, pid, NULL))->node = node;
	vec_push(&tree->nodes, { id, mem_strdup(path), parent, false, pids.count != 0 });
	if (parent >= 0)
		tree->nodes.items[parent].has_children = true;
}

void cgroup_tree_load(struct cgroup_tree *tree, const hierarchy_vec *hierarchies)
{
	*tree = (struct cgroup_tree){ .hierarchy = hierarchies_find(hierarchies, "perf_event"),
				      .members = MAP_OF(struct member, pid) };
	hierarchy_walk(tree->hierarchy, add_node, tree);
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	vec_for_each(node, &tree->nodes)
		free(node->path);
	vec_free(&tree->nodes);
	map_free(&tree->members);
}

int cgroup_tree_find_path(const struct cgroup_tree *tree, const char *path)
{
	vec_for_each(node, &tree->nodes)
		if (strcmp(node->path, path) == 0)
			return (int)(node - tree->nodes.items);
	return -1;
}

int cgroup_tree_find_process(const struct cgroup_tree *tree, pid_t pid)
{
	const struct member *member = map_find(&tree->members, &pid);

	return member ? member->node : -1;
}

char *cgroup_tree_directory(const struct cgroup_tree *tree, int node)
{
	return mem_format("%s%s", tree->hierarchy->mount,
			  tree->nodes.items[node].path + strlen(tree->hierarchy->mount_root));
}

static struct map processes_in(const char *directory)
{
	struct map set = MAP_OF(struct member, pid);
	scoped(vec_free) pid_vec pids = { 0 };

	cgroup_list_processes(directory, &pids);
	vec_for_each(pid, &pids)
		map_insert(&set, pid, NULL);
	return set;
}

/* Processes come and go between the listings, so only those that stay can tell the two apart. */
static bool holds_the_same(const struct cgroup_tree *tree, int node, const char *directory)
{
	scoped(free_p) char *twin_directory = cgroup_tree_directory(tree, node);
	scoped(map_free) struct map before = processes_in(directory);
	scoped(map_free) struct map twin = processes_in(twin_directory);
	scoped(map_free) struct map after = processes_in(directory);
	struct process process;

	map_for_each(struct member, member, &before)
		if (map_find(&after, member) && !map_find(&twin, member))
			return false;
	map_for_each(struct member, member, &twin)
		if (!map_find(&before, member) && !map_find(&after, member) &&
		    process_read(member->pid, &process) == 0 && !process.has_exited)
			return false;
	return true;
}

static int deepest_holding_all(const struct cgroup_tree *tree, const char *directory)
{
	scoped(vec_free) pid_vec pids = { 0 };
	int common = -1;

	cgroup_list_processes(directory, &pids);
	vec_for_each(pid, &pids) {
		int node = cgroup_tree_find_process(tree, *pid);

		if (node >= 0)
			common = common < 0 ? node
					    : nearest_above(tree, common,
							    tree->nodes.items[node].path);
	}
	return common;
}

int cgroup_tree_find_twin(const struct cgroup_tree *tree, const struct cgroup *cgroup,
			  const char *path)
{
	int node;

	vec_for_each(each, &tree->nodes)
		if (cgroup->hierarchy == tree->hierarchy->id && each->id == cgroup->id)
			return (int)(each - tree->nodes.items);
	node = cgroup_tree_find_path(tree, path);
	if (node >= 0 && holds_the_same(tree, node, cgroup->directory))
		return node;
	node = deepest_holding_all(tree, cgroup->directory);
	return node >= 0 && holds_the_same(tree, node, cgroup->directory) ? node : -1;
}
