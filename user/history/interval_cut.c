/*
 * Written samples have their seconds, so they are cut exactly, and so are the counts of those that
 * are incomplete or in the kernel alone, which their stacks tell. The rest of the accounting is
 * known only for the whole interval, and is shared out: losses and throttling by time, silent
 * samples by all samples, and each reason for incomplete stacks by those stacks.
 *
 * A share is the difference of two rounded sums from the interval's start. So wherever the cuts
 * fall, the parts add up.
 */
#include "history/interval_cut.h"

#include "base/clock.h"
#include "profile/frame.h"
#include "profile/thread_state.h"

/* How much of something came before the part, before the part's end, and in all. */
struct span {
	uint64_t from;
	uint64_t to;
	uint64_t whole;
};

struct tally {
	const struct interval_part *part;
	struct span kernel_only;
	struct span incomplete;
};

static uint64_t share_up_to(uint64_t amount, uint64_t at, uint64_t whole)
{
	return at < whole ? (uint64_t)((unsigned __int128)amount * at / whole) : amount;
}

uint64_t even_share(uint64_t amount, uint64_t from, uint64_t to, uint64_t whole)
{
	return share_up_to(amount, to, whole) - share_up_to(amount, from, whole);
}

static uint64_t share_of(uint64_t amount, struct span span)
{
	return even_share(amount, span.from, span.to, span.whole);
}

static uint64_t edge_ms(const struct interval *interval, uint64_t time_ms, bool rounds_up)
{
	const struct interval_stamp *stamp = &interval->stamp;
	uint64_t step_ms = interval->seconds_step * MS_PER_S, origin_ms = stamp_origin_ms(stamp);

	if (time_ms <= stamp->start_ms || time_ms >= stamp_end_ms(stamp))
		return time_ms <= stamp->start_ms ? stamp->start_ms : stamp_end_ms(stamp);
	if (!step_ms)
		return rounds_up ? stamp_end_ms(stamp) : stamp->start_ms;
	time_ms = origin_ms +
		  (time_ms - origin_ms + (rounds_up ? step_ms - 1 : 0)) / step_ms * step_ms;
	return MIN(MAX(time_ms, stamp->start_ms), stamp_end_ms(stamp));
}

uint64_t interval_next_edge_ms(const struct interval *interval, uint64_t time_ms)
{
	return edge_ms(interval, time_ms, true);
}

static void add_seconds(struct span *span, const struct interval_part *part,
			const second_count_vec *seconds)
{
	vec_for_each(each, seconds) {
		span->from += each->second < part->first ? each->samples : 0;
		span->to += each->second < part->end ? each->samples : 0;
		span->whole += each->samples;
	}
}

static bool frame_is(const char *frame, size_t size, const char *name)
{
	return size == strlen(name) && memcmp(frame, name, size) == 0;
}

/* CGROUP;PROCESS;FRAMES. The first of the frames, after any [never ran], tells the stack's kind. */
static void tally_stack(void *context, const char *stack, size_t size, uint64_t samples,
			const second_count_vec *seconds)
{
	const char *frame = stack, *end = stack + size;
	struct tally *tally = context;

	for (size_t level = 0;; level++, frame += size + 1) {
		const char *next = memchr(frame, ';', end - frame);

		size = (next ?: end) - frame;
		if (level >= 2 && !frame_is(frame, size, FRAME_NEVER_RAN))
			break;
		if (!next)
			return;
	}
	if (frame_is(frame, size, FRAME_INCOMPLETE))
		add_seconds(&tally->incomplete, tally->part, seconds);
	else if (frame_is(frame, size, FRAME_ANY_KERNEL) ||
		 (size > 4 && frame_is(frame + size - 4, 4, "_[k]")))
		add_seconds(&tally->kernel_only, tally->part, seconds);
}

/* Each reason takes its share of what those before it left, so the reasons add up as well. */
static void share_reasons(reason_count_vec *reasons, struct span span)
{
	uint64_t left = accounting_sum(reasons);
	uint64_t from = share_up_to(left, span.from, span.whole);
	uint64_t to = share_up_to(left, span.to, span.whole);

	vec_for_each(each, reasons) {
		uint64_t whole = each->samples, before = share_up_to(whole, from, left);
		uint64_t before_end = share_up_to(whole, to, left);

		each->samples = before_end - before;
		from -= before;
		to -= before_end;
		left -= whole;
	}
}

