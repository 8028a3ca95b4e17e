#include "history/merge.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/string_pool.h"
#include "format/frame_guess.h"
#include "history/pack/merger.h"
#include "profile/compare.h"
#include "profile/copy.h"

/* The intervals of one rate. Those of others are scaled only at the end, and so rounded once. */
struct rate_sum {
	struct profile *profile;
	struct stack_reader reader;
	struct accounting accounting; /* its owners are in the order of the merge's names */
	uint64_t nr_unfit;
	uint64_t id; /* see struct merge_target */
};

struct merge {
	const struct history_query *query;
	const struct merge_settings *settings;
	bool takes_all;
	VEC(struct rate_sum) rates;
	struct string_pool owner_names;
	VEC(struct owner) owners; /* by the ID of the name; without their counts */
	uint64_t nr_trees;	  /* that the rates have had */
	/* Counts are scaled to the rate of this, which is not known until it has a period. */
	struct accounting fastest;
	uint64_t nr_taken; /* samples, in parts */
	uint64_t nr_unfit; /* likewise scaled */
	/* Of the cgroup whose stacks are being added. */
	struct rate_sum *rate;
	const char *name;
	char_vec process; /* of its last line */
	uint32_t base;	  /* the node of that line's root frames */
};

static void merge_free(struct merge *merge)
{
	vec_for_each(rate, &merge->rates) {
		stack_reader_free(&rate->reader);
		profile_free(rate->profile);
		accounting_free(&rate->accounting);
	}
	vec_free(&merge->rates);
	vec_for_each(owner, &merge->owners)
		owner_free(owner);
	vec_free(&merge->owners);
	string_pool_free(&merge->owner_names);
	vec_free(&merge->process);
}

static void begin_tree(struct merge *merge, struct rate_sum *rate)
{
	stack_reader_free(&rate->reader);
	profile_free(rate->profile);
	rate->profile = profile_new(MAX_MERGED_NODES);
	rate->id = ++merge->nr_trees;
	stack_reader_init(&rate->reader, rate->profile);
	rate->reader.drops_inlined = merge->settings->inlines == INLINES_UNWANTED;
}

static void take_rate(struct accounting *to, const struct accounting *from)
{
	to->type = from->type;
	memcpy(to->sampler, from->sampler, sizeof(to->sampler));
}

static struct rate_sum *sum_for_rate(struct merge *merge, const struct accounting *stored)
{
	struct rate_sum *rate;

	vec_for_each(each, &merge->rates)
		if (each->accounting.type.period == stored->type.period)
			return each;
	vec_push(&merge->rates, { 0 });
	rate = vec_last(&merge->rates);
	begin_tree(merge, rate);
	take_rate(&rate->accounting, stored);
	return rate;
}

static uint32_t find_base(void *context, const char *process)
{
	const struct merge *merge = context;
	struct labels labels = { { [GROUP_CGROUP] = merge->name, [GROUP_PROCESS] = process } };

	return labels_root(merge->rate->profile, merge->settings->split ? TOP_NAME : TOP_NONE,
			   merge->settings->groups, &labels);
}

/* CGROUP;PROCESS;FRAMES */
static void add_stack(void *context, const char *stack, size_t size, uint64_t samples)
{
	struct merge *merge = context;
	struct rate_sum *rate = merge->rate;
	const char *first = memchr(stack, ';', size);
	const char *second = first ? memchr(first + 1, ';', stack + size - first - 1) : NULL;
	size_t length = second ? second - first - 1 : 0;
	uint32_t node = PROFILE_FULL;

	if (second && (merge->process.count != length + 1 ||
		       memcmp(merge->process.items, first + 1, length) != 0)) {
		merge->process.count = 0;
		vec_append(&merge->process, first + 1, length);
		vec_push(&merge->process, '\0');
		merge->base = find_base(merge, merge->process.items);
	}
	if (second)
		node = stack_reader_find(&rate->reader, merge->base, second + 1,
					 stack + size - second - 1);
	if (node == PROFILE_FULL || node == PROFILE_ROOT)
		rate->nr_unfit += samples;
	else
		profile_count(rate->profile, node, samples);
}

