/*
 * The sampler for where BPF is refused. It does in user space, from a copy of each stack, what the
 * BPF program does, and feeds the same raw samples. A sample whose files are still being loaded is
 * deferred with its copy, and walked again. Nothing is written to disk.
 */
#include <errno.h>

#include "backend/followed.h"
#include "backend/perf/perf_cgroups.h"
#include "backend/perf/perf_open.h"
#include "backend/perf/perf_walk.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "kernel/remedy.h"
#include "naming/kernel_names.h"
#include "workers/trouble.h"

/* Short, since /proc tells of a process only while it is there. */
#define READ_INTERVAL_NS (20 * NS_PER_MS)
#define MAX_DEFERRAL_NS (10 * NS_PER_S)

/* A sample of a target, with what was known of its task at the time. */
struct taken_sample {
	struct perf_sample sample;
	struct count_key key; /* as yet without its stacks and cgroup set */
	struct walked_process process;
	uint64_t cgroup_set_key;
	bool is_chosen;
	/* Once the sample is deferred, the copy of its record, which it then points into. */
	void *copy;
	size_t copy_bytes;
};

struct perf_backend {
	struct backend backend;
	struct sampler_state state;
	struct perf_access access;
	struct tasks tasks;
	struct perf_cgroups cgroup_sets;
	struct perf_walker walker;
	struct kernel_extent softirqs;
	VEC(struct taken_sample) deferred;
	size_t deferred_bytes;
	struct cpu_totals totals[2];  /* by the parity of the epoch */
	uint64_t nr_unread_cgroup[2]; /* likewise: samples lost for lack of descriptors */
	struct walked_stack stack;
	uint64_t blind_until_ns; /* changes up to then may have been missed */
	bool has_met_outsider;
	bool is_running;
};

static struct perf_backend *perf_of(const struct backend *backend)
{
	return (struct perf_backend *)backend;
}

static struct cpu_totals *totals_of(struct perf_backend *perf)
{
	return &perf->totals[perf->state.epoch % 2];
}

static void add_kernel_stack(struct raw_samples *raw, const struct perf_sample *sample,
			     struct count_key *key)
{
	uint64_t callers[MAX_KERNEL_FRAMES];
	size_t depth = MIN(sample->nr_kernel, MAX_KERNEL_FRAMES);

	if (!depth)
		return;
	key->kernel_leaf = sample->kernel[0];
	for (size_t i = 1; i < depth; i++)
		callers[i - 1] = sample->kernel[i] - 1;
	key->kernel_callers = raw_samples_add_callers(raw, RECORD_KERNEL_STACK, callers,
						      (depth - 1) * sizeof(uint64_t));
}

static void add_user_stack(struct raw_samples *raw, const struct walked_stack *stack,
			   struct count_key *key)
{
	key->user_leaf = stack->leaf;
	key->user_callers =
		raw_samples_add_callers(raw, RECORD_USER_STACK, stack->callers,
					(MAX(stack->depth, 1) - 1) * sizeof(struct frame));
}

static void count(struct perf_backend *perf, const struct taken_sample *taken, enum stop stop)
{
	struct raw_samples *raw = backend_raw(&perf->backend, perf->state.epoch);
	struct count_key key = taken->key;
	uint64_t cgroup_set;

	perf_cgroups_classify(&perf->cgroup_sets, taken->cgroup_set_key, taken->is_chosen,
			      &cgroup_set);
	key.cgroup_set = cgroup_set;
	key.stop = stop;
	if (perf->backend.settings->time_step_ns)
		key.time_ns = taken->sample.time_ns;
	add_user_stack(raw, &perf->stack, &key);
	add_kernel_stack(raw, &taken->sample, &key);
	raw_samples_add_count(raw, &key, 1);
	if (key.undecided) /* it is added to the totals if its cgroup set is accepted */
		return;
	totals_of(perf)->samples++;
	totals_of(perf)->whole += stop == STOP_WHOLE;
	totals_of(perf)->kernel_only += stop == STOP_KERNEL_ONLY;
}

/* False if it should be deferred. */
static bool try_to_count(struct perf_backend *perf, const struct taken_sample *taken,
			 bool may_defer)
{
	enum stop stop = perf_walk(&perf->walker, &taken->sample, &taken->process, &perf->stack);

	if (stop == STOP_TABLE_PENDING && may_defer)
		return false;
	count(perf, taken, stop);
	return true;
}

