#include "workers/jit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/text.h"
#include "runtime/jit_dump.h"
#include "runtime/jit_runtime.h"
#include "workers/file_status.h"
#include "workload/maps.h"
#include "workload/process.h"

#define FINGERPRINT_BYTES 1024		/* from each end */
#define TIME_SLACK_NS (20 * NS_PER_MS)	/* both times are coarse */
#define COARSEST_TIME_NS (2 * NS_PER_S) /* of any file system */

/* The last one counts, since a program such as Debian's node only starts its library. */
static void find_runtime(struct jit_reading *reading, pid_t pid)
{
	scoped(vec_free) char_vec text = { 0 };
	int err = maps_read(pid, &text);
	struct jit_range largest = { 0 };
	struct maps_line line;

	for (char *rest = text.items; !err && maps_next(&rest, &line);) {
		uint32_t runtime = line.is_code ? jit_runtime_of(line.path) : 0;

		if (!runtime)
			continue;
		reading->runtime = runtime;
		reading->runtime_inode = line.inode;
		if (line.end - line.start > largest.end - largest.start)
			largest = (struct jit_range){ line.start, line.end };
	}
	reading->runtime_text = largest;
}

/* The last of a process's user IDs is the one that its files belong to. */
static bool read_user(struct jit_reading *reading, pid_t pid)
{
	long user = process_status_last(pid, "Uid");

	reading->user = user < 0 ? reading->user : user;
	return user >= 0;
}

/* A map is still read once its process has gone, unless another has taken the PID. */
static int meet_process(const struct location *location, struct jit_reading *reading)
{
	pid_t pid = reading->pid ? (pid_t)reading->pid : process_of_thread((pid_t)location->tid);
	struct process process;
	long inner_pid;

	if (pid <= 0 || process_read(pid, &process))
		return reading->started_ticks ? 0 : -ESRCH;
	if (reading->started_ticks)
		return reading->started_ticks == process.started_ticks ? 0 : -ESRCH;
	inner_pid = process_status_last(pid, "NSpid");
	if (!read_user(reading, pid))
		return -ESRCH;
	find_runtime(reading, pid);
	reading->started_ticks = process.started_ticks;
	reading->pid = pid;
	reading->inner_pid = inner_pid > 0 ? inner_pid : pid;
	return 0;
}

static int open_root(const struct location *location, const struct jit_reading *reading)
{
	struct location process = *location;

	process.tid = reading->pid;
	return locate_root(&process, reading->started_ticks);
}

/* An O_PATH descriptor of whatever has the map's name. */
static int find_map(const struct location *location, const struct jit_reading *reading,
		    struct stat *status)
{
	scoped(free_p) char *name = mem_format("perf-%u.map", reading->inner_pid);
	scoped(close_p) int root_fd = -1, tmp_fd = -1, fd = -1;

	root_fd = open_root(location, reading);
	tmp_fd = root_fd < 0 ? root_fd : io_open_directory_in_root(root_fd, "/tmp");
	if (tmp_fd < 0)
		return tmp_fd;
	fd = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 || fstat(fd, status) ? -errno : take_fd(&fd);
}

/*
 * Whether the JIT map is as it was at the last reading, as it mostly is once a process has warmed
 * up. One stat costs far less than checking the process and the file again.
 */
static bool seems_unchanged(const struct location *location, const struct jit_reading *reading)
{
	struct stat status = { 0 };
	scoped(close_p) int fd = reading->changed_at_ns ? find_map(location, reading, &status) : -1;

	return fd >= 0 && status.st_ino == reading->inode &&
	       (uint64_t)status.st_size == reading->offset &&
	       clock_ns_of(status.st_ctim) == reading->changed_at_ns;
}

/* Whether the file can be the process's own. */
static int check_file(const struct stat *status, struct jit_reading *reading)
{
	if (!S_ISREG(status->st_mode))
		return -ELOOP;
	if (status->st_uid != reading->user) /* that may have changed */
		read_user(reading, (pid_t)reading->pid);
	if (status->st_uid != reading->user)
		return -EKEYREJECTED;
	if (clock_ns_of(status->st_mtim) + TIME_SLACK_NS <
	    process_start_wall_ns(reading->started_ticks))
		return -ESTALE;
	return 0;
}

static int open_map(const struct location *location, struct jit_reading *reading,
		    struct stat *status)
{
	scoped(close_p) int fd = find_map(location, reading, status);
	int err = fd < 0 ? fd : check_file(status, reading);
	char link[64];

	if (err)
		return err;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return io_open_regular(link);
}

/* 0 if the file is shorter than that. */
static uint64_t fingerprint(int fd, uint64_t length)
{
	size_t size = MIN(length, FINGERPRINT_BYTES);
	char ends[2 * FINGERPRINT_BYTES];

	if (io_read_at(fd, ends, size, 0) || io_read_at(fd, ends + size, size, length - size))
		return 0;
	return hash_with_key(length, ends, 2 * size) | 1;
}

