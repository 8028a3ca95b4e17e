#include "elf/debug_paths.h"

#include <errno.h>
#include <limits.h>

#include "base/io.h"
#include "base/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

/* A file that belongs at DIRECTORY/NAME, or at the place that its build ID gives. */
struct sought {
	const byte_vec *build_id;
	const char *directory;
	const char *name;
	bool is_debug_file; /* then --debug-dir may have it under the program's own name */
};

int debug_roots_open(const void *context, enum debug_root root, const char *path)
{
	const struct debug_roots *roots = context;
	int root_fd = root == ROOT_TARGET ? roots->target_fd : roots->host_fd;

	if (root == ROOT_OWN)
		return io_open_regular(path);
	return root_fd < 0 ? -ENOENT : io_open_in_root(root_fd, path);
}

int debug_path_open(const struct debug_search *search, const struct debug_path *path,
		    struct elf_file **ret)
{
	int fd = search->open(search->context, path->root, path->text);

	return fd < 0 ? -ENOENT : elf_file_open_debug(fd, ret);
}

void debug_paths_free(debug_path_vec *paths)
{
	vec_for_each(path, paths)
		free(path->text);
	vec_free(paths);
}

/* The caller frees it. */
static char *directory_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return mem_format("%.*s", slash ? (int)(slash - path) : 0, path);
}

/* The kernel's paths count from the root of the mount namespace, which is above that of a chroot.
 */
static const char *inside_target_root(const struct debug_search *search, const char *directory)
{
	const char *inside = text_after(directory, search->target_root ?: "");

	return inside && (*inside == '/' || !*inside) ? inside : directory;
}

#define add_path(paths, root, ...) vec_push(paths, { root, mem_format(__VA_ARGS__) })

/* `tree` mirrors the file system, and has a .build-id directory. */
static void add_tree(debug_path_vec *paths, enum debug_root root, const char *tree,
		     struct sought sought)
{
	size_t id_size = sought.build_id ? sought.build_id->count : 0;
	scoped(free_p) char *hex = mem_zalloc(2 * id_size + 1);

	for (size_t i = 0; i < id_size; i++)
		snprintf(hex + 2 * i, 3, "%02x", sought.build_id->items[i]);
	if (id_size > 1)
		add_path(paths, root, "%s/.build-id/%.2s/%s.debug", tree, hex, hex + 2);
	if (id_size && root == ROOT_OWN) /* as a debuginfod client's cache has it */
		add_path(paths, root, "%s/%s/debuginfo", tree, hex);
	if (id_size > 1 && root == ROOT_OWN) /* as perf's has it */
		add_path(paths, root, "%s/.build-id/%.2s/%s/debug", tree, hex, hex + 2);
	/* A name from the target must not lead out of the user's directory. */
	if (root != ROOT_OWN || !(strstr(sought.directory, "..") || strstr(sought.name, "../")))
		add_path(paths, root, "%s/%s/%s", tree, sought.directory, sought.name);
}

static void add_root(debug_path_vec *paths, enum debug_root root, struct sought sought)
{
	add_tree(paths, root, SYSTEM_DIRECTORY, sought);
	add_path(paths, root, "%s/%s", sought.directory, sought.name);
	add_path(paths, root, "%s/.debug/%s", sought.directory, sought.name);
}

static void add_debug_directory(debug_path_vec *paths, const char *directory, const char *program,
				struct sought sought)
{
	scoped(free_p) char *unpacked_package = mem_format("%s" SYSTEM_DIRECTORY, directory);

	add_tree(paths, ROOT_OWN, directory, sought);
	add_tree(paths, ROOT_OWN, unpacked_package, sought);
	add_path(paths, ROOT_OWN, "%s/%s", directory, text_base_name(sought.name));
	if (!sought.is_debug_file)
		return;
	add_path(paths, ROOT_OWN, "%s/%s.debug", directory, program);
	add_path(paths, ROOT_OWN, "%s/%s", directory, program);
}

static debug_path_vec list_paths(const struct debug_search *search, struct sought sought)
{
	struct sought inside = sought;
	debug_path_vec paths = { 0 };

	inside.directory = inside_target_root(search, sought.directory);
	add_root(&paths, ROOT_TARGET, inside);
	for (char *const *directory = search->directories; directory && *directory; directory++)
		add_debug_directory(&paths, *directory, text_base_name(search->path), sought);
	add_root(&paths, ROOT_HOST, sought);
	return paths;
}

debug_path_vec debug_paths_of_debug_file(const struct debug_search *search,
					 const byte_vec *build_id, const char *name)
{
	scoped(free_p) char *directory = directory_of(search->path);

	return list_paths(search, (struct sought){ build_id, directory, name, true });
}

debug_path_vec debug_paths_of_supplement(const struct debug_search *search,
					 const byte_vec *build_id, const char *holder_path,
					 const char *link)
{
	scoped(free_p) char *directory = directory_of(link[0] == '/' ? "" : holder_path);

	return list_paths(search, (struct sought){ build_id, directory, link });
}

debug_path_vec debug_paths_of_package(const struct debug_search *search)
{
	scoped(free_p) char *directory = directory_of(search->path);
	scoped(free_p) char *name = mem_format("%s.dwp", text_base_name(search->path));

	return list_paths(search, (struct sought){ NULL, directory, name });
}

/* A program may have thousands, so fewer places are tried than for the other kinds. */
debug_path_vec debug_paths_of_object(const struct debug_search *search, const char *directory,
				     const char *name)
{
	scoped(free_p) char *beside = directory_of(search->path);
	const char *inside = inside_target_root(search, beside), *base_name;
	debug_path_vec paths = { 0 };

	if (!*name || strnlen(name, PATH_MAX) + strnlen(directory, PATH_MAX) >= PATH_MAX)
		return paths;
	base_name = text_base_name(name);
	if (name[0] == '/')
		directory = "";
	add_path(&paths, ROOT_TARGET, "%s/%s", directory, name);
	add_path(&paths, ROOT_TARGET, "%s/%s", inside, name);
	if (base_name != name)
		add_path(&paths, ROOT_TARGET, "%s/%s", inside, base_name);
	for (char *const *own = search->directories; own && *own; own++) {
		if (base_name != name && !strstr(name, "../"))
			add_path(&paths, ROOT_OWN, "%s/%s", *own, name);
		add_path(&paths, ROOT_OWN, "%s/%s", *own, base_name);
	}
	add_path(&paths, ROOT_HOST, "%s/%s", directory, name);
	add_path(&paths, ROOT_HOST, "%s/%s", beside, base_name);
	return paths;
}
