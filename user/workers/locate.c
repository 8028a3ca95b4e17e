#include "workers/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/blob.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "workers/file_status.h"
#include "workers/probe.h"
#include "workers/trouble.h"
#include "workload/maps.h"
#include "workload/process.h"

#define MAX_MEMBERS_TRIED 8
#define MAX_VDSO_BYTES (1 << 20)

static void add_location(byte_vec *locations, uint32_t pid, const struct maps_line *line,
			 enum file_origin origin)
{
	struct location location = { .start = line->start,
				     .end = line->end,
				     .inode = line->inode,
				     .device = line->device,
				     .tid = pid,
				     .origin = origin };

	if (origin == ORIGIN_VDSO_32)
		location.inode = location.mount_namespace = process_namespace((pid_t)pid, "mnt");
	snprintf(location.path, sizeof(location.path), "%s", line->path);
	vec_append(locations, &location, sizeof(location));
}

void locate_mapped_files(uint32_t pid, byte_vec *locations)
{
	scoped(vec_free) char_vec text = { 0 };
	struct maps_line line, previous = { .path = "" };

	if (maps_read((pid_t)pid, &text))
		return;
	for (char *rest = text.items; maps_next(&rest, &line); previous = line) {
		if (!line.is_code || !line.is_private)
			continue;
		if (line.path[0] == '/')
			add_location(locations, pid, &line, ORIGIN_FILE);
		else if (strcmp(line.path, "[vdso]") == 0 && line.end <= UINT32_MAX)
			add_location(locations, pid, &line, ORIGIN_VDSO_32);
		/* Anonymous code that follows a file's mapping may be that file's, moved. */
		else if (previous.path[0] == '/')
			add_location(locations, pid, &previous, ORIGIN_FILE);
	}
}

static int copy_memory(const char *memory_path, uint64_t start, uint64_t end)
{
	scoped(close_p) int fd = open(memory_path, O_RDONLY | O_CLOEXEC);
	scoped(vec_free) byte_vec image = { 0 };
	size_t size = MIN(end - start, MAX_VDSO_BYTES);

	if (fd < 0)
		return -errno;
	return io_read_at(fd, vec_extend(&image, size), size, start)
		       ?: blob_from(image.items, size);
}

static int copy_own_vdso(void)
{
	scoped(vec_free) char_vec text = { 0 };
	int err = maps_read(0, &text);
	struct maps_line line;

	for (char *rest = text.items; !err && maps_next(&rest, &line);)
		if (strcmp(line.path, "[vdso]") == 0)
			return blob_from((const void *)line.start, line.end - line.start);
	return err ?: -ENOENT;
}

struct search {
	struct location *location;
	int probe_fd;
	int host_root_fd;
	struct stat *status;
	int fd;
	int err; /* the most telling failure so far */
};

static char *mapping_link(const struct location *location)
{
	return mem_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, location->tid, location->start,
			  location->end);
}

static bool is_still_mapped(const struct location *location)
{
	scoped(free_p) char *link = mapping_link(location);

	return lstat(link, &(struct stat){ 0 }) == 0;
}

/*
 * perf tells only a file's inode and the time of the mapping, and the inode may have been written
 * to since. is_held says that the process itself led to the file.
 */
static bool is_as_mapped(const struct search *search, bool is_held)
{
	const struct location *location = search->location;
	uint64_t changed_at_ns = clock_ns_of(search->status->st_ctim);

	/* A time in the future is from a file server's clock, and tells nothing. */
	if (file_status_settled_at_ns(search->status) <= location->mapped_at_ns ||
	    changed_at_ns > clock_wall_ns())
		return true;
	/* While a process maps it, a program cannot be written to, and a library changes for it
	 * too. */
	return (is_held || changed_at_ns <= location->mapped_at_ns) && is_still_mapped(location);
}

/* Sets *ret to 0 if it is not the file. */
static int find_code_id(const struct search *search, int fd, bool is_held, uint64_t *ret)
{
	const struct location *location = search->location;
	int err = file_status_read_settled(fd, search->status);

	if (err)
		return err;
	if (search->probe_fd >= 0)
		*ret = probe_code_id(search->probe_fd, fd);
	else if (location->code_id ||
		 (file_status_is_inode(fd, location->device, location->inode) &&
		  is_as_mapped(search, is_held)))
		*ret = file_status_code_id(search->status, location->identity_key);
	/* A mapping keeps its first code ID under perf, though its file be deleted by an upgrade.
	 */
	if (search->probe_fd < 0 && is_held && *ret &&
	    file_status_differ_in_ctime_alone(*ret, location->code_id) && is_still_mapped(location))
		*ret = location->code_id;
	return 0;
}