static int cut_kinds(struct interval *interval, struct stored_cgroup *cgroup, struct span samples)
{
	scoped(vec_free) reason_count_vec reasons = { 0 };
	struct accounting *accounting = &interval->accounting;
	struct tally tally = { &interval->cut };
	int err = interval_visit_timed_stacks(interval, cgroup, tally_stack, &tally);
	char_vec text = { 0 };

	cgroup->owner.kernel_only = share_of(cgroup->owner.kernel_only,
					     tally.kernel_only.whole ? tally.kernel_only : samples);
	interval_add_reasons(&reasons, cgroup->incomplete);
	share_reasons(&reasons, tally.incomplete.whole ? tally.incomplete : samples);
	interval_print_reasons(&reasons, &text);
	vec_push(&text, '\0');
	vec_push(&interval->texts, text.items);
	cgroup->incomplete = text.items;
	accounting->kernel_only += cgroup->owner.kernel_only;
	accounting_add_reasons(&accounting->incomplete, &reasons);
	return err;
}

static void cut_by_time(struct interval *interval, struct span time)
{
	struct accounting *accounting = &interval->accounting;

	accounting->duration_ns = share_of(accounting->duration_ns, time);
	vec_for_each(reason, &accounting->lost)
		reason->samples = share_of(reason->samples, time);
	vec_for_each(limit, &accounting->throttled) {
		struct span periods = { share_up_to(limit->periods, time.from, time.whole),
					share_up_to(limit->periods, time.to, time.whole),
					limit->periods };

		limit->periods = periods.to - periods.from;
		limit->throttled_periods = share_of(limit->throttled_periods, periods);
		limit->throttled_ns = share_of(limit->throttled_ns, time);
	}
	vec_for_each(cgroup, &interval->cgroups)
		cgroup->throttled_ns = share_of(cgroup->throttled_ns, time);
}

static int cut_by_samples(struct interval *interval, bool has_stacks, struct span time)
{
	struct accounting *accounting = &interval->accounting;
	scoped(vec_free) second_count_vec totals = { 0 };
	struct span all = { 0 };

	accounting->kernel_only = 0;
	vec_for_each(reason, &accounting->incomplete)
		reason->samples = 0;
	vec_for_each(cgroup, &interval->cgroups) {
		int err = interval_second_totals(interval, cgroup, &totals);
		struct span samples = { 0 };

		add_seconds(&samples, &interval->cut, &totals);
		add_seconds(&all, &interval->cut, &totals);
		if (!err && has_stacks && cgroup->is_selected)
			err = cut_kinds(interval, cgroup, samples);
		if (err)
			return err;
		cgroup->owner.written = samples.to - samples.from;
	}
	accounting->written = all.to - all.from;
	accounting->silent = share_of(accounting->silent, all.whole ? all : time);
	return 0;
}

int interval_cut(struct interval *interval, uint64_t since_ms, uint64_t until_ms, bool has_stacks)
{
	struct interval_stamp *stamp = &interval->stamp;
	uint64_t origin_ms = stamp_origin_ms(stamp), start_ms = edge_ms(interval, since_ms, false);
	uint64_t end_ms = MAX(edge_ms(interval, until_ms, true), start_ms);
	struct span time = { start_ms - stamp->start_ms, end_ms - stamp->start_ms,
			     stamp->duration_ms };
	int err;

	if (!interval->seconds_step || end_ms - start_ms == stamp->duration_ms ||
	    stamp_nr_seconds(stamp) > MAX_INTERVAL_SECONDS)
		return 0;
	interval->cut = (struct interval_part){ (start_ms - origin_ms) / MS_PER_S,
						(end_ms - origin_ms + MS_PER_S - 1) / MS_PER_S,
						stamp_nr_seconds(stamp) - 1 };
	err = cut_by_samples(interval, has_stacks, time);
	if (err)
		return err;
	cut_by_time(interval, time);
	interval->is_cut = true;
	stamp->start_ms = start_ms;
	stamp->duration_ms = end_ms - start_ms;
	interval->accounting.start_wall_ns = start_ms * NS_PER_MS;
	interval->accounting.samples =
		interval->accounting.written + accounting_sum(&interval->accounting.lost);
	return 0;
}
