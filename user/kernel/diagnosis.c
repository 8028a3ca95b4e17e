/*
 * One errno has many causes: EPERM may come from seccomp, a missing capability, lockdown, the
 * memlock limit or a security module. So each cause is tested for by itself, in the order in which
 * the kernel meets them, and the errno only says where to look.
 */
#include "kernel/diagnosis.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/memory.h"
#include "kernel/bpf_features.h"
#include "kernel/btf_file.h"
#include "kernel/environment.h"
#include "kernel/event.h"
#include "kernel/remedy.h"
#include "kernel/rights.h"
#include "kernel/version.h"

static int blame_emulator(const char *name, struct fault *fault)
{
	const char *native = environment_kernel_architecture();
	scoped(free_p) char *remedy = NULL;

	if (!native || strcmp(native, environment_agent_architecture()) == 0)
		remedy = mem_strdup("run the agent for this machine's CPU, without the emulator");
	else if (environment_container() == CONTAINER_NONE)
		remedy = mem_format("use the %s build of the agent", native);
	else
		remedy = mem_format(
			"use the %s build of the agent, in a container started with `--platform linux/%s`",
			native, native);
	return fault_set(-ENOSYS, fault, remedy,
			 "this %s agent runs under %s, which has neither perf events nor BPF",
			 environment_agent_architecture(), name);
}

int diagnose_stand_in(struct fault *fault)
{
	switch (environment_stand_in()) {
	case STAND_IN_EMULATOR:
		return blame_emulator("emulation", fault);
	case STAND_IN_ROSETTA:
		return blame_emulator("Rosetta's emulation", fault);
	case STAND_IN_GVISOR:
		return fault_set(
			-ENOSYS, fault,
			environment_container() == CONTAINER_KUBERNETES
				? "remove `runtimeClassName` from the pod's spec"
				: "start the container with `--runtime=runc`",
			"the agent runs under gVisor, which has neither perf events nor BPF");
	case STAND_IN_WSL1:
		return fault_set(-ENOSYS, fault,
				 "run `wsl --set-version DISTRIBUTION 2` in Windows",
				 "this is WSL 1, which has neither perf events nor BPF");
	case STAND_IN_NONE:
		break;
	}
	return 0;
}

static int diagnose_proc(struct fault *fault)
{
	return kernel_version_running().major
		       ? 0
		       : fault_set(-ENOENT, fault, "run `mount -t proc proc /proc`",
				   "/proc is not mounted");
}

int diagnose_kernel_version(struct fault *fault)
{
	struct kernel_version v = kernel_version_running();
	const char *mended =
		v.rhel_build
			? "5.14.0-362.24.1 on RHEL 9.3 and its rebuilds, or to 5.14.0-427 (9.4) or later"
			: "6.1.36, 6.3.10 or later";

	if (!v.major)
		return diagnose_proc(fault);
	if (kernel_version_is_unknown_to_bpf(v, environment_agent_architecture()))
		return fault_set(-ENOTSUP, fault,
				 remedy_upgrade_kernel(v.rhel_build ? "5.10 or later, as in RHEL 9"
								    : "5.10 or later")
					 .text,
				 "Linux %s is too old for the BPF sampler", v.text);
	if (kernel_version_can_hang(v))
		return fault_set(-ENOTSUP, fault, remedy_upgrade_kernel(mended).text,
				 "Linux %s can hang when BPF reads user memory", v.text);
	return 0;
}

static int diagnose_call(enum guarded_call call, struct fault *fault)
{
	const char *name = call == CALL_BPF ? "bpf" : "perf_event_open";
	uint64_t rights = call == CALL_BPF ? RIGHTS_FOR_BPF : RIGHT(PERFMON);
	enum call_fate fate = rights_try_call(call);

	if (fate == CALL_ARRIVES)
		return 0;
	if (fate == CALL_NOT_BUILT)
		return fault_set(-ENOSYS, fault,
				 call == CALL_BPF ? "boot a kernel with CONFIG_BPF_SYSCALL=y"
						  : "boot a kernel with CONFIG_PERF_EVENTS=y",
				 "the kernel was built without %s()", name);
	/* On a host, lifting the filter is remedy enough: events on one's own tasks need no right.
	 */
	if (call != CALL_BPF && environment_container() == CONTAINER_NONE)
		rights = 0;
	return fault_set(-EPERM, fault, remedy_pass_seccomp(name, rights).text,
			 "a seccomp filter %s %s()",
			 fate == CALL_KILLS ? "kills whatever calls" : "refuses", name);
}

int diagnose_bpf_call(struct fault *fault)
{
	return diagnose_call(CALL_BPF, fault);
}

int diagnose_event_support(struct fault *fault)
{
	return diagnose_stand_in(fault) ?: diagnose_call(CALL_PERF_EVENT_OPEN, fault);
}

