#include "sampler/drain_loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "base/signals.h"
#include "naming/user_names.h"

#define DRAIN_INTERVAL_NS NS_PER_S
#define CALM_DRAIN_PERIODS 150
#define MAX_CALM_DRAIN_NS (8 * NS_PER_S)
#define SLEEPER_RETRY_NS (10 * NS_PER_MS)
#define STUCK_NS (2 * NS_PER_S) /* without progress, after which a loader is not waited for */

/* The longest wait after a passing failure: half an interval, within these. */
#define MIN_LONGEST_WAIT_NS (500 * NS_PER_MS)
#define MAX_LONGEST_WAIT_NS (30 * NS_PER_S)

/* At a low rate, waking up each second would cost as much as the samples do. */
static uint64_t longer_interval_ns(const struct drain_loop *loop)
{
	const struct sampler_settings *settings = loop->settings;
	uint64_t most_ns =
		MIN(CALM_DRAIN_PERIODS * NS_PER_S / settings->frequency_hz, MAX_CALM_DRAIN_NS);

	if (!settings->interval_ns || most_ns < 2 * DRAIN_INTERVAL_NS)
		return DRAIN_INTERVAL_NS;
	return MIN(2 * loop->drain_interval_ns, most_ns);
}

static uint64_t run_bystander(struct drain_loop *loop)
{
	return loop->bystander.run ? loop->bystander.run(loop->bystander.self) : NEVER;
}

static const char *ask_kernel(void *context, uint64_t address)
{
	struct drain_loop *loop = context;

	return loop->backend->ops->name_kernel_address(loop->backend, address);
}

static void keep_reading(void *context)
{
	struct drain_loop *loop = context;

	loop->backend->ops->read(loop->backend);
	run_bystander(loop);
}

struct kernel_source drain_loop_kernel_source(struct drain_loop *loop)
{
	return (struct kernel_source){ loop, ask_kernel, loop->has_stopped ? NULL : keep_reading,
				       .may_use_bpf = loop->backend->probe_fd >= 0 };
}

void drain_loop_drain(struct drain_loop *loop, bool is_last)
{
	loop->backend->ops->drain(loop->backend, is_last);
	if (!loop->kernel_is_hidden)
		kernel_names_ask(drain_loop_kernel_source(loop), drain_loop_raw(loop));
	user_names_prepare(drain_loop_raw(loop), loop->files, false);
	cgroup_sets_tidy(loop->cgroup_sets);
	loop->next_drain_ns = loop->has_stopped ? NEVER : clock_now_ns() + loop->drain_interval_ns;
	loop->drain_interval_ns = longer_interval_ns(loop);
}

/* A new program or cgroup may soon end, and take its JIT map or its throttling along. */
static void hasten_drains(struct drain_loop *loop)
{
	loop->drain_interval_ns = DRAIN_INTERVAL_NS;
	if (loop->next_drain_ns != NEVER)
		loop->next_drain_ns = MIN(loop->next_drain_ns, clock_now_ns() + DRAIN_INTERVAL_NS);
}

static uint64_t run_lookups(struct drain_loop *loop)
{
	uint64_t next_ns;

	code_files_run(loop->files, clock_now_ns());
	fetcher_pool_run(loop->fetchers);
	next_ns = loader_pool_run(loop->loaders);
	next_ns = MIN(next_ns, fetcher_pool_due_ns(loop->fetchers));
	next_ns = MIN(next_ns, code_files_run(loop->files, clock_now_ns()));
	return MIN(next_ns, cgroup_sets_run(loop->cgroup_sets));
}

uint64_t drain_loop_run(struct drain_loop *loop)
{
	struct backend *backend = loop->backend;
	struct epoll_event events[64];
	uint64_t backend_ns, lookups_ns;

	epoll_wait(loop->epoll_fd, events, ARRAY_SIZE(events), 0);
	backend_ns = backend->ops->read(backend);
	if (loop->wall)
		backend_ns = MIN(backend_ns, wall_run(loop->wall));
	if (!backend->ops->is_calm(backend))
		hasten_drains(loop);
	lookups_ns = run_lookups(loop);
	if (backend->state->want_drain || clock_now_ns() >= loop->next_drain_ns) {
		drain_loop_drain(loop, false);
		lookups_ns = run_lookups(loop);
	}
	loop->next_run_ns = MIN(MIN(backend_ns, lookups_ns), loop->next_drain_ns);
	return loop->next_run_ns;
}

void drain_loop_wait(struct drain_loop *loop, uint64_t until_ns)
{
	uint64_t bystander_ns = run_bystander(loop);
	struct pollfd fds[] = { { loop->epoll_fd, POLLIN }, { loop->bystander.fd, POLLIN } };

	until_ns = MIN(until_ns, bystander_ns);
	poll(fds, loop->bystander.run ? 2 : 1, clock_ms_until(MIN(loop->next_run_ns, until_ns)));
	drain_loop_run(loop);
}

/* Later files do not count, or a steady stream of new ones would hold up every epoch. */
static bool has_work_under_way(const struct drain_loop *loop, uint32_t last_drain)
{
	bool is_busy = loader_pool_is_busy(loop->loaders, STUCK_NS);

	if (last_drain != ALL_DRAINS)
		return is_busy && code_files_are_loading_from(loop->files, last_drain);
	return is_busy ||
	       (loop->has_stopped && loop->backend->ops->has_deferred_samples(loop->backend));
}

