#include "history/merge.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/string_pool.h"
#include "format/frame_guess.h"
#include "history/pack/merger.h"
#include "profile/compare.h"

/* The intervals of one rate. Those of others are scaled only at the end, and so rounded once. */
struct share {
	struct profile *profile;
	struct stack_reader reader;
	struct accounting accounting; /* its owners are in the order of the merge's names */
	uint64_t nr_unfit;
	uint64_t id; /* see struct merge_target */
};

struct merge {
	const struct merge_settings *settings;
	bool takes_all;
	VEC(struct share) shares;
	struct string_pool owner_names;
	VEC(struct owner) owners; /* by the ID of the name; without their counts */
	uint64_t nr_shares;	  /* that there have been */
	struct share *share;
	const char *name;
	char_vec roots; /* of the last line */
	uint32_t base;
};

static void merge_free(struct merge *merge)
{
	vec_for_each(share, &merge->shares) {
		stack_reader_free(&share->reader);
		profile_free(share->profile);
		accounting_free(&share->accounting);
	}
	vec_free(&merge->shares);
	vec_for_each(owner, &merge->owners)
		owner_free(owner);
	vec_free(&merge->owners);
	string_pool_free(&merge->owner_names);
	vec_free(&merge->roots);
}

static struct share *share_for(struct merge *merge, const struct accounting *stored)
{
	struct share *share;

	vec_for_each(each, &merge->shares)
		if (each->accounting.type.period == stored->type.period)
			return each;
	vec_push(&merge->shares,
		 { .profile = profile_new(MAX_MERGED_NODES), .id = ++merge->nr_shares });
	share = vec_last(&merge->shares);
	stack_reader_init(&share->reader, share->profile);
	share->reader.drops_inlined = merge->settings->inlines == INLINES_UNWANTED;
	share->accounting.type = stored->type;
	memcpy(share->accounting.sampler, stored->sampler, sizeof(stored->sampler));
	return share;
}

static uint32_t find_base(void *context, const char *process)
{
	const struct merge *merge = context;
	struct labels labels = { { [GROUP_CGROUP] = merge->name, [GROUP_PROCESS] = process } };

	return labels_root(merge->share->profile, merge->settings->split ? TOP_NAME : TOP_NONE,
			   merge->settings->groups, &labels);
}

/* CGROUP;PROCESS;FRAMES */
static void add_stack(void *context, const char *stack, size_t size, uint64_t samples)
{
	struct merge *merge = context;
	struct share *share = merge->share;
	const char *first = memchr(stack, ';', size);
	const char *second = first ? memchr(first + 1, ';', stack + size - first - 1) : NULL;
	size_t length = second ? second - first - 1 : 0;
	uint32_t node = PROFILE_FULL;

	if (second && (merge->roots.count != length + 1 ||
		       memcmp(merge->roots.items, first + 1, length) != 0)) {
		merge->roots.count = 0;
		vec_append(&merge->roots, first + 1, length);
		vec_push(&merge->roots, '\0');
		merge->base = find_base(merge, merge->roots.items);
	}
	if (second)
		node = stack_reader_find(&share->reader, merge->base, second + 1,
					 stack + size - second - 1);
	if (node == PROFILE_FULL || node == PROFILE_ROOT)
		share->nr_unfit += samples;
	else
		profile_count(share->profile, node, samples);
}

/* A pack's stacks are found by their IDs, unless only some of their seconds are wanted. */
static int add_stacks(struct merge *merge, struct interval *interval,
		      const struct stored_cgroup *cgroup)
{
	struct share *share = merge->share;

	merge->name = cgroup->owner.labels[OWNER_NAME];
	merge->roots.count = 0;
	if (!pack_of(interval) || interval->is_cut)
		return interval_visit_stacks(interval, cgroup, add_stack, merge);
	share->nr_unfit +=
		pack_merge(pack_of(interval), cgroup,
			   &(struct merge_target){ &share->reader, share->id, find_base, merge });
	return 0;
}

static void add_owner(struct merge *merge, const struct stored_cgroup *cgroup)
{
	uint32_t id = string_pool_add(&merge->owner_names, cgroup->owner.labels[OWNER_NAME]);
	struct accounting *sum = &merge->share->accounting;

	if (id == merge->owners.count) {
		vec_push(&merge->owners, { 0 });
		for (size_t i = 0; i < NR_OWNER_LABELS; i++)
			vec_last(&merge->owners)->labels[i] = mem_strdup(cgroup->owner.labels[i]);
	}
	while (sum->owners.count <= id)
		vec_push(&sum->owners, { 0 });
	sum->owners.items[id].written += cgroup->owner.written;
	sum->owners.items[id].kernel_only += cgroup->owner.kernel_only;
	interval_add_reasons(&sum->owners.items[id].incomplete, cgroup->incomplete);
}