int diagnose_bpf_features(struct fault *fault)
{
	const char *missing = bpf_missing_feature();
	struct kernel_version v = kernel_version_running();

	if (!missing)
		return 0;
	return fault_set(-ENOTSUP, fault,
			 remedy_upgrade_kernel(v.rhel_build ? "4.18.0-348 (RHEL 8.5) or later"
							    : "5.10 or later")
				 .text,
			 "Linux %s is too old for the BPF sampler, as it lacks %s", v.text,
			 missing);
}

/* kernel.unprivileged_bpf_disabled is no remedy: at 0 too, tracing needs both capabilities. */
int diagnose_bpf_rights(struct fault *fault)
{
	uint64_t missing = rights_missing(RIGHTS_FOR_BPF);
	scoped(free_p) char *names = rights_spell(missing, "CAP_", " and ");

	if (!missing)
		return 0;
	if (rights_in_user_namespace())
		return fault_set(
			-EPERM, fault, remedy_grant(RIGHTS_FOR_BPF).text,
			"a user namespace (as in a rootless container) gives no right to BPF");
	return fault_set(-EPERM, fault, remedy_grant(RIGHTS_FOR_BPF).text, "the agent lacks %s",
			 names);
}

int diagnose_lockdown(struct fault *fault)
{
	if (!rights_are_locked_down())
		return 0;
	return fault_set(
		-EPERM, fault,
		"put `lockdown=integrity` on the host's kernel command line, in place of `lockdown=confidentiality`, and reboot",
		"kernel lockdown is in confidentiality mode");
}

/* With CAP_SYS_RESOURCE, the agent lifts the limit itself. */
int diagnose_memlock(struct fault *fault)
{
	struct rlimit limit;

	if (kernel_version_has(kernel_version_running(), KERNEL_BPF_MEMORY_IN_CGROUP) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_max == RLIM_INFINITY ||
	    !rights_missing(RIGHT(SYS_RESOURCE)))
		return 0;
	return fault_set(-EPERM, fault, remedy_raise_memlock().text,
			 "Linux before 5.11 holds BPF to the memlock limit of %lu KiB",
			 (unsigned long)limit.rlim_max >> 10);
}

int diagnose_bpf_support(const char *btf_path, bool is_forced, struct fault *fault)
{
	int err = diagnose_stand_in(fault) ?: diagnose_proc(fault);

	if (!err && !is_forced)
		err = diagnose_kernel_version(fault);
	err = err ?: diagnose_bpf_call(fault) ?: diagnose_bpf_rights(fault) ?: diagnose_bpf_features(fault);
	err = err ?: diagnose_event_support(fault) ?: diagnose_lockdown(fault);
	return err ?: diagnose_btf(btf_path, fault);
}

static int diagnose_shortage(int err, struct fault *fault)
{
	if (err == -EMFILE)
		return fault_set(err, fault, remedy_raise_descriptors().text,
				 "the agent has too many files open");
	if (err == -ENFILE)
		return fault_set(err, fault, "raise `sysctl fs.file-max` on the host",
				 "the host has too many files open");
	return 0;
}

static int blame_security_module(int err, const char *what, struct fault *fault)
{
	return fault_set(err, fault, remedy_lift_security_module().text,
			 "a security module, such as SELinux or AppArmor, refuses %s", what);
}

int diagnose_bpf_failure(int err, const char *detail, struct fault *fault)
{
	if (diagnose_shortage(err, fault) || diagnose_stand_in(fault) || diagnose_bpf_call(fault) ||
	    diagnose_bpf_rights(fault) || diagnose_lockdown(fault) ||
	    (err == -EPERM && diagnose_memlock(fault)))
		return err;
	/* The verifier says EACCES too, but never without a reason. */
	if (err == -EPERM || (err == -EACCES && strstr(detail, "Permission denied")))
		return blame_security_module(err, "BPF", fault);
	if (err == -ENOMEM)
		return fault_set(err, fault, "lower a --limit, or raise the cgroup's memory limit",
				 "the kernel has no memory for the BPF maps");
	return fault_set(
		err, fault,
		"check that any --btf FILE is this very kernel's, and see the verifier's log with STACKFOLD_BPF_LOG=1",
		"the kernel refused the BPF programs (%s: %.160s)", strerror(-err), detail);
}

int diagnose_unknown_mappings(int err, struct fault *fault)
{
	return fault_set(err, fault,
			 "check that any --btf FILE is this very kernel's, or use a newer agent",
			 "BPF misreads this kernel's memory mappings");
}

/* Either the right, or the level of kernel.perf_event_paranoid that does without it. */
static int blame_paranoia(int err, uint64_t right, long level, const char *what,
			  struct fault *fault)
{
	scoped(free_p) char *name = rights_spell(right, "CAP_", "");
	scoped(free_p) char *remedy =
		mem_format("%s, or %s", remedy_grant(right).text,
			   remedy_set_sysctl("perf_event_paranoid", level).text);

	return fault_set(err, fault, remedy, "kernel.perf_event_paranoid is %ld, where %s %s%s",
			 rights_paranoid_level(), what, name,
			 rights_in_user_namespace() ? " outside a user namespace" : "");
}

