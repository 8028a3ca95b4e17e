#include "cli/doctor_checks.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "kernel/btf_file.h"
#include "kernel/environment.h"
#include "kernel/event_probe.h"
#include "kernel/remedy.h"
#include "kernel/rights.h"
#include "kernel/version.h"
#include "naming/kernel_names.h"

#define add_ok(list, name, ...) checklist_add(list, name, CHECK_OK, NULL, __VA_ARGS__)

static void add_fault(struct checklist *list, const char *name, enum check_status status,
		      const struct fault *fault)
{
	checklist_add(list, name, status, fault->remedy, "%s", fault->cause);
}

static void check_kernel(struct checklist *list)
{
	struct kernel_version v = kernel_version_running();
	struct utsname names = { 0 };
	struct fault fault;

	uname(&names);
	if (diagnose_kernel_version(&fault) ||
	    (rights_try_call(CALL_BPF) == CALL_ARRIVES && diagnose_bpf_features(&fault)))
		add_fault(list, "kernel", v.major ? CHECK_WARN : CHECK_FAIL, &fault);
	else
		add_ok(list, "kernel", "Linux %u.%u.%u (%s)", v.major, v.minor, v.patch,
		       names.release);
}

static void check_btf(struct checklist *list, const char *path)
{
	struct fault fault;

	if (diagnose_btf(path, &fault))
		add_fault(list, "btf", CHECK_WARN, &fault);
	else
		add_ok(list, "btf", "%s", path ?: KERNEL_BTF);
}

static void check_capabilities(struct checklist *list)
{
	uint64_t missing = rights_missing(RIGHTS_FOR_FILES);
	scoped(free_p) char *names = rights_spell(missing, "CAP_", ", ");
	struct fault fault;

	if (diagnose_bpf_rights(&fault))
		checklist_add(list, "capabilities", CHECK_WARN, fault.remedy, "%s%s", fault.cause,
			      rights_in_user_namespace() ? "" : ", for the BPF sampler");
	else if (missing)
		checklist_add(list, "capabilities", CHECK_WARN, remedy_grant(missing).text,
			      "without %s, other users' programs may go unnamed", names);
	else
		add_ok(list, "capabilities", "enough for BPF, and for every user's programs");
}

static void check_seccomp(struct checklist *list)
{
	struct fault fault;

	if (diagnose_event_support(&fault))
		add_fault(list, "seccomp", CHECK_FAIL, &fault);
	else if (diagnose_bpf_call(&fault))
		add_fault(list, "seccomp", CHECK_WARN, &fault);
	else
		add_ok(list, "seccomp", "%s",
		       rights_have_seccomp_filter() ? "a filter, not seen to refuse either call"
						    : "no filter");
}

/* Returns whether any event can be opened. */
static bool check_paranoid(struct checklist *list)
{
	long level = rights_paranoid_level();
	struct fault fault;
	int own_err, cpu_err;

	if (diagnose_event_support(&fault)) {
		checklist_add(list, "paranoid", CHECK_SKIP, NULL,
			      "kernel.perf_event_paranoid is %ld, but no call gets that far",
			      level);
		return false;
	}
	own_err = rights_try_own_event(false);
	cpu_err = rights_try_cpu_event();
	list->reaches_all = !cpu_err;
	if (own_err || cpu_err) {
		diagnose_event_failure(own_err ?: cpu_err, own_err ? SCOPE_OWN : SCOPE_CPU, &fault);
		add_fault(list, "paranoid", own_err ? CHECK_FAIL : CHECK_WARN, &fault);
	} else {
		add_ok(list, "paranoid", "kernel.perf_event_paranoid is %ld, and no obstacle",
		       level);
	}
	return !own_err;
}

static void check_kernel_symbols(struct checklist *list)
{
	struct fault fault;

	if (!kernel_names_are_hidden()) {
		add_ok(list, "kptr_restrict",
		       "kernel.kptr_restrict is %ld, and symbols are visible",
		       rights_sysctl("kptr_restrict", 0));
		return;
	}
	diagnose_hidden_kernel(&fault);
	add_fault(list, "kptr_restrict", CHECK_WARN, &fault);
}

