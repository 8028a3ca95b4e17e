#include "workload/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_PROCS_BYTES (64 << 20)
#define MAX_STAT_BYTES 65536

/* A cgroup's ID is the inode number of its directory. */
static bool try_directory(const hierarchy_vec *hierarchies, const char *prefix, const char *path,
			  struct cgroup *ret)
{
	scoped(free_p) char *directory =
		mem_format("%s%s%s", prefix, *prefix && *path != '/' ? "/" : "", path);
	struct stat status;

	if (stat(directory, &status) || !S_ISDIR(status.st_mode))
		return false;
	vec_for_each(hierarchy, hierarchies) {
		if (hierarchy->mount && hierarchy->device == status.st_dev) {
			*ret = (struct cgroup){ status.st_ino, hierarchy->id, take(directory),
						false };
			return true;
		}
	}
	return false;
}

static bool try_spelling(const hierarchy_vec *hierarchies, const struct hierarchy *hierarchy,
			 const char *text, struct cgroup *ret)
{
	scoped(free_p) char *line_start =
		mem_format("%u:%s:", hierarchy->id, hierarchy->controllers);
	const char *path = text_after(text, line_start) ?: text;

	if (!hierarchy->mount)
		return false;
	return try_directory(hierarchies, hierarchy->mount,
			     text_after_path(path, hierarchy->mount_root) ?: path, ret);
}

int cgroup_resolve(const hierarchy_vec *hierarchies, const char *host_root, const char *path,
		   struct cgroup *ret)
{
	const char *example = NULL;

	if (*path && (try_directory(hierarchies, "", path, ret) ||
		      try_directory(hierarchies, host_root, path, ret)))
		return 0;
	vec_for_each(hierarchy, hierarchies) {
		if (*path && try_spelling(hierarchies, hierarchy, path, ret))
			return 0;
		example = example ?: hierarchy->mount;
	}
	if (!example)
		return log_failure(
			-ENOENT,
			"no cgroup %s: no cgroup file system is mounted; give --host-root, or use --pid",
			path);
	return log_failure(
		-ENOENT,
		"no cgroup %s; give a directory below %s, or a path from /proc/PID/cgroup or `agent list targets`",
		path, example);
}

bool cgroup_is_removed(int directory_fd)
{
	return faccessat(directory_fd, "cgroup.procs", F_OK, 0) != 0;
}

void cgroup_read_processes(int directory_fd, pid_vec *pids)
{
	scoped(vec_free) char_vec text = { 0 };

	if (io_read_text(directory_fd, "cgroup.procs", MAX_PROCS_BYTES, &text))
		return;
	for (char *rest = text.items; rest;) {
		pid_t pid = (pid_t)strtol(strsep(&rest, "\n"), NULL, 10);

		if (pid > 0)
			vec_push(pids, pid);
	}
}

static void add_processes(void *pids, const struct hierarchy *hierarchy, const char *path,
			  uint64_t id, int fd)
{
	cgroup_read_processes(fd, pids);
}

void cgroup_list_processes(const char *directory, pid_vec *pids)
{
	hierarchy_walk_directory(directory, add_processes, pids);
}

static bool read_file(const char *directory, const char *name, char_vec *text)
{
	scoped(free_p) char *path = mem_format("%s/%s", directory, name);

	return io_read_text(AT_FDCWD, path, MAX_STAT_BYTES, text) == 0;
}

/* From lines of KEY VALUE. 0 if there is none. */
static uint64_t value_of(const char_vec *text, const char *key)
{
	for (const char *line = text->items; *line;
	     line = strchrnul(line, '\n'), line += *line != '\0') {
		const char *rest = text_after(line, key);

		if (rest && *rest == ' ')
			return strtoull(rest, NULL, 10);
	}
	return 0;
}

bool cgroup_read_throttling(const char *directory, struct cpu_limit *ret)
{
	scoped(vec_free) char_vec text = { 0 };

	if (!read_file(directory, "cpu.stat", &text) || !strstr(text.items, "nr_periods"))
		return false;
	*ret = (struct cpu_limit){
		.periods = value_of(&text, "nr_periods"),
		.throttled_periods = value_of(&text, "nr_throttled"),
		.throttled_ns = value_of(&text, "throttled_usec") * 1000
					?: value_of(&text, "throttled_time"),
	};
	return true;
}

bool cgroup_read_limit(const char *directory, struct cpu_limit *ret)
{
	scoped(vec_free) char_vec text = { 0 };
	bool is_v2 = read_file(directory, "cpu.max", &text);
	double quota, period;
	char *rest;

	if (!is_v2 && !read_file(directory, "cpu.cfs_quota_us", &text))
		return false;
	quota = strtod(text.items, &rest); /* "max" or -1 for none */
	period = strtod(rest, NULL);
	if (quota > 0 && !is_v2 && read_file(directory, "cpu.cfs_period_us", &text))
		period = strtod(text.items, NULL);
	if (quota <= 0 || period <= 0 || !cgroup_read_throttling(directory, ret))
		return false;
	ret->cpus = quota / period;
	return true;
}

bool cgroup_read_usage(const char *directory, uint64_t *ret_ns)
{
	scoped(vec_free) char_vec text = { 0 };

	if (read_file(directory, "cpuacct.usage", &text))
		*ret_ns = strtoull(text.items, NULL, 10);
	else if (read_file(directory, "cpu.stat", &text) && strstr(text.items, "usage_usec"))
		*ret_ns = value_of(&text, "usage_usec") * 1000;
	else
		return false;
	return true;
}
