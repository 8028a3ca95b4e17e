#include "render/text_total.h"

#include <math.h>

#include "base/clock.h"

/* Captures that differ more than this in length may each be one run of a job. */
#define LIKE_DURATIONS_RATIO 1.1

static struct weight totals_of(const struct recording *difference)
{
	return (struct weight){ (double)difference->profile->samples, difference->baseline->total };
}

static bool is_filtered(const struct recording *difference)
{
	const struct baseline *baseline = difference->baseline;

	return weight_change((struct weight){ baseline->all_after, totals_of(difference).after }) ||
	       weight_change((struct weight){ baseline->all_before, baseline->total });
}

static void print_ratio(const struct text_page *page, struct weight weight)
{
	if (weight.before > 0)
		text_page_print(page, ": %+.1f%%", 100 * weight_change(weight) / weight.before);
}

static void print_counts(const struct text_page *page)
{
	const struct recording *recording = page->recording;
	const struct baseline *baseline = recording->baseline;
	struct weight counts = { totals_of(recording).after /
					 (double)profile_unit(recording->profile),
				 baseline_unscaled(baseline, baseline->total) };

	text_page_print(page, "%.15g before, %.15g after", round(counts.before * 1e6) / 1e6,
			counts.after);
	print_ratio(page, counts);
}

static void print_amounts(const struct text_page *page, double scale, const char *unit)
{
	struct weight totals = totals_of(page->recording);

	text_page_print(page, "%.2f%s before, %.2f%s after", totals.before * scale, unit,
			totals.after * scale, unit);
	print_ratio(page, totals);
}

static void print_bounds(const struct text_page *page)
{
	const struct recording *recording = page->recording;
	struct growth growth;

	if (!noise_has_samples(recording) || recording->baseline->total == 0)
		return;
	growth = noise_growth(totals_of(recording), recording->baseline->factor);
	text_page_print(page, " (%+.1f%% to %+.1f%%, given the noise)", 100 * (growth.least - 1),
			100 * (growth.most - 1));
}

static void print_unlike_durations(const struct text_page *page)
{
	const struct recording *recording = page->recording;
	const struct baseline *baseline = recording->baseline;
	double ratio = (double)recording->accounting.duration_ns /
		       (double)baseline->accounting.duration_ns;
	double sample_s = (double)recording_sample_ns(recording) / NS_PER_S;
	struct weight seconds = { totals_of(recording).after * sample_s,
				  baseline->total * sample_s / ratio };

	if (MAX(ratio, 1 / ratio) < LIKE_DURATIONS_RATIO)
		return;
	text_page_print(page, "In all, by %s time: %.2f s before, %.2f s after",
			sample_type_is_wall(&recording->accounting.type) ? "thread" : "CPU",
			seconds.before, seconds.after);
	print_ratio(page, seconds);
	text_page_print(page, "; if each is one run of a job, add --absolute\n");
}

void text_total_write(const struct text_page *page, bool may_be_jobs)
{
	const struct recording *recording = page->recording;
	enum basis basis = recording->baseline->basis;
	double sample_s = (double)recording_sample_ns(recording) / NS_PER_S;

	text_page_print(page, "In all%s: ", is_filtered(recording) ? " that is kept" : "");
	if (basis == BASIS_SHARES && !is_filtered(recording)) {
		print_counts(page);
		text_page_print(
			page,
			"; if the two are equally long, or each one run of a job, add --absolute\n");
		return;
	}
	if (basis == BASIS_CPU)
		print_amounts(page, 1 / recording_change_base(recording),
			      sample_type_is_wall(&recording->accounting.type) ? " threads"
									       : " CPUs");
	else if (basis == BASIS_SHARES)
		print_amounts(page, 100 / recording_change_base(recording), "%");
	else if (basis == BASIS_TOTAL && sample_s > 0)
		print_amounts(page, sample_s, " s");
	else
		print_counts(page);
	print_bounds(page);
	text_page_print(page, "\n");
	if (basis == BASIS_CPU && may_be_jobs)
		print_unlike_durations(page);
}

void text_total_write_no_change(const struct text_page *page, const struct changes *changes)
{
	const struct noise *noise = &changes->noise;
	double tenth = totals_of(page->recording).before / 10;

	if (changes->has_smaller) {
		text_page_print(
			page,
			"\nWhat is beyond noise is all below %g%%; --min-percent 0 shows it\n",
			page->min_percent);
		return;
	}
	text_page_print(page, "\nNo function grew or shrank beyond noise, of %zu compared.\n",
			changes->nr_compared);
	if (changes->whole_did)
		text_page_print(
			page,
			"The whole did %s, but no function stands out. The cause may be another load, the\n"
			"machine's speed, or code that most samples pass through; --tree shows all changes.\n",
			changes->whole_did);
	text_page_print(page,
			"The smallest change that could have been seen is %s for a new function,\n",
			text_page_figure(page, noise_least_growth(noise, 0)).text);
	text_page_print(page, "or %s in one that takes %s. More samples show smaller ones.\n",
			text_page_figure(page, noise_least_growth(noise, tenth)).text,
			text_page_figure(page, tenth).text);
}
