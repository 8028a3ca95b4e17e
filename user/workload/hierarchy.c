#include "workload/hierarchy.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/text.h"

#define MAX_TABLE_BYTES (64 << 20)
#define MAX_DEPTH 128

/* Whether a list that commas separate has the first `length` bytes of item. */
static bool list_has(const char *list, const char *item, size_t length)
{
	for (const char *at = list; *at; at += strcspn(at, ","), at += *at != '\0')
		if (strcspn(at, ",") == length && strncmp(at, item, length) == 0)
			return true;
	return false;
}

static bool hierarchy_has(const struct hierarchy *hierarchy, const char *controller)
{
	return list_has(hierarchy->controllers, controller, strlen(controller));
}

const struct hierarchy *hierarchies_find(const hierarchy_vec *hierarchies, const char *controller)
{
	vec_for_each(hierarchy, hierarchies)
		if (hierarchy_has(hierarchy, controller))
			return hierarchy;
	return &hierarchies->items[0];
}

static void add_v1(hierarchy_vec *all)
{
	scoped(vec_free) char_vec text = { 0 };
	char *line;

	if (io_read_text(AT_FDCWD, "/proc/self/cgroup", MAX_TABLE_BYTES, &text))
		return;
	for (char *rest = text.items; (line = strsep(&rest, "\n"));) {
		struct hierarchy added = { .id = strtoul(strsep(&line, ":"), NULL, 10) };

		if (!line || added.id == HIERARCHY_V2)
			continue;
		added.controllers = mem_strdup(strsep(&line, ":"));
		vec_insert(all, hierarchy_has(&added, "cpu") ? 1 : all->count, added);
	}
}

/* `options` names a controller of v1, among other things. */
static void consider_mount(hierarchy_vec *all, const char *directory, const char *root,
			   const char *options)
{
	struct statfs file_system;
	struct stat status;
	bool is_v2;

	if (statfs(directory, &file_system) || stat(directory, &status))
		return;
	is_v2 = file_system.f_type == CGROUP2_SUPER_MAGIC;
	if (!is_v2 && file_system.f_type != CGROUP_SUPER_MAGIC)
		return;
	vec_for_each(hierarchy, all) {
		bool shows_all = status.st_ino == ROOT_CGROUP_ID;

		if (is_v2 ? hierarchy->id != HIERARCHY_V2
			  : hierarchy->id == HIERARCHY_V2 ||
				    !list_has(options, hierarchy->controllers,
					      strcspn(hierarchy->controllers, ",")))
			continue;
		if (hierarchy->mount && (hierarchy->shows_all || !shows_all))
			continue;
		free(hierarchy->mount);
		free(hierarchy->mount_root);
		hierarchy->mount = mem_strdup(directory);
		hierarchy->mount_root = mem_strdup(
			shows_all || strcmp(root, "/") == 0 || text_after(root, "/..") ? "" : root);
		hierarchy->device = status.st_dev;
		hierarchy->shows_all = shows_all;
	}
}

/* By their usual names, since a root such as /proc/1/root is in no mount table of ours. */
static void find_below_root(hierarchy_vec *all, const char *host_root)
{
	scoped(free_p) char *top = mem_format("%s/sys/fs/cgroup", host_root);
	scoped(closedir_p) DIR *directory = opendir(top);
	const struct dirent *entry;
	struct statfs file_system;

	consider_mount(all, top, "/", "");
	if (!directory || fstatfs(dirfd(directory), &file_system) ||
	    file_system.f_type == CGROUP2_SUPER_MAGIC)
		return;
	while ((entry = readdir(directory))) {
		scoped(free_p) char *path = mem_format("%s/%s", top, entry->d_name);
		scoped(free_p) char *options =
			mem_format("%s,name=%s", entry->d_name, entry->d_name);

		if (entry->d_name[0] != '.')
			consider_mount(all, path, "/", options);
	}
}