static int diagnose_event_refusal(int err, enum event_scope scope, struct fault *fault)
{
	bool lacks_perfmon = rights_missing(RIGHT(PERFMON));
	long level = rights_paranoid_level();

	/* Only some distributions' kernels give a meaning to 3 or to 4, so it is tried. */
	if (level > 2 && rights_missing(RIGHT(SYS_ADMIN)) && rights_try_own_event(false))
		return blame_paranoia(err, RIGHT(SYS_ADMIN),
				      scope == SCOPE_CPU && lacks_perfmon ? 0 : 2,
				      "perf events need", fault);
	if (!lacks_perfmon || rights_try_own_event(false))
		return blame_security_module(err, "perf events", fault);
	if (scope == SCOPE_CPU && level > 0)
		return blame_paranoia(err, RIGHT(PERFMON), 0,
				      "a host or a cgroup as the target needs", fault);
	if (scope == SCOPE_PROCESS)
		return fault_set(
			err, fault, remedy_grant(RIGHT(PERFMON) | RIGHT(SYS_PTRACE)).text,
			"the process is another user's, or has more rights than the agent");
	if (level > 1)
		return blame_paranoia(err, RIGHT(PERFMON), 1, "events in the kernel need", fault);
	return blame_security_module(err, "perf events", fault);
}

int diagnose_event_failure(int err, enum event_scope scope, struct fault *fault)
{
	struct kernel_version v = kernel_version_running();

	if (diagnose_shortage(err, fault) || diagnose_event_support(fault))
		return err;
	if (err == -EACCES || err == -EPERM)
		return diagnose_event_refusal(err, scope, fault);
	if (err == -ESRCH)
		return fault_set(err, fault, "name one that runs", "the process has exited");
	if (err == -EBUSY)
		return fault_set(err, fault, "stop the other profiler, or use `-e cpu-clock`",
				 "another program has the hardware counters to itself");
	if (err == -ENOMEM)
		return fault_set(err, fault, "free some, or raise the cgroup's memory limit",
				 "the kernel has no memory for perf events");
	if (v.major && kernel_version_is_before(v, 4, 15))
		return fault_set(err, fault, remedy_upgrade_kernel("4.15 or later").text,
				 "Linux %s is too old for the agent", v.text);
	return fault_set(err, fault, "see `agent doctor`", "the kernel refused a perf event (%s)",
			 strerror(-err));
}

int diagnose_ring_failure(int err, struct fault *fault)
{
	scoped(free_p) char *remedy =
		mem_format("end this user's other captures, or %s", remedy_raise_memlock().text);

	return fault_set(err, fault, remedy, "the memlock limit leaves no room for perf's buffers");
}

static bool opens_cycles(void)
{
	struct event cycles = { .type = PERF_TYPE_HARDWARE,
				.config = PERF_COUNT_HW_CPU_CYCLES,
				.exclude_kernel = true };
	struct perf_event_attr attributes = event_attributes(&cycles);
	scoped(close_p) int fd = event_open(&attributes, 0, -1, 0);

	return !event_is_missing(fd);
}

void diagnose_missing_event(const char *name, struct fault *fault)
{
	bool is_virtual = environment_is_virtual();

	if (opens_cycles())
		fault_set(0, fault, "see `agent list events` for those that work",
			  "this %s has no working counter for %s", is_virtual ? "VM" : "CPU", name);
	else if (is_virtual)
		fault_set(
			0, fault,
			"use cpu-clock or task-clock, or a machine with a PMU (a metal instance, or QEMU's `-cpu host`)",
			"this VM has no hardware counters (PMU), so no %s", name);
	else
		fault_set(
			0, fault,
			"use cpu-clock or task-clock, and see why with `sudo dmesg | grep -iE 'pmu|perf'`",
			"the kernel found no hardware counters (PMU), so no %s", name);
}

/* See the kernel's kallsyms_show_value(). */
void diagnose_hidden_kernel(struct fault *fault)
{
	long level = rights_sysctl("kptr_restrict", 0);
	bool lacks_syslog = rights_missing(RIGHT(SYSLOG));
	scoped(free_p) char *remedy = NULL;

	if (level < 2 && !lacks_syslog) {
		fault_set(
			0, fault, "unmask it, or boot a kernel with CONFIG_KALLSYMS=y",
			"/proc/kallsyms shows nothing, so one frame stands for all of the kernel");
		return;
	}
	remedy = mem_format("%s%s%s", level < 2 ? "" : remedy_set_sysctl("kptr_restrict", 1).text,
			    level >= 2 && lacks_syslog ? ", and " : "",
			    lacks_syslog ? remedy_grant(RIGHT(SYSLOG)).text : "");
	fault_set(
		0, fault, remedy,
		"kernel symbols are hidden (kernel.kptr_restrict is %ld%s), so one frame stands for all of the kernel",
		level, lacks_syslog ? ", and the agent lacks CAP_SYSLOG" : "");
}

int fault_log(int err, const struct fault *fault)
{
	return log_failure(err, "%s; %s", fault->cause, fault->remedy);
}