static void check_lockdown(struct checklist *list, bool opens_events)
{
	struct fault fault;

	if (diagnose_lockdown(&fault))
		add_fault(list, "lockdown", CHECK_WARN, &fault);
	else if (opens_events)
		add_ok(list, "lockdown", "not in confidentiality mode");
	else
		checklist_add(list, "lockdown", CHECK_SKIP, NULL, "no perf event opens");
}

static void check_memlock(struct checklist *list)
{
	struct rlimit limit = { 0 };
	struct fault fault;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (!rights_missing(RIGHTS_FOR_BPF) && diagnose_memlock(&fault))
		add_fault(list, "memlock", CHECK_WARN, &fault);
	else if (limit.rlim_max == RLIM_INFINITY)
		add_ok(list, "memlock", "unlimited");
	else
		add_ok(list, "memlock", "%lu KiB", (unsigned long)limit.rlim_max >> 10);
}

static void check_cgroups(struct checklist *list, const struct host *host)
{
	bool has_v1 = false, has_v2 = false;
	const char *layout;

	vec_for_each(hierarchy, &host->hierarchies)
		if (hierarchy->mount)
			*(hierarchy->id == HIERARCHY_V2 ? &has_v2 : &has_v1) = true;
	layout = has_v1 && has_v2 ? "v1 and v2 (hybrid)" : has_v1 ? "v1" : "v2";
	if (!has_v1 && !has_v2)
		checklist_add(list, "cgroups", CHECK_WARN,
			      environment_container() == CONTAINER_NONE
				      ? "run `sudo mount -t cgroup2 none /sys/fs/cgroup`"
				      : remedy_mount_host().text,
			      "none is mounted, so no cgroup or container can be a target");
	else if (!host_shows_all_cgroups(host))
		checklist_add(list, "cgroups", CHECK_WARN, remedy_mount_host().text,
			      "%s, but only this container's part is visible", layout);
	else
		add_ok(list, "cgroups", "%s", layout);
}

static void check_pid_namespace(struct checklist *list)
{
	if (host_shows_all_processes())
		add_ok(list, "pid_namespace", "the host's");
	else if (environment_container() == CONTAINER_NONE)
		add_ok(list, "pid_namespace", "this distribution's, as always in WSL");
	else
		checklist_add(list, "pid_namespace", CHECK_WARN, remedy_share_pids().text,
			      "one of its own, so the processes outside it cannot be seen");
}

static void check_events(struct checklist *list)
{
	scoped(vec_free) event_vec events = event_list();
	unsigned int software = 0, hardware = 0, nr_hardware = 0;
	bool has_cycles = false;
	struct fault fault;

	vec_for_each(event, &events) {
		bool counts = event_probe(event) == 0;

		*(event_is_hardware(event) ? &hardware : &software) += counts;
		nr_hardware += event_is_hardware(event);
		has_cycles |= counts && event_is_cycles(event);
	}
	if (has_cycles) {
		add_ok(list, "events",
		       "%u software events count, and %u of %u in hardware (`agent list events`)",
		       software, hardware, nr_hardware);
		return;
	}
	diagnose_missing_event("cycles", &fault);
	checklist_add(list, "events", CHECK_WARN, fault.remedy, "%u software events count, but %s",
		      software, fault.cause);
}

void doctor_check_machine(struct checklist *list, const char *btf_path, const struct host *host)
{
	scoped(free_p) char *environment = environment_describe();
	struct fault fault;
	bool opens_events;

	/* The other answers would be the stand-in's own inventions. */
	if (diagnose_stand_in(&fault)) {
		add_fault(list, "emulation", CHECK_FAIL, &fault);
		return;
	}
	add_ok(list, "emulation", "none: %s code in %s", environment_agent_architecture(),
	       environment);
	check_kernel(list);
	if (!host) {
		checklist_add(list, "pid_namespace", CHECK_FAIL, "run `mount -t proc proc /proc`",
			      "/proc does not show the agent's processes");
		return;
	}
	check_btf(list, btf_path);
	check_capabilities(list);
	check_seccomp(list);
	opens_events = check_paranoid(list);
	check_kernel_symbols(list);
	check_lockdown(list, opens_events);
	check_memlock(list);
	check_cgroups(list, host);
	check_pid_namespace(list);
	if (opens_events)
		check_events(list);
	else
		checklist_add(list, "events", CHECK_SKIP, NULL, "no perf event opens");
}
