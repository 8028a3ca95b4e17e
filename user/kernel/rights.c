#include "kernel/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text_append.h"
#include "kernel/event.h"
#include "kernel/version.h"
#include "workload/process.h"

#define FIRST_USER_NAMESPACE 0xeffffffd /* the kernel's PROC_USER_INIT_INO */

bool rights_in_user_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

uint64_t rights_missing(uint64_t wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uint64_t held;

	if (rights_in_user_namespace() || syscall(SYS_capget, &header, sets))
		return wanted;
	held = (uint64_t)sets[1].effective << 32 | sets[0].effective;
	if (held & RIGHT(SYS_ADMIN))
		held |= RIGHTS_FOR_BPF | RIGHT(CHECKPOINT_RESTORE);
	if (held & RIGHT(DAC_OVERRIDE))
		held |= RIGHT(DAC_READ_SEARCH);
	return wanted & ~held;
}

char *rights_spell(uint64_t rights, const char *prefix, const char *separator)
{
#define NAMED(name)                \
	{                          \
		RIGHT(name), #name \
	}
	static const struct {
		uint64_t right;
		const char *name;
	} names[] = {
		NAMED(SYS_ADMIN),	   NAMED(BPF),	  NAMED(PERFMON),
		NAMED(SYS_PTRACE),	   NAMED(SYSLOG), NAMED(DAC_READ_SEARCH),
		NAMED(CHECKPOINT_RESTORE),
	};
	char_vec text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (rights & names[i].right)
			text_append(&text, "%s%s%s", text.count ? separator : "", prefix,
				    names[i].name);
	return text_take(&text);
}

long rights_sysctl(const char *name, long otherwise)
{
	scoped(free_p) char *path = mem_format("/proc/sys/kernel/%s", name);

	io_read_number(path, &otherwise);
	return otherwise;
}

long rights_paranoid_level(void)
{
	return rights_sysctl("perf_event_paranoid", 2);
}

bool rights_have_seccomp_filter(void)
{
	return process_status_value(getpid(), "Seccomp") > 0;
}

/*
 * The kernel rejects these arguments before it looks at any right or security module: with E2BIG
 * for bpf, and EINVAL for perf_event_open. So any other errno is not its answer.
 */
static int make_bad_call(enum guarded_call call)
{
	if (call == CALL_BPF)
		syscall(SYS_bpf, -1, NULL, UINT32_MAX);
	else
		syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL);
	return errno;
}

/* A filter may kill, as systemd's do. Returns the errno, or -1 for that. */
static int make_bad_call_in_child(enum guarded_call call)
{
	/* Unlike fork(), this sends no SIGCHLD, and can be waited for where that is ignored. */
	pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	int status = 0;

	if (child < 0)
		return make_bad_call(call);
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(make_bad_call(call));
	}
	TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Older kernels look at this sysctl before the arguments, so their EPERM looks like a filter's. */
static bool sysctl_refuses_all_bpf(void)
{
	return !kernel_version_has(kernel_version_running(), KERNEL_BPF_CHECKS_RIGHTS_LATE) &&
	       rights_sysctl("unprivileged_bpf_disabled", 0) && rights_missing(RIGHT(BPF));
}

enum call_fate rights_try_call(enum guarded_call call)
{
	const char *sysctl = call == CALL_BPF ? "unprivileged_bpf_disabled" : "perf_event_paranoid";
	bool has_filter = rights_have_seccomp_filter();
	int error = has_filter ? make_bad_call_in_child(call) : make_bad_call(call);

	if (error < 0)
		return CALL_KILLS;
	if (error == (call == CALL_BPF ? E2BIG : EINVAL))
		return CALL_ARRIVES;
	if (error == ENOSYS && (!has_filter || rights_sysctl(sysctl, INT32_MIN) == INT32_MIN))
		return CALL_NOT_BUILT;
	if (call == CALL_BPF && error == EPERM && sysctl_refuses_all_bpf())
		return CALL_ARRIVES;
	return has_filter ? CALL_FILTERED : CALL_ARRIVES;
}

static struct perf_event_attr clock_attributes(bool with_kernel)
{
	struct event event = event_cpu_clock();

	event.exclude_kernel = !with_kernel;
	return event_attributes(&event);
}

bool rights_are_locked_down(void)
{
	struct perf_event_attr attributes = clock_attributes(false);
	scoped(vec_free) char_vec modes = { 0 };

	if (!io_read_text(AT_FDCWD, "/sys/kernel/security/lockdown", 4096, &modes))
		return strstr(modes.items, "[confidentiality]");
	if (rights_try_call(CALL_PERF_EVENT_OPEN) != CALL_ARRIVES)
		return false;
	/* That mode forbids the kernel's registers too, just before -1 is refused as a cgroup. */
	attributes.sample_type = PERF_SAMPLE_REGS_INTR;
	attributes.sample_regs_intr = 1;
	return event_open(&attributes, -1, -1, PERF_FLAG_PID_CGROUP) == -EPERM;
}

static int try_event(bool with_kernel, pid_t pid, int cpu)
{
	struct perf_event_attr attributes = clock_attributes(with_kernel);
	scoped(close_p) int fd = event_open(&attributes, pid, cpu, 0);

	return MIN(fd, 0);
}

int rights_try_own_event(bool with_kernel)
{
	return try_event(with_kernel, 0, -1);
}

int rights_try_cpu_event(void)
{
	return try_event(false, -1, MAX(sched_getcpu(), 0));
}
