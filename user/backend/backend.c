#include "backend/backend.h"

#include "backend/followed.h"
#include "base/log.h"

static int choose(const struct sampler_settings *settings, int epoll_fd, struct backend **ret)
{
	struct fault bpf_fault, perf_fault;
	int err;

	if (settings->sampler != SAMPLER_PERF) {
		err = bpf_backend_new(settings, epoll_fd, ret, &bpf_fault);
		if (!err)
			return 0;
		if (settings->sampler == SAMPLER_BPF)
			return fault_log(err, &bpf_fault);
	}
	/* BPF needs perf events too, so what stops them is what to mend first. */
	err = perf_backend_new(settings, epoll_fd, ret, &perf_fault);
	if (err)
		return fault_log(err, &perf_fault);
	if (settings->sampler == SAMPLER_AUTO)
		log_warning("using the perf sampler, since %s; for BPF, %s", bpf_fault.cause,
			    bpf_fault.remedy);
	return 0;
}

static void warn_of_blind_spots(const struct backend *backend)
{
	if (!backend->sees_kernel && !backend->settings->event.exclude_kernel)
		log_warning(
			"time in the kernel is not sampled, nor processes that end within one period; for both, run as root, or with CAP_PERFMON");
	else if (backend->is_per_task)
		log_warning(
			"processes that end within one period are not sampled; for those, run as root, or with CAP_PERFMON");
}

int backend_open(const struct sampler_settings *settings, int epoll_fd, struct backend **ret)
{
	int err = choose(settings, epoll_fd, ret);

	if (!err)
		warn_of_blind_spots(*ret);
	return err;
}

pid_vec backend_list_processes(const struct backend *backend)
{
	const struct targets *targets = &backend->settings->targets;
	pid_vec pids = { 0 };

	if (targets->whole_host)
		return process_list();
	if (backend->followed)
		pids = followed_list(backend->followed);
	vec_for_each(cgroup, &targets->cgroups)
		cgroup_list_processes(cgroup->directory, &pids);
	return pids;
}
