#include "sampler/sampler.h"

#include <malloc.h>

#include "backend/followed.h"
#include "sampler/budget.h"
#include "sampler/epoch.h"

#define MAX_PRELOAD_NS (10 * NS_PER_S)
#define MAX_LOADING_WAIT_NS (30 * NS_PER_S) /* once sampling has stopped */
#define MAX_IDLE_DRAINS 600
#define IDLE_CHECK_NS (600 * NS_PER_S)
#define DRAINS_BETWEEN_SQUEEZES 5
#define FIRST_QUEUE_LOOK_NS (NS_PER_S / 2)
#define LONGEST_QUEUE_LOOK_NS (60 * NS_PER_S)

struct sampler_use sampler_use(const struct sampler *sampler)
{
	const struct raw_samples *raw =
		backend_raw(sampler->backend, sampler->backend->state->epoch);
	struct code_files_use files = code_files_use(sampler->loop.files);
	bool tables_are_heap = sampler->backend->code.ops == &code_backend_in_user_space;

	return (struct sampler_use){
		.files = files.files,
		.cgroups = cgroup_sets_count(sampler->loop.cgroup_sets),
		.stacks = raw->stacks.count,
		.profile_nodes = sampler->aggregator.profile->nodes.count,
		.table_bytes = files.table_bytes,
		.name_bytes = files.name_bytes,
		.kernel_bytes =
			sampler->backend->fixed_bytes + (tables_are_heap ? 0 : files.chunk_bytes),
		.heap_bytes = process_heap_bytes(getpid()),
		.nr_over_budget = sampler->nr_over_budget,
	};
}

static bool is_over_budget(const struct sampler *sampler)
{
	return budget_is_exceeded(&sampler->settings->limits, sampler_use(sampler));
}

/* Gives names the room that the budget leaves, and returns whether the budget is exceeded. */
static bool share_budget(const struct sampler *sampler)
{
	const struct limits *limits = &sampler->settings->limits;
	struct code_files *files = sampler->loop.files;
	struct sampler_use use = sampler_use(sampler);

	files->names.room = budget_name_room(limits, use, code_files_use(files).chunk_bytes);
	return budget_is_exceeded(limits, use);
}

static void measure_name_room(void *sampler)
{
	share_budget(sampler);
}

static bool review_budget(struct sampler *sampler)
{
	sampler->reviewed_drain = sampler->backend->state->drain;
	return sampler->settings->limits.memory_bytes && share_budget(sampler);
}

/* What was sampled longest ago goes first. Files that samples still wait for must stay. */
static void keep_to_budget(struct sampler *sampler)
{
	volatile struct sampler_state *state = sampler->backend->state;
	uint32_t first_new_drain = epoch_end(sampler, sampler->aggregator.profile);

	malloc_trim(0);
	for (uint32_t idle = MAX_IDLE_DRAINS; idle >= 8 && is_over_budget(sampler);) {
		idle /= 4;
		code_files_evict_idle(sampler->loop.files, idle + state->drain - first_new_drain);
	}
	sampler->nr_over_budget++;
	sampler->next_squeeze_drain = state->drain + DRAINS_BETWEEN_SQUEEZES;
}

static void look_at_run_queue(struct sampler *sampler)
{
	const struct sampler_settings *settings = sampler->settings;

	if (settings->interval_ns || settings->wall.mode || settings->targets.whole_host ||
	    !event_is_clock(&settings->event))
		return;
	if (!sampler->run_queue.looks_left) {
		scoped(vec_free) pid_vec pids = backend_list_processes(sampler->backend);

		run_queue_choose(&sampler->run_queue, &pids);
	}
	run_queue_look(&sampler->run_queue, settings->targets.only_thread);
	backoff_fail(&sampler->next_queue_look, clock_now_ns(), FIRST_QUEUE_LOOK_NS,
		     LONGEST_QUEUE_LOOK_NS);
}

const struct run_queue *sampler_run_queue(const struct sampler *sampler)
{
	return &sampler->run_queue;
}

uint64_t sampler_run(struct sampler *sampler)
{
	volatile struct sampler_state *state = sampler->backend->state;
	const struct limits *limits = &sampler->settings->limits;
	uint32_t last_drain = state->drain;
	uint64_t next_ns = drain_loop_run(&sampler->loop);

	if (state->drain == last_drain) {
		/* The end of an interval drains too, and short ones may leave no drain to this
		 * loop. */
		if (sampler->reviewed_drain != last_drain)
			review_budget(sampler);
		return next_ns;
	}
	if (clock_now_ns() >= sampler->next_queue_look.until_ns)
		look_at_run_queue(sampler);
	if (review_budget(sampler) && state->drain >= sampler->next_squeeze_drain)
		keep_to_budget(sampler);
	else if (state->stacks_full || code_files_need_trim(sampler->loop.files) ||
		 cgroup_sets_need_trim(sampler->loop.cgroup_sets) ||
		 raw_samples_bytes(drain_loop_raw(&sampler->loop)) > limits->raw_bytes)
		epoch_end(sampler, sampler->aggregator.profile);
	else
		return next_ns;
	return drain_loop_run(&sampler->loop);
}