/* Lost samples are not counted by cgroup, so every selection reports all of them. */
static void add_accounting(struct merge *merge, const struct interval *interval)
{
	const struct accounting *stored = &interval->accounting;
	scoped(free_p) bool *is_limit = mem_zalloc(stored->throttled.count + 1);
	struct accounting *sum = &merge->share->accounting;

	sum->duration_ns += stored->duration_ns;
	sum->silent += merge->takes_all ? stored->silent : 0;
	accounting_add_reasons(&sum->lost, &stored->lost);
	vec_for_each(reason, &stored->incomplete)
		accounting_add_reason(&sum->incomplete, reason->reason, 0);
	vec_for_each(cgroup, &interval->cgroups)
		is_limit[cgroup->limit] |= cgroup->is_selected;
	for (size_t i = 0; i < stored->throttled.count; i++)
		if (is_limit[i + 1] || merge->takes_all)
			accounting_add_throttled(sum, &stored->throttled.items[i]);
}

static int add_interval(void *context, struct interval *interval)
{
	struct merge *merge = context;
	int err = 0;

	if (merge->settings->inlines == INLINES_WANTED && !interval->has_inlines)
		return log_failure(
			-ENODATA,
			"inlined calls were not stored for that range; leave out --inlines, and start the daemon with it for the future");
	merge->share = share_for(merge, &interval->accounting);
	vec_for_each(cgroup, &interval->cgroups) {
		if (!cgroup->is_selected || err)
			continue;
		err = add_stacks(merge, interval, cgroup);
		add_owner(merge, cgroup);
	}
	add_accounting(merge, interval);
	return err;
}

static uint64_t scaled(uint64_t samples, double factor)
{
	return factor == 1 ? samples : (uint64_t)((double)samples * factor + 0.5);
}

static void add_scaled_reasons(reason_count_vec *sum, const reason_count_vec *counts, double factor)
{
	vec_for_each(count, counts)
		accounting_add_reason(sum, count->reason, scaled(count->samples, factor));
}

static void add_share(struct recording *recording, struct share *share)
{
	struct accounting *sum = &recording->accounting;
	const struct accounting *part = &share->accounting;
	double factor = (double)part->type.period / (double)sum->type.period;
	uint64_t nr_unfit = scaled(share->nr_unfit, factor);

	if (share->profile)
		nr_unfit += profile_add(recording->profile, share->profile, factor);
	sum->duration_ns += part->duration_ns;
	sum->silent += scaled(part->silent, factor);
	add_scaled_reasons(&sum->lost, &part->lost, factor);
	add_scaled_reasons(&sum->incomplete, &part->incomplete, factor);
	accounting_add_reason(&sum->lost, "profile_full", nr_unfit);
	if (nr_unfit)
		log_warning(
			"the profile is full, so some samples are left out; ask for a shorter range, or for one target");
	vec_for_each(cgroup, &part->throttled)
		accounting_add_throttled(sum, cgroup);
	for (size_t id = 0; id < part->owners.count; id++) {
		const struct owner *counts = &part->owners.items[id];
		struct owner *owner = &sum->owners.items[id];

		owner->written += scaled(counts->written, factor);
		owner->kernel_only += scaled(counts->kernel_only, factor);
		sum->kernel_only += scaled(counts->kernel_only, factor);
		add_scaled_reasons(&owner->incomplete, &counts->incomplete, factor);
		add_scaled_reasons(&sum->incomplete, &counts->incomplete, factor);
	}
}

static void combine(struct merge *merge, struct recording *recording)
{
	struct share *fastest = merge->shares.items;
	struct accounting *sum = &recording->accounting;

	vec_for_each(share, &merge->shares)
		if (share->accounting.type.period < fastest->accounting.type.period)
			fastest = share;
	recording->profile = take(fastest->profile);
	sum->type = fastest->accounting.type;
	memcpy(sum->sampler, fastest->accounting.sampler, sizeof(sum->sampler));
	vec_append(&sum->owners, merge->owners.items, merge->owners.count);
	merge->owners.count = 0;
	vec_for_each(share, &merge->shares)
		add_share(recording, share);
	frame_guess_scripts(recording->profile);
	recording_join_sources(recording); /* some intervals may be of a daemon with --paths */
	accounting_sort_throttled(sum);
	sum->written = recording->profile->samples;
	sum->samples = sum->written + accounting_sum(&sum->lost);
	if (merge->shares.count > 1 && sample_type_is_time(&sum->type))
		log_line(
			"The intervals differ in their rates, so counts are scaled to the highest, %g Hz",
			sum->type.frequency_hz);
	else if (merge->shares.count > 1)
		log_line(
			"The intervals differ in their periods, so counts are scaled to the shortest");
}

int history_merge(const struct history_query *query, const struct merge_settings *settings,
		  struct recording *ret, struct coverage *coverage)
{
	scoped(merge_free) struct merge merge = { settings,
						  !query->nr_selectors && !query->nr_cgroup_paths };
	int err;

	string_pool_init(&merge.owner_names);
	*ret = (struct recording){ .groups = settings->groups, .is_split = settings->split };
	err = history_scan(query, &(struct scan_visitor){ &merge, true, add_interval }, coverage);
	if (err)
		return err;
	if (merge.shares.count)
		combine(&merge, ret);
	else
		ret->profile = profile_new(1);
	ret->accounting.start_wall_ns = coverage->covered.start_ms * NS_PER_MS;
	ret->accounting.skipped.count = coverage->nr_damaged;
	memcpy(ret->accounting.skipped.first, coverage->first_damaged, SKIPPED_FILE_BYTES);
	return 0;
}