static bool was_rewritten(int fd, const struct stat *status, const struct jit_reading *reading)
{
	bool has_new_time =
		reading->changed_at_ns && clock_ns_of(status->st_ctim) != reading->changed_at_ns;

	return status->st_ino != reading->inode ||
	       (has_new_time && (uint64_t)status->st_size == reading->offset) ||
	       fingerprint(fd, reading->offset) != reading->fingerprint;
}

int jit_file_read(const struct location *process, bool is_final, struct jit_reading *reading,
		  char_vec *lines)
{
	scoped(close_p) int fd = -1;
	size_t size, skipped = 0;
	char *text, *last_break;
	struct stat status = { 0 };
	bool is_cut;
	uint64_t now_ns = clock_wall_ns();

	reading->began_anew = false;
	if (!is_final && seems_unchanged(process, reading))
		return 0;
	fd = meet_process(process, reading) ?: open_map(process, reading, &status);
	if (fd < 0)
		return fd;
	if (was_rewritten(fd, &status, reading)) {
		reading->began_anew = true;
		reading->inode = status.st_ino;
		reading->offset = 0;
	}
	/* A write that comes just after another may leave the time as it is. */
	reading->changed_at_ns = clock_ns_of(status.st_ctim) + COARSEST_TIME_NS < now_ns
					 ? clock_ns_of(status.st_ctim)
					 : 0;
	size = (uint64_t)status.st_size > reading->offset ? status.st_size - reading->offset : 0;
	/* What is skipped may have replaced any entry before it. */
	is_cut = size > JIT_MAX_BYTES;
	if (is_cut) {
		reading->began_anew = true;
		reading->offset += size - JIT_MAX_BYTES;
		size = JIT_MAX_BYTES;
	}
	text = vec_extend(lines, size);
	if (io_read_at(fd, text, size, reading->offset)) /* it is being rewritten */
		size = 0;
	if (is_cut)
		skipped = (char *)(memchr(text, '\n', size) ?: text + size) - text;
	last_break = memrchr(text, '\n', size);
	lines->count = last_break ? last_break + 1 - (text + skipped) : 0;
	memmove(text, text + skipped, lines->count);
	reading->offset += skipped + lines->count;
	if (size || reading->began_anew)
		reading->fingerprint = fingerprint(fd, reading->offset);
	return 0;
}

/* The name must have this PID: a fork keeps its parent's mapping, but not its later code. */
bool jit_file_find_dump(struct jit_reading *reading)
{
	scoped(free_p) char *name = mem_format("jit-%u.dump", reading->inner_pid);
	scoped(vec_free) char_vec text = { 0 };
	struct maps_line line;

	if (!reading->pid || reading->inode || maps_read((pid_t)reading->pid, &text))
		return false;
	for (char *rest = text.items; maps_next(&rest, &line);) {
		const char *after = text_after(text_base_name(line.path), name);

		if (line.inode && after && (!*after || strcmp(after, " (deleted)") == 0)) {
			reading->dump = (struct jit_dump_mapping){ line.start, line.end, line.inode,
								   line.device };
			snprintf(reading->dump.path, sizeof(reading->dump.path), "%s", line.path);
			return true;
		}
	}
	return false;
}

/* Takes a descriptor or a negative errno, and passes it on unless it is another file. */
static int keep_if_mapped(int fd, const struct jit_dump_mapping *dump)
{
	if (fd < 0 || file_status_is_inode(fd, dump->device, dump->inode))
		return fd;
	close(fd);
	return -ENOENT;
}

/* The mapping leads even to a deleted file. The path needs fewer rights, and outlasts the process.
 */
static int find_dump(const struct location *location, const struct jit_reading *reading)
{
	const struct jit_dump_mapping *dump = &reading->dump;
	scoped(free_p) char *link = mem_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
					       reading->pid, dump->start, dump->end);
	int fd = keep_if_mapped(io_open_regular(link), dump);
	scoped(close_p) int root_fd = -1;

	if (fd >= 0)
		return fd;
	root_fd = open_root(location, reading);
	return root_fd < 0 ? root_fd : keep_if_mapped(io_open_in_root(root_fd, dump->path), dump);
}

int jit_file_open_dump(const struct location *process, struct jit_reading *reading)
{
	scoped(close_p) int fd = meet_process(process, reading) ?: find_dump(process, reading);
	struct stat status = { 0 };
	int err = fd < 0 ? fd : fstat(fd, &status) ? -errno : check_file(&status, reading);
	uint64_t header;

	reading->began_anew = false;
	if (err)
		return err;
	/* A dump is only appended to, and its header has the time at which it was begun. */
	header = fingerprint(fd, JIT_DUMP_HEADER_BYTES);
	reading->dump_bytes = status.st_size;
	if (status.st_ino != reading->inode || header != reading->fingerprint ||
	    reading->dump_bytes < reading->offset) {
		reading->began_anew = true;
		reading->inode = status.st_ino;
		reading->fingerprint = header;
		reading->offset = 0;
	}
	if (reading->dump_bytes - reading->offset <= JIT_MAX_DUMP_BYTES)
		return take_fd(&fd);
	reading->began_anew = true; /* what is not read may have replaced any entry */
	return -EFBIG;
}