static void preload_targets(struct sampler *sampler)
{
	const struct targets *targets = &sampler->settings->targets;
	scoped(vec_free) pid_vec pids = { 0 };

	if (targets->processes.count)
		followed_add_trees(sampler->backend->followed, &targets->processes, &pids);
	if (!sampler->backend->code.wants_preloading || !sampler->settings->preloads)
		return;
	if (targets->whole_host) {
		vec_free(&pids);
		pids = process_list();
	}
	vec_for_each(cgroup, &targets->cgroups)
		cgroup_list_processes(cgroup->directory, &pids);
	if (targets->is_command && targets->program)
		preloader_add_path(&sampler->loop.files->preloader, targets->program);
	preloader_add_processes(&sampler->loop.files->preloader, &pids);
	drain_loop_wait_for_files(&sampler->loop, ALL_DRAINS, clock_now_ns() + MAX_PRELOAD_NS);
}

static void begin_profile(struct sampler *sampler, struct aggregator *aggregator,
			  enum taken_samples takes)
{
	const struct sampler_settings *settings = sampler->settings;
	double factor = (double)settings->period / (double)MAX(settings->wall.period_ns, 1);

	aggregator_init(aggregator,
			&(struct aggregator_settings){ settings->groups, settings->top,
						       settings->keeps, takes, factor },
			profile_new(settings->limits.profile_nodes));
	aggregator->kernel_is_hidden = sampler->loop.kernel_is_hidden;
	aggregator->cgroup_sets = sampler->loop.cgroup_sets;
}

static void begin_profiles(struct sampler *sampler)
{
	enum wall_mode mode = sampler->settings->wall.mode;

	begin_profile(sampler, &sampler->aggregator,
		      mode == WALL_ALL	     ? TAKES_ALL
		      : mode == WALL_OFF_CPU ? TAKES_WAITING
					     : TAKES_RUNNING);
	sampler->loop.raw[0].profile = sampler->aggregator.profile;
	if (mode == WALL_BESIDE)
		begin_profile(sampler, &sampler->beside, TAKES_ALL_AGAIN);
}

int sampler_new(const struct sampler_settings *settings, struct sampler **ret)
{
	scoped(sampler_free_p) struct sampler *sampler = mem_zalloc(sizeof(*sampler));
	struct drain_loop *loop = &sampler->loop;
	int err = drain_loop_init(loop, settings);

	if (err)
		return err;
	sampler->settings = settings;
	sampler->backend = loop->backend;
	begin_profiles(sampler);
	sampler->run_queue = run_queue_new(settings->targets.is_command);
	/* A capture names its frames once, as a rule, and so has no use for a cache. */
	user_names_init(&sampler->user_names, loop->files, settings->names, loop->epoll_fd,
			settings->interval_ns ? settings->limits.raw_bytes / 8 : 0);
	if (settings->interval_ns)
		sampler->user_names.lookup.stay =
			settings->is_live ? NAMER_STAYS : NAMER_STAYS_WHILE_ASKED;
	if (settings->limits.memory_bytes) {
		loop->files->names.measure_room = measure_name_room;
		loop->files->names.context = sampler;
	}
	preload_targets(sampler);
	review_budget(sampler);
	*ret = take(sampler);
	return 0;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	user_names_free(&sampler->user_names);
	kallsyms_table_free(&sampler->kernel_table.symbols);
	drain_loop_free(&sampler->loop);
	profile_free(sampler->aggregator.profile);
	aggregator_free(&sampler->aggregator);
	profile_free(sampler->beside.profile);
	aggregator_free(&sampler->beside);
	accounting_free(&sampler->accounting);
	accounting_free(&sampler->beside_accounting);
	run_queue_free(&sampler->run_queue);
	free(sampler);
}

/* A capture's slots of time are counted from its start. A daemon's are those of the wall clock. */
static void begin_times(struct sampler *sampler, struct aggregator *aggregator)
{
	uint64_t step_ns = sampler->settings->time_step_ns, wall_ns, early_ns;

	if (!step_ns || !aggregator->profile)
		return;
	wall_ns = clock_to_wall_ns(sampler->started_ns);
	early_ns = sampler->settings->interval_ns ? MIN(wall_ns % step_ns, sampler->started_ns) : 0;
	aggregator->profile->times = times_new(wall_ns - early_ns, step_ns);
	aggregator->origin_ns = sampler->started_ns - early_ns;
	sampler->backend->state->time_phase_ns = aggregator->origin_ns % step_ns;
}