/* A pack's stacks are found by their IDs, unless only some of their seconds are wanted. */
static int add_stacks(struct merge *merge, struct interval *interval,
		      const struct stored_cgroup *cgroup)
{
	struct rate_sum *rate = merge->rate;

	merge->name = cgroup->owner.labels[OWNER_NAME];
	merge->process.count = 0;
	if (!pack_of(interval) || interval->is_cut)
		return interval_visit_stacks(interval, cgroup, add_stack, merge);
	rate->nr_unfit +=
		pack_merge(pack_of(interval), cgroup,
			   &(struct merge_target){ &rate->reader, rate->id, find_base, merge });
	return 0;
}

static void add_owner(struct merge *merge, const struct stored_cgroup *cgroup)
{
	uint32_t id = string_pool_add(&merge->owner_names, cgroup->owner.labels[OWNER_NAME]);
	struct accounting *sum = &merge->rate->accounting;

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
	struct accounting *sum = &merge->rate->accounting;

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

static void note_rate(struct accounting *fastest, const struct accounting *other)
{
	if (!fastest->type.period || other->type.period < fastest->type.period)
		take_rate(fastest, other);
}

static int note_rate_of_interval(void *fastest, struct interval *interval)
{
	note_rate(fastest, &interval->accounting);
	return 0;
}

/* A part must be scaled as the whole will be, so this looks through all the range's indexes. */
static int look_ahead_for_rate(struct merge *merge)
{
	struct scan_visitor visitor = { &merge->fastest, false, note_rate_of_interval,
					.is_quiet = true };
	struct history_query query = *merge->query;
	struct coverage coverage;

	query.event = merge->rate->accounting.type.name;
	vec_for_each(rate, &merge->rates)
		note_rate(&merge->fastest, &rate->accounting);
	return history_scan(&query, &visitor, &coverage);
}

static double factor_of(const struct merge *merge, const struct rate_sum *rate)
{
	return (double)rate->accounting.type.period / (double)merge->fastest.type.period;
}

/* Moves the stacks of all rates into the recording, which gets the owners' labels too. */
static void gather_stacks(struct merge *merge, struct recording *recording)
{
	vec_for_each(rate, &merge->rates)
		if (rate->accounting.type.period == merge->fastest.type.period)
			recording->profile = take(rate->profile);
	recording->profile = recording->profile ?: profile_new(MAX_MERGED_NODES);
	vec_for_each(rate, &merge->rates) {
		if (rate->profile)
			merge->nr_unfit += profile_add(recording->profile, rate->profile,
						       factor_of(merge, rate));
		begin_tree(merge, rate);
	}
	take_rate(&recording->accounting, &merge->fastest);
	vec_for_each(owner, &merge->owners)
		accounting_add_owner(&recording->accounting, owner);
	frame_guess_scripts(recording->profile);
	recording_join_sources(recording); /* some intervals may be of a daemon with --paths */
}

static bool has_enough_for_part(const struct merge *merge)
{
	size_t nr_nodes = 0;

	vec_for_each(rate, &merge->rates)
		nr_nodes += rate->profile->nodes.count;
	return merge->settings->parts.take_part && nr_nodes > merge->settings->parts.max_nodes;
}

static int hand_over_part(struct merge *merge)
{
	const struct merge_settings *settings = merge->settings;
	scoped(recording_free) struct recording part = { .groups = settings->groups,
							 .is_split = settings->split };
	int err = merge->fastest.type.period ? 0 : look_ahead_for_rate(merge);

	if (err)
		return err;
	gather_stacks(merge, &part);
	merge->nr_taken += part.profile->samples;
	return settings->parts.take_part(settings->parts.context, &part);
}

static int add_interval(void *context, struct interval *interval)
{
	struct merge *merge = context;
	int err = 0;

	if (merge->settings->inlines == INLINES_WANTED && !interval->has_inlines)
		return log_failure(
			-ENODATA,
			"inlined calls were not stored for that range; leave out --inlines, and start the daemon with it for the future");
	merge->rate = sum_for_rate(merge, &interval->accounting);
	vec_for_each(cgroup, &interval->cgroups) {
		if (!cgroup->is_selected || err)
			continue;
		err = add_stacks(merge, interval, cgroup);
		add_owner(merge, cgroup);
		if (!err && has_enough_for_part(merge))
			err = hand_over_part(merge);
	}
	add_accounting(merge, interval);
	return err;
}

static void add_rate_sum(struct merge *merge, struct accounting *sum, const struct rate_sum *rate)
{
	const struct accounting *part = &rate->accounting;
	double factor = factor_of(merge, rate);

	merge->nr_unfit += accounting_scale(rate->nr_unfit, factor);
	sum->duration_ns += part->duration_ns;
	sum->silent += accounting_scale(part->silent, factor);
	accounting_add_scaled_reasons(&sum->lost, &part->lost, factor);
	accounting_add_scaled_reasons(&sum->incomplete, &part->incomplete, factor);
	accounting_add_reason(&sum->lost, "profile_full", 0);
	vec_for_each(cgroup, &part->throttled)
		accounting_add_throttled(sum, cgroup);
	for (size_t id = 0; id < part->owners.count; id++) {
		const struct owner *counts = &part->owners.items[id];
		struct owner *owner = &sum->owners.items[id];

		owner->written += accounting_scale(counts->written, factor);
		owner->kernel_only += accounting_scale(counts->kernel_only, factor);
		sum->kernel_only += accounting_scale(counts->kernel_only, factor);
		accounting_add_scaled_reasons(&owner->incomplete, &counts->incomplete, factor);
		accounting_add_scaled_reasons(&sum->incomplete, &counts->incomplete, factor);
	}
}

static void combine(struct merge *merge, struct recording *recording)
{
	struct accounting *sum = &recording->accounting;

	if (!merge->fastest.type.period)
		vec_for_each(rate, &merge->rates)
			note_rate(&merge->fastest, &rate->accounting);
	gather_stacks(merge, recording);
	vec_for_each(rate, &merge->rates)
		add_rate_sum(merge, sum, rate);
	accounting_add_reason(&sum->lost, "profile_full", merge->nr_unfit);
	if (merge->nr_unfit)
		log_warning(
			"the profile is full, so some samples are left out; ask for a shorter range, or for one target");
	accounting_sort_throttled(sum);
	sum->written = merge->nr_taken + recording->profile->samples;
	sum->samples = sum->written + accounting_sum(&sum->lost);
	if (merge->rates.count > 1 && sample_type_is_time(&sum->type))
		log_line(
			"The intervals differ in their rates, so counts are scaled to the highest, %g Hz",
			sum->type.frequency_hz);
	else if (merge->rates.count > 1)
		log_line(
			"The intervals differ in their periods, so counts are scaled to the shortest");
}

int history_merge(const struct history_query *query, const struct merge_settings *settings,
		  struct recording *ret, struct coverage *coverage)
{
	scoped(merge_free) struct merge merge = { query, settings,
						  !query->nr_selectors && !query->nr_cgroup_paths };
	int err;

	string_pool_init(&merge.owner_names);
	*ret = (struct recording){ .groups = settings->groups, .is_split = settings->split };
	err = history_scan(query, &(struct scan_visitor){ &merge, true, add_interval }, coverage);
	if (err)
		return err;
	if (merge.rates.count)
		combine(&merge, ret);
	else
		ret->profile = profile_new(1);
	ret->accounting.start_wall_ns = coverage->covered.start_ms * NS_PER_MS;
	ret->accounting.skipped.count = coverage->nr_damaged;
	ret->accounting.skipped.has_pack = coverage->has_damaged_pack;
	memcpy(ret->accounting.skipped.first, coverage->first_damaged, SKIPPED_FILE_BYTES);
	return 0;
}
