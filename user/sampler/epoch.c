#include "sampler/epoch.h"

#define MAX_EPOCH_WAIT_NS (5 * NS_PER_S)

static void wait_for_files(struct sampler *sampler, struct raw_samples *raw, uint64_t deadline_ns)
{
	struct drain_loop *loop = &sampler->loop;

	user_names_prepare(raw, loop->files, true);
	drain_loop_wait_for_files(
		loop, loop->has_stopped ? ALL_DRAINS : sampler->backend->state->drain, deadline_ns);
}

/* Deferred samples finish their walks meanwhile, and may bring more JIT maps to read. */
static void wait_for_epoch(struct sampler *sampler, uint32_t epoch)
{
	struct raw_samples *raw = backend_raw(sampler->backend, epoch);
	uint64_t patience_ns = sampler->loop.bystander.patience_ns ?: MAX_EPOCH_WAIT_NS;
	uint64_t deadline_ns = clock_now_ns() + MIN(patience_ns, MAX_EPOCH_WAIT_NS);

	do {
		wait_for_files(sampler, raw, deadline_ns);
		sampler->backend->ops->release_epoch(sampler->backend, epoch);
	} while (raw->nr_prepared < raw->frames.count);
}

static void account_epoch(struct sampler *sampler, uint32_t epoch)
{
	struct backend_totals now = sampler->backend->ops->totals(sampler->backend, epoch);
	struct backend_totals *before = &sampler->accounted[epoch % 2];
	struct accounting *accounting = &sampler->accounting;
	const __u64 *lost = now.counted.lost, *lost_before = before->counted.lost;

	if (sampler->aggregator.settings.takes == TAKES_WAITING)
		return;
	accounting->samples += now.counted.samples - before->counted.samples;
	accounting->silent += now.counted.silent - before->counted.silent;
	accounting_add_reason(&accounting->lost, "counts_full",
			      lost[LOSS_COUNTS_FULL] - lost_before[LOSS_COUNTS_FULL]);
	accounting_add_reason(&accounting->lost, "ring_full",
			      lost[LOSS_RING_FULL] - lost_before[LOSS_RING_FULL]);
	accounting_add_reason(&accounting->lost, "stack_missing",
			      now.lost_to_missing_stack - before->lost_to_missing_stack);
	if (now.lost_to_unread_cgroup > before->lost_to_unread_cgroup)
		accounting_add_reason(&accounting->lost, "no_descriptors",
				      now.lost_to_unread_cgroup - before->lost_to_unread_cgroup);
	*before = now;
}

/* Moves raw's counts so far into the profile. Draining goes on while workers find the names. */
static void name_and_add(struct sampler *sampler, struct raw_samples *raw)
{
	scoped(map_free) struct map counts = raw_samples_take_counts(raw);
	struct drain_loop *loop = &sampler->loop;

	if (!loop->kernel_is_hidden) {
		kernel_names_ask(drain_loop_kernel_source(loop), raw);
		kernel_names_read(drain_loop_kernel_source(loop), raw,
				  sampler->settings->is_live ? &sampler->kernel_table : NULL);
	}
	cgroup_sets_hurry(loop->cgroup_sets, loop->has_stopped);
	user_names_begin(&sampler->user_names, raw);
	drain_loop_run(loop);
	for (uint64_t next_ns; (next_ns = user_names_run(&sampler->user_names));)
		drain_loop_wait(loop, next_ns);
	while (cgroup_sets_are_hurrying(loop->cgroup_sets))
		drain_loop_wait(loop, NEVER);
	aggregator_add(&sampler->aggregator, raw, &counts, loop->files);
	if (sampler->beside.profile)
		aggregator_add(&sampler->beside, raw, &counts, loop->files);
}

void epoch_settle_waiting(struct sampler *sampler, bool is_taken)
{
	if (sampler->loop.wall)
		wall_settle(sampler->loop.wall, is_taken);
}

void epoch_close(struct sampler *sampler, uint32_t epoch)
{
	struct raw_samples *raw = backend_raw(sampler->backend, epoch);

	wait_for_epoch(sampler, epoch);
	do /* a record that was slow to come may finish a walk even now */
		name_and_add(sampler, raw);
	while (raw->counts.count);
	raw_samples_free(raw);
	account_epoch(sampler, epoch);
}

uint32_t epoch_end(struct sampler *sampler, struct profile *next_profile)
{
	volatile struct sampler_state *state = sampler->backend->state;
	uint32_t old_epoch = state->epoch, first_new_drain = ++state->drain;
	struct drain_loop *loop = &sampler->loop;

	/* With a new profile this is a cut, which has settled the waiting already. */
	if (next_profile == sampler->aggregator.profile)
		epoch_settle_waiting(sampler, false);
	cgroup_sets_begin_trim(loop->cgroup_sets);
	backend_raw(sampler->backend, old_epoch + 1)->profile = next_profile;
	state->epoch++;

	/* A sample that read the old epoch just before the first swap is counted after it. */
	drain_loop_drain(loop, false);
	drain_loop_drain(loop, false);
	sampler->backend->ops->forget_stacks(sampler->backend);
	epoch_close(sampler, old_epoch);
	cgroup_sets_end_trim(loop->cgroup_sets);
	code_files_trim(loop->files, first_new_drain);
	return first_new_drain;
}

void epoch_name_so_far(struct sampler *sampler)
{
	struct raw_samples *raw = drain_loop_raw(&sampler->loop);

	drain_loop_drain(&sampler->loop, false);
	wait_for_files(sampler, raw, clock_now_ns() + MAX_EPOCH_WAIT_NS);
	name_and_add(sampler, raw);
	account_epoch(sampler, sampler->backend->state->epoch);
}
