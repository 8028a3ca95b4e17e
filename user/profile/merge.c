#include "profile/merge.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "profile/compare.h"
#include "profile/copy.h"
#include "profile/regroup.h"

#define MAX_NODES (1U << 25)

static void add_accounting(struct accounting *sum, const struct accounting *more, double factor)
{
	if (strcmp(sum->sampler, more->sampler) != 0)
		sum->sampler[0] = '\0';
	sum->is_whole_run &= more->is_whole_run;
	sum->kernel_only += accounting_scale(more->kernel_only, factor);
	sum->silent += accounting_scale(more->silent, factor);
	accounting_add_scaled_reasons(&sum->lost, &more->lost, factor);
	accounting_add_scaled_reasons(&sum->incomplete, &more->incomplete, factor);
	vec_for_each(cgroup, &more->throttled)
		accounting_add_throttled(sum, cgroup);
	vec_for_each(owner, &more->owners) {
		struct owner *known = accounting_find_owner(sum, owner);

		known->written += accounting_scale(owner->written, factor);
		known->kernel_only += accounting_scale(owner->kernel_only, factor);
		accounting_add_scaled_reasons(&known->incomplete, &owner->incomplete, factor);
	}
}

static int add_recording(struct recording *sum, struct recording *more, double factor)
{
	struct accounting *accounting = &sum->accounting;

	if (!sum->profile->samples)
		recording_assume_groups(sum, more->groups);
	if (more->profile->samples && !recording_align_groups(sum, more))
		log_line(
			"The files have different root frames, so only those that all have are kept");
	sum->profile->max_nodes = MAX_NODES;
	if ((double)more->profile->samples * factor >
		    (double)(PROFILE_MAX_SAMPLES - sum->profile->samples) ||
	    profile_add(sum->profile, more->profile, factor))
		return log_failure(
			-EFBIG,
			"together the files are over the limit of 2^53 samples, or of %u frames in the call tree; merge fewer",
			MAX_NODES);
	add_accounting(accounting, &more->accounting, factor);
	sum->filtered += accounting_scale(more->filtered, factor);
	accounting->written = sum->profile->samples + sum->filtered;
	accounting->samples = accounting->written + accounting_sum(&accounting->lost);
	if (sum->subject && strcmp(sum->subject, more->subject ?: "") != 0)
		free(take(sum->subject));
	recording_free(more);
	return 0;
}

static void note_time(struct merger *merger, const struct accounting *accounting)
{
	if (!accounting->duration_ns)
		merger->lacks_a_duration |= accounting->written > 0;
	else if (accounting->start_wall_ns)
		vec_push(&merger->stretches,
			 { accounting->start_wall_ns,
			   accounting->start_wall_ns + accounting->duration_ns });
	else
		merger->undated_ns += accounting->duration_ns;
}

/* Files are added by their dates. Those that have none follow one another. */
static void place_times(struct merger *merger, struct recording *recording)
{
	struct times *times = recording->profile->times;

	if (!times)
		return;
	merger->has_undated_times |= !times->start_wall_ns;
	times->start_wall_ns = recording->accounting.start_wall_ns ?: merger->undated_ns;
}

int merger_add(struct merger *merger, struct recording *recording, const char *name)
{
	const struct accounting *more = &recording->accounting;

	vec_for_each(sum, &merger->sums)
		if (accounting_events_differ(&sum->accounting, more))
			return log_failure(
				-EINVAL,
				"%s measures %s, and an earlier file %s; report them one at a time",
				name, more->type.name, sum->accounting.type.name);
	merger->count++;
	place_times(merger, recording);
	note_time(merger, more);
	vec_for_each(sum, &merger->sums)
		if (sum->accounting.type.period == more->type.period &&
		    sum->profile->decimals == recording->profile->decimals)
			return add_recording(sum, recording, 1);
	vec_push(&merger->sums, *recording);
	*recording = (struct recording){ 0 };
	return 0;
}

static int compare_stretches(const void *a, const void *b)
{
	return COMPARE(((const struct stretch *)a)->start_ns,
		       ((const struct stretch *)b)->start_ns);
}

/* Time that several files cover, as those of one --split do, counts once. */
static void add_up_time(struct merger *merger, struct accounting *accounting)
{
	uint64_t duration_ns = merger->undated_ns, covered_to_ns = 0, gaps_ns = 0;

	vec_sort(&merger->stretches, compare_stretches);
	vec_for_each(stretch, &merger->stretches) {
		if (covered_to_ns && stretch->start_ns > covered_to_ns)
			gaps_ns += stretch->start_ns - covered_to_ns;
		stretch->gaps_ns = gaps_ns;
		if (stretch->end_ns > covered_to_ns)
			duration_ns += stretch->end_ns - MAX(stretch->start_ns, covered_to_ns);
		covered_to_ns = MAX(covered_to_ns, stretch->end_ns);
	}
	accounting->start_wall_ns =
		merger->stretches.count ? merger->stretches.items[0].start_ns : 0;
	accounting->duration_ns = merger->lacks_a_duration ? 0 : duration_ns;
}