void sampler_start(struct sampler *sampler)
{
	drain_loop_start(&sampler->loop);
	sampler->started_ns = clock_now_ns();
	begin_times(sampler, &sampler->aggregator);
	begin_times(sampler, &sampler->beside);
	/* Not sooner, as the backend may have waited for a walker before it began. */
	cgroup_sets_start_watching(sampler->loop.cgroup_sets);
	if (!sampler->settings->targets.is_command)
		look_at_run_queue(sampler);
}

int sampler_start_wall(struct sampler *sampler)
{
	int err = wall_new(sampler->backend, sampler->loop.epoll_fd, &sampler->loop.wall);

	if (err)
		return err;
	begin_profile(sampler, &sampler->beside, TAKES_ALL_AGAIN);
	wall_start(sampler->loop.wall);
	return 0;
}

void sampler_stop_wall(struct sampler *sampler)
{
	wall_free(take(sampler->loop.wall));
	profile_free(sampler->beside.profile);
	aggregator_free(&sampler->beside);
	sampler->beside = (struct aggregator){ 0 };
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->loop.epoll_fd;
}

void sampler_set_bystander(struct sampler *sampler, struct bystander bystander)
{
	sampler->loop.bystander = bystander;
}

void sampler_preload(struct sampler *sampler, pid_t pid)
{
	preloader_add_process(&sampler->loop.files->preloader, pid);
}

pid_vec sampler_followed(const struct sampler *sampler)
{
	/* Without BPF, this is how it learns of forks. */
	sampler->backend->ops->read(sampler->backend);
	return sampler->backend->followed ? followed_list(sampler->backend->followed)
					  : (pid_vec){ 0 };
}

struct sampler_progress sampler_progress(const struct sampler *sampler)
{
	struct sampler_progress progress = { 0 };

	if (sampler->settings->wall.mode == WALL_ALL ||
	    sampler->settings->wall.mode == WALL_OFF_CPU)
		return (struct sampler_progress){ .is_unknown = true };
	for (uint32_t parity = 0; parity < 2; parity++) {
		struct cpu_totals totals =
			sampler->backend->ops->totals(sampler->backend, parity).counted;

		progress.samples += totals.samples;
		progress.with_user_stack += totals.samples - totals.kernel_only;
		progress.whole += totals.whole;
	}
	return progress;
}

void sampler_list_reasons(struct accounting *accounting)
{
	static const char *const losses[] = { "counts_full", "ring_full", "profile_full",
					      "stack_missing", "named_late" };

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		accounting_add_reason(&accounting->lost, losses[i], 0);
	aggregator_list_reasons(accounting);
}

static void account_visits(struct sampler *sampler)
{
	struct accounting *accounting = &sampler->accounting;

	if (sampler->beside.profile) {
		accounting = &sampler->beside_accounting;
		accounting->start_wall_ns = sampler->accounting.start_wall_ns;
		accounting->duration_ns = sampler->accounting.duration_ns;
	}
	if (sampler->loop.has_stopped)
		drain_loop_wait_for_sleepers(&sampler->loop, clock_now_ns() + MAX_LOADING_WAIT_NS);
	epoch_settle_waiting(sampler, true);
	accounting->visits = wall_cut(sampler->loop.wall);
	accounting->samples += accounting->visits.nr_lost;
	accounting_add_reason(&accounting->lost, "too_many_threads", accounting->visits.nr_lost);
}

/*
 * Records the start, duration and throttling now, so that the time spent on naming is not part of
 * them.
 */
static void end_stretch(struct sampler *sampler)
{
	uint64_t now_ns = clock_now_ns();

	sampler->accounting.start_wall_ns = clock_to_wall_ns(sampler->started_ns);
	sampler->accounting.duration_ns = now_ns - sampler->started_ns;
	sampler->started_ns = now_ns;
	cgroup_sets_account_throttling(sampler->loop.cgroup_sets, &sampler->accounting);
	if (sampler->loop.wall)
		account_visits(sampler);
}

static struct sample_type wall_type_of(const struct sampler_settings *settings)
{
	struct sample_type type = { EVENT_WALL, UNIT_WALL_NS, settings->wall.period_ns };
	uint64_t hz = MAX(NS_PER_S / type.period, 1);

	if (settings->wall.mode == WALL_OFF_CPU)
		strcpy(type.name, EVENT_OFF_CPU);
	type.frequency_hz =
		NS_PER_S / hz == type.period ? (double)hz : (double)NS_PER_S / (double)type.period;
	return type;
}