static void wait_for_loaders(struct drain_loop *loop, uint32_t last_drain, uint64_t deadline_ns)
{
	drain_loop_run(loop);
	while (has_work_under_way(loop, last_drain) && clock_now_ns() < deadline_ns &&
	       !signals_want_exit())
		drain_loop_wait(loop, deadline_ns);
}

void drain_loop_wait_for_files(struct drain_loop *loop, uint32_t last_drain, uint64_t deadline_ns)
{
	uint64_t patience_ns = clock_ms_until(deadline_ns) * NS_PER_MS;

	wait_for_loaders(loop, last_drain, deadline_ns);
	/* Each file that comes is loaded, and may call for another. */
	while (loop->has_stopped && !loop->settings->interval_ns &&
	       fetcher_pool_keep_waiting(loop->fetchers)) {
		drain_loop_wait(loop, clock_now_ns() + FETCH_PROGRESS_NS);
		wait_for_loaders(loop, last_drain, clock_now_ns() + patience_ns);
	}
}

void drain_loop_wait_for_sleepers(struct drain_loop *loop, uint64_t deadline_ns)
{
	while (clock_now_ns() < deadline_ns && !signals_want_exit() &&
	       wall_retry_stacks(loop->wall))
		for (uint64_t next_ns = clock_now_ns() + SLEEPER_RETRY_NS;
		     clock_now_ns() < next_ns;)
			drain_loop_wait(loop, next_ns);
}

static void check_kernel_names(struct drain_loop *loop)
{
	struct fault fault;

	loop->kernel_is_hidden = !loop->backend->sees_kernel || kernel_names_are_hidden();
	if (!loop->kernel_is_hidden || !loop->backend->sees_kernel)
		return;
	diagnose_hidden_kernel(&fault);
	log_warning("%s; %s", fault.cause, fault.remedy);
}

static void submit(void *context, const struct load_request *request, bool is_urgent)
{
	loader_pool_submit(((struct drain_loop *)context)->loaders, request, is_urgent);
}

static void open_files(struct drain_loop *loop, uint64_t longest_wait_ns)
{
	const struct sampler_settings *settings = loop->settings;
	const struct limits *limits = &settings->limits;

	loop->files = code_files_new(
		loop->backend->code, (struct load_queue){ loop, submit },
		(struct code_settings){ limits->files, limits->table_bytes, limits->name_bytes,
					limits->memory_bytes, longest_wait_ns, settings->names,
					settings->interval_ns });
	loop->loaders = loader_pool_new(
		(struct loader_client){ loop->files, code_files_prepare, code_files_on_reply },
		loop->epoll_fd, loop->backend->probe_fd, settings->host.root, settings->debug_dirs);
	loop->fetchers = code_files_start_fetching(loop->files, settings->fetch, loop->epoll_fd);
	if (limits->memory_bytes)
		loader_pool_save_memory(loop->loaders);
	preloader_add_vdso(&loop->files->preloader);
}

int drain_loop_init(struct drain_loop *loop, const struct sampler_settings *settings)
{
	uint64_t longest_wait_ns =
		MIN(MAX(settings->interval_ns / 2, MIN_LONGEST_WAIT_NS), MAX_LONGEST_WAIT_NS);
	int err;

	*loop = (struct drain_loop){ settings, epoll_create1(EPOLL_CLOEXEC), .next_drain_ns = NEVER,
				     .drain_interval_ns = DRAIN_INTERVAL_NS };
	if (loop->epoll_fd < 0)
		return log_failure(-errno, "cannot wait for events: %s; check `ulimit -n`",
				   strerror(errno));
	raw_samples_init(&loop->raw[0]);
	raw_samples_init(&loop->raw[1]);
	err = backend_open(settings, loop->epoll_fd, &loop->backend);
	if (err)
		return err;

	check_kernel_names(loop);
	loop->backend->state->drain = 1; /* 0 marks a file that was never sampled */
	open_files(loop, longest_wait_ns);
	loop->cgroup_sets = cgroup_sets_new(
		loop->backend->cgroups,
		(struct cgroup_settings){ &settings->host, &settings->targets,
					  settings->limits.cgroups, longest_wait_ns },
		loop->epoll_fd);
	loop->backend->raw = loop->raw;
	loop->backend->files = loop->files;
	loop->backend->cgroup_sets = loop->cgroup_sets;
	return settings->wall.mode ? wall_new(loop->backend, loop->epoll_fd, &loop->wall) : 0;
}

void drain_loop_free(struct drain_loop *loop)
{
	wall_free(loop->wall);
	if (loop->backend)
		loop->backend->ops->stop(loop->backend);
	cgroup_sets_free(loop->cgroup_sets);
	loader_pool_free(loop->loaders);
	code_files_free(loop->files);
	if (loop->backend)
		loop->backend->ops->free(loop->backend);
	close_p(&loop->epoll_fd);
	raw_samples_free(&loop->raw[0]);
	raw_samples_free(&loop->raw[1]);
}

void drain_loop_start(struct drain_loop *loop)
{
	loop->backend->ops->start(loop->backend);
	if (loop->wall)
		wall_start(loop->wall);
	loop->next_drain_ns = clock_now_ns() + DRAIN_INTERVAL_NS;
}

void drain_loop_stop(struct drain_loop *loop)
{
	loop->backend->ops->stop(loop->backend);
	if (loop->wall)
		wall_stop(loop->wall);
	loop->has_stopped = true;
	loop->files->preloader.is_on = false;
	loader_pool_drop_optional(loop->loaders);
}