/* The duration leaves out the time between files, and so must the times. They lose their dates. */
static void close_gaps(const struct merger *merger, struct recording *sum)
{
	const struct stretch *stretches = merger->stretches.items;
	size_t nr_stretches = merger->stretches.count;
	scoped(times_free_p) struct times *old = sum->profile->times;
	uint64_t start_ns = sum->accounting.start_wall_ns;
	bool has_gaps = nr_stretches && stretches[nr_stretches - 1].gaps_ns;
	struct times *new =
		times_new(has_gaps || merger->has_undated_times ? 0 : start_ns, old->step_ns);

	vec_for_each(count, &old->counts) {
		uint64_t middle_ns =
			old->start_wall_ns + count->slot * old->step_ns + old->step_ns / 2;
		size_t nr_begun = count_at_most(stretches, nr_stretches, start_ns,
						middle_ns + old->step_ns / 2);
		uint64_t skipped_ns = start_ns + (nr_begun ? stretches[nr_begun - 1].gaps_ns : 0);

		times_add(new, count->node, count->samples, middle_ns - MIN(middle_ns, skipped_ns));
	}
	if (sum->accounting.duration_ns)
		times_end_at(new, sum->accounting.duration_ns);
	sum->profile->times = new;
}

static void settle_times(const struct merger *merger, struct recording *sum)
{
	bool is_in_no_order =
		merger->lacks_a_duration || (merger->undated_ns && merger->stretches.count);

	if (!sum->profile->times)
		return;
	if (merger->count > 1 && is_in_no_order)
		times_free(take(sum->profile->times));
	else if (merger->count > 1)
		close_gaps(merger, sum);
	else if (merger->has_undated_times)
		sum->profile->times->start_wall_ns = 0;
}

/* The highest rate first, and those with none last. */
static int compare_rates(const void *a, const void *b)
{
	const struct recording *x = a, *y = b;

	return COMPARE(x->accounting.type.period - 1, y->accounting.type.period - 1)
		       ?: COMPARE(y->profile->decimals, x->profile->decimals);
}

static void note_scaling(const struct accounting *from, const struct accounting *to, double factor)
{
	if (sample_type_is_time(&to->type))
		log_line(
			"The rates differ: counts at %g Hz are scaled by %.4g, to the highest, %g Hz",
			from->type.frequency_hz, factor, to->type.frequency_hz);
	else
		log_line("The rates differ: counts with a period of %" PRIu64
			 " are scaled by %.4g, to the highest rate, one in %" PRIu64,
			 from->type.period, factor, to->type.period);
}

/*
 * Adding a file with no rate leaves the sum with none. The sum takes the decimals of whichever has
 * more.
 */
static int add_plain_counts(struct recording *sum, struct recording *more)
{
	if (!more->profile->samples)
		return 0;
	if (sum->accounting.type.period)
		log_line(
			"Some files do not tell their rate, so counts are added as they are, and no CPU time is shown");
	sum->accounting.type.period = 0;
	sum->accounting.type.frequency_hz = 0;
	sum->accounting.type.amount_of[0] = '\0';
	sum->accounting.type.unit = UNIT_EVENTS;
	if (more->profile->decimals > sum->profile->decimals) {
		struct recording other = *sum;

		*sum = *more;
		*more = other;
	}
	return add_recording(sum, more,
			     (double)profile_unit(sum->profile) /
				     (double)profile_unit(more->profile));
}

int merger_finish(struct merger *merger, struct recording *ret)
{
	int err = 0;

	vec_sort(&merger->sums, compare_rates);
	*ret = merger->sums.items[0];
	merger->sums.items[0] = (struct recording){ 0 };
	for (size_t i = 1; !err && i < merger->sums.count; i++) {
		struct recording *more = &merger->sums.items[i];

		if (more->accounting.type.period) {
			double factor = (double)more->accounting.type.period /
					(double)ret->accounting.type.period;

			note_scaling(&more->accounting, &ret->accounting, factor);
			err = add_recording(ret, more, factor);
		} else {
			err = add_plain_counts(ret, more);
		}
	}
	if (merger->count > 1)
		recording_join_sources(ret);
	add_up_time(merger, &ret->accounting);
	settle_times(merger, ret);
	accounting_sort_throttled(&ret->accounting);
	if (!ret->subject)
		ret->subject = mem_format("%zu files", merger->count);
	return err;
}

void merger_free(struct merger *merger)
{
	vec_for_each(sum, &merger->sums)
		recording_free(sum);
	vec_free(&merger->sums);
	vec_free(&merger->stretches);
}