/* The kernel writes a space in a path as \040. */
static char *undo_octal(char *text)
{
	char *to = text;

	for (const char *at = text; *at; at++) {
		bool is_escape = at[0] == '\\' && strspn(at + 1, "01234567") >= 3;

		*to++ = (char)(is_escape ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
		at += is_escape ? 3 : 0;
	}
	*to = '\0';
	return text;
}

/* ID PARENT DEVICE ROOT DIRECTORY ... - TYPE SOURCE OPTIONS */
bool hierarchy_next_mount(char **table, struct cgroup_mount *ret)
{
	for (char *line; (line = strsep(table, "\n"));) {
		char *fields[5], *type;

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ");
		type = line ? strstr(line, " - ") : NULL;
		if (!type || (!text_after(type, " - cgroup ") && !text_after(type, " - cgroup2 ")))
			continue;
		*ret = (struct cgroup_mount){ undo_octal(fields[4]), undo_octal(fields[3]),
					      strrchr(type, ' ') + 1 };
		return true;
	}
	return false;
}

static void find_in_mount_table(hierarchy_vec *all)
{
	scoped(vec_free) char_vec text = { 0 };
	struct cgroup_mount mount;

	if (io_read_text(AT_FDCWD, "/proc/self/mountinfo", MAX_TABLE_BYTES, &text))
		return;
	for (char *rest = text.items; hierarchy_next_mount(&rest, &mount);)
		consider_mount(all, mount.directory, mount.root, mount.options);
}

hierarchy_vec hierarchies_load(const char *host_root)
{
	hierarchy_vec all = { 0 };

	vec_push(&all, { .id = HIERARCHY_V2, .controllers = mem_strdup("") });
	add_v1(&all);
	if (strcmp(host_root, "/") != 0)
		find_below_root(&all, host_root);
	find_in_mount_table(&all);
	return all;
}

void hierarchies_free(hierarchy_vec *hierarchies)
{
	vec_for_each(hierarchy, hierarchies) {
		free(hierarchy->controllers);
		free(hierarchy->mount);
		free(hierarchy->mount_root);
	}
	vec_free(hierarchies);
}

struct walk {
	const struct hierarchy *hierarchy;
	hierarchy_visitor *visit;
	void *context;
};

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static void walk_below(const struct walk *walk, int parent_fd, const char *name, const char *path,
		       int depth)
{
	scoped(close_p) int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(closedir_p) DIR *directory = NULL;
	const struct dirent *entry;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return;
	walk->visit(walk->context, walk->hierarchy, *path ? path : "/", status.st_ino, fd);
	/* A directory has a link from each of its own. */
	if (status.st_nlink == 2 || depth == MAX_DEPTH || !(directory = fdopendir(fd)))
		return;
	take_fd(&fd);
	while ((entry = readdir(directory))) {
		scoped(free_p) char *child = NULL;

		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		child = mem_format("%s/%s", path, entry->d_name);
		walk_below(walk, dirfd(directory), entry->d_name, child, depth + 1);
	}
}

void hierarchy_walk(const struct hierarchy *hierarchy, hierarchy_visitor *visit, void *context)
{
	if (hierarchy->mount)
		walk_below(&(struct walk){ hierarchy, visit, context }, AT_FDCWD, hierarchy->mount,
			   hierarchy->mount_root, 0);
}

void hierarchy_walk_directory(const char *directory, hierarchy_visitor *visit, void *context)
{
	walk_below(&(struct walk){ NULL, visit, context }, AT_FDCWD, directory, "", 0);
}

struct path_search {
	uint64_t id;
	char *path;
};

static void note_path_of_id(void *context, const struct hierarchy *hierarchy, const char *path,
			    uint64_t id, int fd)
{
	struct path_search *search = context;

	if (id == search->id && !search->path)
		search->path = mem_strdup(path);
}

char *hierarchy_find_path(const struct hierarchy *hierarchy, uint64_t id)
{
	struct path_search search = { id, NULL };

	hierarchy_walk(hierarchy, note_path_of_id, &search);
	return search.path;
}

char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path, uint64_t id)
{
	struct stat status;

	/* In a cgroup namespace, nothing tells how much of the path lies above the mount. */
	for (const char *rest = path; hierarchy->mount; rest = strchrnul(rest + 1, '/')) {
		scoped(free_p) char *directory = mem_format("%s%s", hierarchy->mount, rest);

		if (stat(directory, &status) == 0 && status.st_ino == id)
			return take(directory);
		if (!*rest || hierarchy->shows_all)
			break;
	}
	return NULL;
}
