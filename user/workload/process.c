#include "workload/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/quantity.h"

#define MAX_STATUS_BYTES (1 << 20)

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

int process_read_file(pid_t pid, const char *name, char_vec *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return io_read_text(AT_FDCWD, path, MAX_STATUS_BYTES, text);
}

int process_read(pid_t pid, struct process *ret)
{
	enum {
		PARENT = 4,
		FLAGS = 9,
		NR_THREADS = 20,
		STARTED = 22
	}; /* as proc(5) numbers them */
	scoped(vec_free) char_vec text = { 0 };
	int err = process_read_file(pid, "stat", &text);
	char *after_name = err ? NULL : strrchr(text.items, ')'), *at;
	long long fields[STARTED + 1];

	if (!after_name || strlen(after_name) < 4)
		return err ?: -ESRCH;
	at = after_name + 3;
	for (int i = PARENT; i <= STARTED; i++)
		fields[i] = strtoll(at, &at, 10);
	*ret = (struct process){
		.pid = pid,
		.parent = (pid_t)fields[PARENT],
		.started_ticks = fields[STARTED],
		.has_exited = strchr("ZX", after_name[2]) && fields[NR_THREADS] <= 1,
		.is_exiting = fields[FLAGS] & PF_EXITING,
		.is_running = after_name[2] == 'R',
		.is_stopped = after_name[2] == 'T',
		.is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
	};
	return 0;
}

static long read_status(pid_t pid, const char *key, bool wants_last)
{
	scoped(free_p) char *label = mem_format("\n%s:", key);
	scoped(vec_free) char_vec text = { 0 };
	char *at = process_read_file(pid, "status", &text) ? NULL : strstr(text.items, label);
	long value;

	if (!at)
		return -ESRCH;
	at += strlen(label);
	do
		value = strtol(at, &at, 10);
	while (wants_last && at[0] == '\t' && at[1] >= '0' && at[1] <= '9');
	return value;
}

long process_status_value(pid_t pid, const char *key)
{
	return read_status(pid, key, false);
}

long process_status_last(pid_t pid, const char *key)
{
	return read_status(pid, key, true);
}

uint64_t process_now_ticks(void)
{
	return clock_read_ns(CLOCK_BOOTTIME) / clock_proc_tick_ns();
}

uint64_t process_start_wall_ns(uint64_t started_ticks)
{
	return clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME) +
	       started_ticks * clock_proc_tick_ns();
}

long process_count_sleeps(pid_t pid)
{
	return process_status_value(pid, "voluntary_ctxt_switches");
}

pid_t process_of_thread(pid_t tid)
{
	return (pid_t)process_status_value(tid, "Tgid");
}

static void add_numbers_in(const char *path, pid_vec *pids)
{
	scoped(closedir_p) DIR *directory = opendir(path);
	const struct dirent *entry;
	uint64_t pid;

	while (directory && (entry = readdir(directory)))
		if (quantity_parse_count(entry->d_name, &pid) == 0)
			vec_push(pids, (pid_t)pid);
}

pid_vec process_list(void)
{
	pid_vec pids = { 0 };

	add_numbers_in("/proc", &pids);
	return pids;
}

void process_add_threads(pid_t pid, pid_vec *threads)
{
	scoped(free_p) char *path = mem_format("/proc/%d/task", pid);

	add_numbers_in(path, threads);
}

int process_read_times(pid_t tid, struct thread_times *ret)
{
	scoped(vec_free) char_vec text = { 0 };
	int err = process_read_file(tid, "schedstat", &text);
	char *at;

	if (err)
		return err;
	ret->run_ns = strtoull(text.items, &at, 10);
	ret->queued_ns = strtoull(at, &at, 10);
	ret->turns = strtoull(at, NULL, 10);
	return 0;
}

uint64_t process_cpu_time_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
		return 0;
	return clock_ns_of(used);
}

uint64_t process_namespace(pid_t pid, const char *kind)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* In pages: SIZE RESIDENT SHARED */
size_t process_heap_bytes(pid_t pid)
{
	scoped(vec_free) char_vec text = { 0 };
	size_t resident;
	char *at;

	if (process_read_file(pid, "statm", &text))
		return 0;
	strtoul(text.items, &at, 10);
	resident = strtoul(at, &at, 10);
	return (resident - strtoul(at, NULL, 10)) * getpagesize();
}