static void defer(struct perf_backend *perf, struct taken_sample taken)
{
	struct perf_sample *sample = &taken.sample;
	size_t kernel_bytes = sample->nr_kernel * sizeof(uint64_t);
	size_t regs_bytes = __builtin_popcountll(perf_walk_regs_mask()) * sizeof(uint64_t);
	uint8_t *copy;

	taken.copy_bytes = kernel_bytes + regs_bytes + sample->stack.size;
	taken.copy = copy = mem_resize(NULL, taken.copy_bytes, 1);
	sample->kernel = memcpy(copy, sample->kernel, kernel_bytes);
	sample->regs = memcpy(copy + kernel_bytes, sample->regs, regs_bytes);
	if (sample->stack.size)
		sample->stack.data = memcpy(copy + kernel_bytes + regs_bytes, sample->stack.data,
					    sample->stack.size);
	space_hold(taken.process.space);
	perf->deferred_bytes += taken.copy_bytes;
	vec_push(&perf->deferred, taken);
}

static void release(struct perf_backend *perf, struct taken_sample *taken)
{
	perf->deferred_bytes -= taken->copy_bytes;
	space_release(taken->process.space);
	free(taken->copy);
}

static void retry_deferred(struct perf_backend *perf, bool is_last)
{
	size_t kept = 0;

	vec_for_each(taken, &perf->deferred) {
		bool may_defer =
			!is_last && clock_now_ns() < taken->sample.time_ns + MAX_DEFERRAL_NS;

		if (try_to_count(perf, taken, may_defer))
			release(perf, taken);
		else
			perf->deferred.items[kept++] = *taken;
	}
	perf->deferred.count = kept;
}

static bool is_chosen(const struct perf_backend *perf, uint32_t pid)
{
	return perf->access.is_per_task || perf->backend.settings->targets.whole_host ||
	       (perf->backend.followed && followed_has(perf->backend.followed, (pid_t)pid));
}

static bool may_be_target(const struct perf_backend *perf, uint32_t pid)
{
	return is_chosen(perf, pid) || perf->backend.settings->targets.cgroups.count;
}

static void describe_task(struct perf_backend *perf, const struct perf_sample *sample,
			  struct count_key *key)
{
	const struct sampler_settings *settings = perf->backend.settings;

	snprintf(key->process, sizeof(key->process), "%s",
		 tasks_name(&perf->tasks, sample->pid, sample->pid));
	if (settings_has_group(settings, GROUP_PID))
		key->pid = sample->pid;
	if (settings_has_group(settings, GROUP_THREAD)) {
		key->tid = sample->tid;
		snprintf(key->thread, sizeof(key->thread), "%s",
			 tasks_name(&perf->tasks, sample->pid, sample->tid));
	}
}

static struct walked_process describe_process(struct perf_backend *perf, uint32_t pid)
{
	uint64_t instance[] = { pid, tasks_get(&perf->tasks, pid, pid)->began_ns };

	return (struct walked_process){ tasks_space(&perf->tasks, pid),
					hash_bytes(instance, sizeof(instance)) | CODE_IS_FILE };
}

/* Softirqs are all that an idle CPU does that is worth a sample. */
static void on_idle_sample(struct perf_backend *perf, const struct perf_sample *sample)
{
	struct taken_sample taken = { *sample, { .process = "swapper" }, .is_chosen = true };
	size_t i = 0;

	while (i < sample->nr_kernel &&
	       sample->kernel[i] - perf->softirqs.start >= perf->softirqs.size)
		i++;
	if (i == sample->nr_kernel)
		return;
	if (settings_has_group(perf->backend.settings, GROUP_THREAD))
		strcpy(taken.key.thread, "swapper");
	taken.cgroup_set_key = perf_cgroups_root(&perf->cgroup_sets);
	try_to_count(perf, &taken, false);
}

/* Of a task outside the agent's PID namespace, perf tells the cgroup but not the PID. */
static void on_outsider_sample(struct perf_backend *perf, const struct perf_sample *sample)
{
	struct taken_sample taken = { *sample };
	uint64_t cgroup_set;

	if (!sample->cgroup_id || !perf->backend.settings->targets.cgroups.count)
		return;
	taken.cgroup_set_key = perf_cgroups_by_cgroup(&perf->cgroup_sets, sample->cgroup_id);
	if (!(perf_cgroups_classify(&perf->cgroup_sets, taken.cgroup_set_key, false, &cgroup_set) &
	      CGROUP_SET_IN_TARGET))
		return;
	if (!perf->has_met_outsider)
		log_warning(
			"the target has processes outside the agent's PID namespace, which get no names or user frames; %s",
			remedy_share_pids().text);
	perf->has_met_outsider = true;
	try_to_count(perf, &taken, false);
}