/* Takes a descriptor or a negative errno. */
static bool accept_if_mapped(struct search *search, int opened, bool is_held)
{
	scoped(close_p) int fd = opened;
	uint64_t code_id = 0;
	int err = fd < 0 ? fd : find_code_id(search, fd, is_held, &code_id);

	if (trouble_is_passing_error(err) ||
	    (search->err == -ESTALE && (err == -EPERM || err == -EACCES)))
		search->err = err;
	if (!code_id || (search->location->code_id && search->location->code_id != code_id))
		return false;
	search->location->code_id = code_id;
	search->fd = take_fd(&fd);
	return true;
}

static int open_root(uint32_t pid)
{
	scoped(free_p) char *path = mem_format("/proc/%u/root", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static bool try_root_of(struct search *search, uint32_t pid)
{
	scoped(close_p) int root_fd = open_root(pid);

	return accept_if_mapped(
		search, root_fd < 0 ? root_fd : io_open_in_root(root_fd, search->location->path),
		false);
}

static bool had_started(pid_t pid, uint64_t by_ticks)
{
	struct process process;

	return by_ticks == ANY_START ||
	       (process_read(pid, &process) == 0 && process.started_ticks <= by_ticks);
}

static pid_vec namespace_members(const struct location *location, uint64_t started_by_ticks)
{
	scoped(vec_free) pid_vec all = { 0 };
	pid_vec members = { 0 };

	/* The vDSO that is loaded ahead has no namespace, nor has a task that is exiting. */
	if (location->mount_namespace &&
	    process_namespace(getpid(), "mnt") != location->mount_namespace)
		all = process_list();
	vec_for_each(pid, &all)
		if (members.count < MAX_MEMBERS_TRIED &&
		    process_namespace(*pid, "mnt") == location->mount_namespace &&
		    had_started(*pid, started_by_ticks))
			vec_push(&members, *pid);
	return members;
}

static bool try_other_ways(struct search *search)
{
	const struct location *location = search->location;
	scoped(free_p) char *program = mem_format("/proc/%u/exe", location->tid);
	scoped(vec_free) pid_vec members = { 0 };

	if (try_root_of(search, location->tid) ||
	    accept_if_mapped(search, io_open_regular(program), true))
		return true;
	members = namespace_members(location, ANY_START);
	vec_for_each(pid, &members)
		if (try_root_of(search, *pid))
			return true;
	return accept_if_mapped(search, io_open_in_root(search->host_root_fd, location->path),
				false) ||
	       try_root_of(search, getpid());
}

static int copy_vdso(struct location *location, struct stat *ret_status)
{
	scoped(free_p) char *memory = mem_format("/proc/%u/mem", location->tid);
	bool is_ours = location->origin == ORIGIN_VDSO;
	scoped(close_p) int fd =
		is_ours ? copy_own_vdso() : copy_memory(memory, location->start, location->end);

	location->code_id =
		location->code_id ?: CODE_VDSO | (is_ours ? 0 : location->mount_namespace);
	return fd >= 0 && fstat(fd, ret_status) ? -errno : take_fd(&fd);
}

int locate_open(struct location *location, int probe_fd, int host_root_fd, struct stat *ret_status)
{
	struct search search = { location, probe_fd, host_root_fd, ret_status, -1, -ESTALE };
	scoped(free_p) char *link = mapping_link(location);

	if (location->origin == ORIGIN_VDSO || location->origin == ORIGIN_VDSO_32)
		return copy_vdso(location, ret_status);
	if (accept_if_mapped(&search, io_open_regular(link), true))
		return search.fd;
	/* A file that is loaded ahead has no code ID to match, and is filed under the one it has.
	 */
	if (!location->code_id && probe_fd >= 0)
		return try_root_of(&search, location->tid) ? search.fd : search.err;
	return try_other_ways(&search) ? search.fd : search.err;
}

int locate_root(const struct location *location, uint64_t started_by_ticks)
{
	scoped(vec_free) pid_vec members = { 0 };
	int fd = open_root(location->tid);

	if (fd < 0 && process_namespace(getpid(), "mnt") == location->mount_namespace)
		return open_root(getpid());
	if (fd < 0)
		members = namespace_members(location, started_by_ticks);
	return members.count ? open_root(members.items[0]) : fd;
}
