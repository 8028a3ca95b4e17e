#include "workload/task_cgroups.h"

#include <sys/stat.h>

#include "base/text.h"
#include "workload/cgroup.h"

#define FIRST_CGROUP_NAMESPACE 0xeffffffb /* the kernel's PROC_CGROUP_INIT_INO */
#define DELETED " (deleted)"

static size_t index_of(const struct cgroup_view *view, uint32_t id)
{
	size_t index = 0;

	while (index < view->hierarchies->count && view->hierarchies->items[index].id != id)
		index++;
	return index;
}

/* The caller frees it. NULL if the cgroup is in no mount. */
static char *directory_of(const struct hierarchy *hierarchy, const char *path)
{
	const char *below = hierarchy->mount ? text_after_path(path, hierarchy->mount_root) : NULL;

	if (!below || text_after(below, "/.."))
		return NULL;
	return mem_format("%s%s", hierarchy->mount, strcmp(below, "/") == 0 ? "" : below);
}

static uint64_t id_at(const char *directory)
{
	struct stat status;

	return directory && stat(directory, &status) == 0 ? status.st_ino : 0;
}

/* In a cgroup namespace, a path begins at its root, and climbs out of it with "..". */
static char *from_top(const char *root, const char *path)
{
	size_t kept = strlen(root);
	const char *rest;

	while (kept && (rest = text_after_path(path, "/.."))) {
		kept = (const char *)memrchr(root, '/', kept) - root;
		path = rest;
	}
	if (kept && strcmp(path, "/") == 0)
		path = "";
	return mem_format("%.*s%s", (int)kept, root, kept || *path ? path : "/");
}

/* Lines of ID:CONTROLLERS:PATH */
membership_vec cgroup_view_read(const struct cgroup_view *view, const char *text)
{
	scoped(free_p) char *copy = mem_strdup(text);
	membership_vec placement = { 0 };
	char *line;

	for (char *rest = copy; (line = strsep(&rest, "\n"));) {
		uint32_t id = strtoul(strsep(&line, ":"), NULL, 10);
		scoped(free_p) char *path = NULL, *directory = NULL;
		size_t index = index_of(view, id);

		strsep(&line, ":");
		if (!line || *line != '/' || index == view->hierarchies->count)
			continue;
		if (id == HIERARCHY_V2 && text_ends_with(line, DELETED))
			line[strlen(line) - strlen(DELETED)] = '\0';
		path = from_top(view->roots.items[index], line);
		directory = directory_of(&view->hierarchies->items[index], path);
		placement_add(&placement, id, id_at(directory), path);
	}
	return placement;
}

u64_vec cgroup_view_ancestry(const struct cgroup_view *view, const struct membership *member)
{
	const struct hierarchy *hierarchy =
		&view->hierarchies->items[index_of(view, member->hierarchy)];
	scoped(free_p) char *directory = directory_of(hierarchy, member->path);
	u64_vec ids = { 0 };

	while (directory) {
		vec_push(&ids, id_at(directory));
		if (strlen(directory) <= strlen(hierarchy->mount))
			break;
		*strrchr(directory, '/') = '\0';
	}
	return ids;
}

char *cgroup_view_describe_path(const struct cgroup_view *view, const char *path)
{
	const struct hierarchy *hierarchy = hierarchies_find(view->hierarchies, "perf_event");
	scoped(vec_free) char_vec climb = { 0 };

	for (const char *at = view->roots.items[index_of(view, hierarchy->id)];
	     (at = strchr(at, '/')); at++)
		vec_append(&climb, "/..", 3);
	vec_push(&climb, '\0');
	return mem_format("%u::%s%s", hierarchy->id, climb.items, path);
}

char *cgroup_view_describe(const struct cgroup_view *view, uint64_t id)
{
	scoped(free_p) char *path =
		hierarchy_find_path(hierarchies_find(view->hierarchies, "perf_event"), id);

	return path ? cgroup_view_describe_path(view, path) : NULL;
}

static void note_own_path(void *context, const struct hierarchy *hierarchy, const char *path,
			  uint64_t id, int fd)
{
	scoped(vec_free) pid_vec pids = { 0 };
	char **own = context;

	if (!*own)
		cgroup_read_processes(fd, &pids);
	vec_for_each(pid, &pids)
		if (*pid == getpid() && !*own)
			*own = mem_strdup(strcmp(path, "/") == 0 ? "" : path);
}

/* The agent's path from the top ends in its path from its namespace's root. */
static void find_root(const struct hierarchy *hierarchy, const char *inner, char **root)
{
	scoped(free_p) char *own = NULL;

	inner = strcmp(inner, "/") == 0 ? "" : inner;
	hierarchy_walk(hierarchy, note_own_path, &own);
	if (!own || !text_ends_with(own, inner))
		return;
	own[strlen(own) - strlen(inner)] = '\0';
	free(*root);
	*root = take(own);
}

void cgroup_view_init(struct cgroup_view *view, const hierarchy_vec *hierarchies)
{
	scoped(placement_free) membership_vec own = { 0 };
	uint64_t namespace = process_namespace(getpid(), "cgroup");
	scoped(vec_free) char_vec text = { 0 };

	*view = (struct cgroup_view){ .hierarchies = hierarchies };
	vec_for_each(hierarchy, hierarchies)
		vec_push(&view->roots, mem_strdup(""));
	if (!namespace || namespace == FIRST_CGROUP_NAMESPACE ||
	    process_read_file(getpid(), "cgroup", &text))
		return;
	own = cgroup_view_read(view, text.items);
	vec_for_each(member, &own) {
		size_t index = index_of(view, member->hierarchy);

		if (hierarchies->items[index].shows_all)
			find_root(&hierarchies->items[index], member->path,
				  &view->roots.items[index]);
	}
}

void cgroup_view_free(struct cgroup_view *view)
{
	vec_for_each(root, &view->roots)
		free(*root);
	vec_free(&view->roots);
}