static void on_sample(void *context, const struct perf_sample *sample)
{
	struct perf_backend *perf = context;
	struct taken_sample taken = { *sample, .is_chosen = is_chosen(perf, sample->pid) };
	uint32_t only_tid = perf->backend.settings->targets.only_thread;
	unsigned int flags;
	struct task *task;
	uint64_t cgroup_set;

	if (only_tid && sample->tid != only_tid)
		return;
	if (!sample->pid && sample->regs)
		on_outsider_sample(perf, sample);
	else if (!sample->pid)
		on_idle_sample(perf, sample);
	if (!sample->pid || !may_be_target(perf, sample->pid))
		return;
	task = tasks_get(&perf->tasks, sample->pid, sample->tid);
	if (!perf_cgroups_update(&perf->cgroup_sets, task, sample->cgroup_id) && !taken.is_chosen) {
		trouble_warn_of_host(TROUBLE_NO_DESCRIPTORS);
		totals_of(perf)->samples++;
		perf->nr_unread_cgroup[perf->state.epoch % 2]++;
		return;
	}
	taken.cgroup_set_key = task->cgroup_set.key;
	flags = perf_cgroups_classify(&perf->cgroup_sets, taken.cgroup_set_key, taken.is_chosen,
				      &cgroup_set);
	if (!taken.is_chosen && !(flags & (CGROUP_SET_IN_TARGET | CGROUP_SET_UNDECIDED)))
		return;
	taken.key.undecided = !taken.is_chosen && !(flags & CGROUP_SET_IN_TARGET);
	describe_task(perf, sample, &taken.key);
	if (sample->time_ns > perf->blind_until_ns)
		taken.process = describe_process(perf, sample->pid);
	if (!try_to_count(perf, &taken,
			  perf->deferred_bytes < 2 * perf->backend.settings->limits.raw_bytes))
		defer(perf, taken);
}

static void on_missed_changes(struct perf_backend *perf)
{
	scoped(vec_free) pid_vec added = { 0 };

	tasks_free(&perf->tasks);
	if (perf->backend.followed)
		followed_add_trees(perf->backend.followed, &(pid_vec){ 0 }, &added);
}

static void on_change(void *context, const struct perf_change *change)
{
	struct perf_backend *perf = context;
	bool is_fork = change->kind == CHANGE_FORK;

	if (change->kind == CHANGE_MISSED) {
		if (!perf->blind_until_ns)
			log_warning(
				"processes started or mapped code faster than the agent could follow, so some samples have no user frames, and short processes may be missing; give the agent more CPU time, or use the BPF sampler");
		perf->blind_until_ns = MAX(perf->blind_until_ns, change->time_ns);
		on_missed_changes(perf);
		return;
	}
	if (change->kind == CHANGE_CGROUP) {
		perf_cgroups_on_new(&perf->cgroup_sets, change->cgroup_id, change->name);
		return;
	}
	if (is_fork && perf->backend.followed && change->tid == change->pid)
		followed_inherit(perf->backend.followed, (pid_t)change->parent_pid,
				 (pid_t)change->pid);
	/* A fork whose exec was missed would keep its parent's names. */
	if (!may_be_target(perf, change->pid) || change->time_ns <= perf->blind_until_ns)
		return;
	/* A child that is gone by the time of its samples goes by its parent's cgroups. */
	if (is_fork && change->parent_tid)
		perf_cgroups_update(&perf->cgroup_sets,
				    tasks_get(&perf->tasks, change->parent_pid, change->parent_tid),
				    0);
	tasks_apply(&perf->tasks, change);
}

static void on_loss(void *context, uint64_t nr_samples)
{
	struct perf_backend *perf = context;

	totals_of(perf)->samples += nr_samples;
	totals_of(perf)->lost[LOSS_RING_FULL] += nr_samples;
}

static struct perf_handlers handlers_of(struct perf_backend *perf)
{
	perf->walker.files = perf->backend.files;
	return (struct perf_handlers){ perf, on_sample, on_change, on_loss };
}

static uint64_t read_stream(struct backend *backend)
{
	struct perf_backend *perf = perf_of(backend);
	struct perf_handlers handlers = handlers_of(perf);
	uint64_t next_ns;

	inquiries_run(perf->walker.inquiries);
	perf->walker.horizon_ns = perf_stream_read(perf->access.stream, &handlers);
	retry_deferred(perf, false);
	next_ns = inquiries_run(perf->walker.inquiries);
	if (!perf->is_running && !perf->deferred.count)
		return next_ns;
	return MIN(next_ns, perf->walker.horizon_ns + READ_INTERVAL_NS);
}

static void drain(struct backend *backend, bool is_last)
{
	struct perf_backend *perf = perf_of(backend);

	read_stream(backend);
	if (is_last)
		retry_deferred(perf, true);
	perf->state.drain++;
	tasks_prune(&perf->tasks);
	perf_cgroups_prune(&perf->cgroup_sets);
	if (perf->is_running && perf_stream_renew(perf->access.stream)) {
		/* Changes from before the gap, if applied after it, would pass for the latest. */
		read_stream(backend);
		on_missed_changes(perf);
	}
}

static bool has_deferred_samples(const struct backend *backend)
{
	return perf_of(backend)->deferred.count;
}