static struct recording recording_of(const struct sampler *sampler,
				     const struct aggregator *aggregator, struct accounting counts)
{
	const struct sampler_settings *settings = sampler->settings;
	bool lacks_modifier = !sampler->backend->sees_kernel && !settings->event.exclude_kernel;
	struct recording recording = { aggregator->profile, counts, .groups = settings->groups,
				       .is_split = settings->top != TOP_NONE };
	struct accounting *accounting = &recording.accounting;

	snprintf(accounting->sampler, sizeof(accounting->sampler), "%s",
		 sampler->backend->ops->name);
	snprintf(accounting->type.name, sizeof(accounting->type.name), "%s%s", settings->event.name,
		 lacks_modifier ? ":u" : "");
	accounting->stack_bytes = sampler->backend->stack_bytes;
	accounting->type.period = settings->period;
	accounting->type.unit = event_is_clock(&settings->event) ? UNIT_CPU_NS : UNIT_EVENTS;
	if (event_is_clock(&settings->event))
		accounting->type.frequency_hz =
			settings->period_was_given ? (double)NS_PER_S / (double)settings->period
						   : settings->frequency_hz;
	if (aggregator->settings.takes != TAKES_RUNNING)
		accounting->type = wall_type_of(settings);
	return recording;
}

static struct recording take_recording(struct sampler *sampler, struct profile *next_profile)
{
	struct recording recording =
		recording_of(sampler, &sampler->aggregator, sampler->accounting);

	sampler->accounting = (struct accounting){ 0 };
	aggregator_account(&sampler->aggregator, &recording.accounting, next_profile);
	cgroup_sets_account_losses(sampler->loop.cgroup_sets, &recording.accounting);
	begin_times(sampler, &sampler->aggregator);
	if (recording.profile->times && !sampler->settings->interval_ns) {
		recording.profile->times->start_wall_ns = recording.accounting.start_wall_ns;
		times_end_at(recording.profile->times, recording.accounting.duration_ns);
	}
	return recording;
}

struct recording sampler_take_wall(struct sampler *sampler)
{
	struct recording recording =
		recording_of(sampler, &sampler->beside, sampler->beside_accounting);

	sampler->beside_accounting = (struct accounting){ 0 };
	aggregator_account(&sampler->beside, &recording.accounting,
			   profile_new(sampler->settings->limits.profile_nodes));
	begin_times(sampler, &sampler->beside);
	return recording;
}

static struct recording peek(struct sampler *sampler, struct aggregator *aggregator)
{
	struct accounting counts = { 0 };

	epoch_name_so_far(sampler);
	cgroup_sets_account_losses(sampler->loop.cgroup_sets, &sampler->accounting);
	if (aggregator == &sampler->aggregator)
		accounting_add_reasons(&counts.lost, &sampler->accounting.lost);
	aggregator_account_counts(aggregator, &counts);
	/* The backend's total is ahead, by the samples that are not drained or are deferred. */
	counts.samples = counts.written + accounting_sum(&counts.lost);
	vec_for_each(owner, &aggregator->owners)
		accounting_add_owner(&counts, owner);
	return recording_of(sampler, aggregator, counts);
}

struct recording sampler_peek(struct sampler *sampler)
{
	if (!sampler->beside.profile)
		epoch_settle_waiting(sampler, true);
	return peek(sampler, &sampler->aggregator);
}

struct recording sampler_peek_wall(struct sampler *sampler)
{
	epoch_settle_waiting(sampler, true);
	return peek(sampler, &sampler->beside);
}

/* Every IDLE_CHECK_NS, evicts the files that have not been sampled since the check before. */
static void evict_idle_files(struct sampler *sampler, uint32_t first_new_drain)
{
	if (clock_now_ns() < sampler->idle_check_ns)
		return;
	code_files_evict_idle(sampler->loop.files,
			      sampler->backend->state->drain - sampler->drain_of_idle_check);
	sampler->drain_of_idle_check = first_new_drain;
	sampler->idle_check_ns = clock_now_ns() + IDLE_CHECK_NS;
}

struct recording sampler_cut(struct sampler *sampler)
{
	struct profile *next_profile = profile_new(sampler->settings->limits.profile_nodes);

	sampler->backend->ops->read(sampler->backend);
	end_stretch(sampler);
	evict_idle_files(sampler, epoch_end(sampler, next_profile));
	return take_recording(sampler, next_profile);
}

struct recording sampler_finish(struct sampler *sampler)
{
	struct drain_loop *loop = &sampler->loop;

	drain_loop_stop(loop);
	end_stretch(sampler);
	run_queue_end_choice(&sampler->run_queue);
	if (!sampler->settings->targets.is_command || sampler->run_queue.threads.count)
		look_at_run_queue(sampler);
	drain_loop_drain(loop, false);
	drain_loop_wait_for_files(loop, ALL_DRAINS, clock_now_ns() + MAX_LOADING_WAIT_NS);
	if (sampler->backend->ops->has_deferred_samples(sampler->backend))
		drain_loop_drain(loop, true);
	epoch_close(sampler, sampler->backend->state->epoch);
	return take_recording(sampler, NULL);
}