/* Nothing to do: a deferred sample is counted in the epoch in which its walk ends. */
static void release_epoch(struct backend *backend, uint32_t epoch)
{
}

/* Never calm: this backend wakes every READ_INTERVAL_NS, so rarer drains would save nothing. */
static bool is_calm(struct backend *backend)
{
	return false;
}

/* The raw samples of each epoch are all that it remembers of stacks. */
static void forget_stacks(struct backend *backend)
{
}

static struct backend_totals read_totals(const struct backend *backend, uint32_t epoch)
{
	return (struct backend_totals){ .counted = perf_of(backend)->totals[epoch % 2],
					.lost_to_unread_cgroup =
						perf_of(backend)->nr_unread_cgroup[epoch % 2] };
}

static const char *name_kernel_address(struct backend *backend, uint64_t address)
{
	return NULL;
}

static void describe_thread(struct backend *backend, const struct copied_thread *thread,
			    struct count_key *ret)
{
	struct perf_backend *perf = perf_of(backend);
	struct task *task = tasks_get(&perf->tasks, thread->pid, thread->tid);
	struct walked_process process = { 0 };
	uint64_t cgroup_set;

	perf_cgroups_update(&perf->cgroup_sets, task, 0);
	perf_cgroups_classify(&perf->cgroup_sets, task->cgroup_set.key,
			      is_chosen(perf, thread->pid), &cgroup_set);
	*ret = (struct count_key){ cgroup_set };
	describe_task(perf, &(struct perf_sample){ thread->pid, thread->tid }, ret);
	if (clock_now_ns() > perf->blind_until_ns)
		process = describe_process(perf, thread->pid);
	ret->stop = perf_walk_copied(&perf->walker, thread, &process, &perf->stack);
	add_user_stack(backend_raw(backend, perf->state.epoch), &perf->stack, ret);
}

static void start(struct backend *backend)
{
	perf_of(backend)->is_running = true;
	perf_stream_start(perf_of(backend)->access.stream);
}

static void stop(struct backend *backend)
{
	struct perf_backend *perf = perf_of(backend);
	struct perf_handlers handlers = handlers_of(perf);

	if (perf->is_running)
		perf_stream_stop(perf->access.stream, &handlers);
	perf->is_running = false;
}

static void free_backend(struct backend *backend)
{
	struct perf_backend *perf = perf_of(backend);

	perf_stream_free(perf->access.stream);
	vec_for_each(taken, &perf->deferred)
		release(perf, taken);
	vec_free(&perf->deferred);
	inquiries_free(perf->walker.inquiries);
	perf_cgroups_free(&perf->cgroup_sets);
	tasks_free(&perf->tasks);
	free(backend->followed);
	free(backend);
}

static const struct backend_ops ops = {
	.name = "perf",
	.free = free_backend,
	.start = start,
	.stop = stop,
	.read = read_stream,
	.drain = drain,
	.has_deferred_samples = has_deferred_samples,
	.release_epoch = release_epoch,
	.is_calm = is_calm,
	.forget_stacks = forget_stacks,
	.totals = read_totals,
	.name_kernel_address = name_kernel_address,
	.describe_thread = describe_thread,
};

int perf_backend_new(const struct sampler_settings *settings, int epoll_fd, struct backend **ret,
		     struct fault *fault)
{
	struct perf_backend *perf = mem_zalloc(sizeof(*perf));
	int err;

	perf->backend = (struct backend){ &ops,
					  settings,
					  &perf->state,
					  .code = { &code_backend_in_user_space, NULL, &perf->state,
						    hash_random() },
					  .cgroups = { &perf->state },
					  .probe_fd = -1 };
	/* In a PID namespace, the tasks outside it look like the idle one. */
	if (settings->targets.whole_host && host_shows_all_processes() &&
	    event_is_clock(&settings->event))
		perf->softirqs = kernel_names_find_softirqs();
	err = perf_open(settings, perf->softirqs.size, epoll_fd, &perf->access, fault);
	if (err) {
		free(perf);
		return err;
	}
	perf->backend.sees_kernel = perf->access.sees_kernel;
	perf->backend.is_per_task = perf->access.is_per_task;
	perf->backend.fixed_bytes = perf_stream_ring_bytes(perf->access.stream);
	perf->backend.stack_bytes = perf_stream_stack_bytes(perf->access.stream);
	perf->backend.followed = settings->targets.processes.count ? followed_new() : NULL;
	tasks_init(&perf->tasks);
	perf_cgroups_init(&perf->cgroup_sets, &perf->backend);
	perf->walker.inquiries = inquiries_new(&perf->tasks, perf->backend.code.identity_key,
					       epoll_fd, settings->host.root, settings->debug_dirs);
	*ret = &perf->backend;
	return 0;
}
