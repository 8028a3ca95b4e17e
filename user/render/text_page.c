#include "render/text_page.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"

#define MIN_WIDTH 8

static int decimals_before(const struct recording *recording)
{
	int decimals = 0;

	for (uint64_t unit = recording->baseline ? recording->baseline->unit : 1; unit > 1;
	     unit /= 10)
		decimals++;
	return decimals;
}

static int decimals_of_either(const struct recording *recording)
{
	return MAX((int)recording->profile->decimals, decimals_before(recording));
}

struct text_page text_page_new(const struct recording *recording, double min_percent,
			       struct output *output)
{
	const struct profile *profile = recording->profile;
	double whole =
		MAX((double)profile->samples, recording->baseline ? recording->baseline->total : 0);
	int width = snprintf(NULL, 0, "%+.*f", decimals_of_either(recording),
			     whole / (double)profile_unit(profile));

	return (struct text_page){ recording,
				   output,
				   whole * min_percent / 100,
				   min_percent,
				   MAX(width, MIN_WIDTH),
				   frame_texts_new(profile, PATHS_DISTINCT) };
}

void text_page_free(struct text_page *page)
{
	frame_texts_free(&page->texts);
}

void text_page_print(const struct text_page *page, const char *format, ...)
{
	char text[2 * PROFILE_MAX_NAME_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	output_text(page->output, text);
}

static void print_reasons(const struct text_page *page, const char *what,
			  const reason_count_vec *counts, uint64_t whole)
{
	uint64_t sum = accounting_sum(counts);
	const char *separator = ":";

	if (!sum || !whole)
		return;
	text_page_print(page, "%" PRIu64 " %s (%.2f%%)", sum, what,
			100 * (double)sum / (double)whole);
	vec_for_each(count, counts) {
		if (count->samples) {
			text_page_print(page, "%s %s %" PRIu64, separator, count->reason,
					count->samples);
			separator = ",";
		}
	}
	text_page_print(page, "\n");
}

static void print_throttling(const struct text_page *page, const struct accounting *accounting)
{
	const struct throttled_cgroup *worst = accounting->throttled.items;
	char name[PROFILE_MAX_NAME_BYTES];

	if (!accounting->throttled.count)
		return;
	text_clean(name, sizeof(name), worst->name);
	text_page_print(page, "Throttled: %s, in %" PRIu64 " of %" PRIu64 " periods", name,
			worst->throttled_periods, worst->periods);
	if (accounting->throttled.count > 1)
		text_page_print(page, "; and %zu more", accounting->throttled.count - 1);
	text_page_print(page, "\n");
}

static void print_side(const struct text_page *page, const char *title, const char *raw_subject,
		       const struct accounting *accounting, double samples, int decimals)
{
	time_t start = (time_t)(accounting->start_wall_ns / NS_PER_S);
	double duration_s = (double)accounting->duration_ns / NS_PER_S;
	double cpu_s = samples * (double)accounting->type.period / NS_PER_S;
	char text[PROFILE_MAX_NAME_BYTES];
	struct tm local;

	text_page_print(page, "%s", title);
	if (text_clean(text, sizeof(text), raw_subject ?: ""))
		text_page_print(page, "%s: ", text);
	text_page_print(page, "%.*f", decimals, samples);
	if (!sample_type_is_amount(&accounting->type))
		text_page_print(page, " sample%s", samples == 1 ? "" : "s");
	if (sample_type_is_amount(&accounting->type))
		text_page_print(page, " of %s", accounting->type.name);
	else if (sample_type_is_time(&accounting->type))
		text_page_print(page, " of %s at %g Hz", accounting->type.name,
				accounting->type.frequency_hz);
	else if (accounting->type.period)
		text_page_print(page, " of %" PRIu64 " %s each", accounting->type.period,
				accounting->type.name);
	if (accounting->duration_ns)
		text_page_print(page, " in %.1f s", duration_s);
	if (start && strftime(text, sizeof(text), "%F %T %Z", localtime_r(&start, &local)))
		text_page_print(page, " from %s", text);
	if (sample_type_is_cpu(&accounting->type))
		text_page_print(page, "\n%.2f s of CPU time", cpu_s);
	if (sample_type_is_cpu(&accounting->type) && accounting->duration_ns)
		text_page_print(page, ", or %.2f CPUs", cpu_s / duration_s);
	if (sample_type_is_wall(&accounting->type))
		text_page_print(page, "\n%.2f s of thread time", cpu_s);
	text_page_print(page, "\n");
	print_reasons(page, "incomplete", &accounting->incomplete, accounting->written);
	print_reasons(page, "lost", &accounting->lost, accounting->samples);
	if (accounting->share_lost_by_whole > 0)
		text_page_print(page, "%.3g%% of the whole capture lost\n",
				100 * accounting->share_lost_by_whole);
	print_throttling(page, accounting);
}

void text_page_heading(const struct text_page *page)
{
	static const char *const bases[] = {
		[BASIS_CPU] = "CPU per second: 100% is one CPU",
		[BASIS_SHARES] = "shares of each side's samples",
		[BASIS_RAW] = "raw counts",
		[BASIS_TOTAL] = "totals, as both commands ran to their end: 100% is all of before",
	};
	const struct recording *recording = page->recording;
	const struct baseline *baseline = recording->baseline;
	double unit = (double)profile_unit(recording->profile);
	int decimals = (int)recording->profile->decimals;

	if (baseline)
		print_side(page, "Before: ", baseline->subject, &baseline->accounting,
			   baseline_unscaled(baseline, baseline->total),
			   decimals_before(recording));
	print_side(page, baseline ? "After: " : "", recording->subject, &recording->accounting,
		   (double)recording->profile->samples / unit, decimals);
	if (recording->filtered)
		text_page_print(page, "Filters left out %.*f more; the capture had %.*f\n",
				decimals, (double)recording->filtered / unit, decimals,
				(double)(recording->filtered + recording->profile->samples) / unit);
	if (baseline && baseline->basis == BASIS_CPU &&
	    sample_type_is_wall(&recording->accounting.type))
		text_page_print(page, "Compared by thread time per second: 100%% is one thread\n");
	else if (baseline)
		text_page_print(page, "Compared by %s\n", bases[baseline->basis]);
}

void text_page_titles(const struct text_page *page, const char *what)
{
	char percent[16], cpu[16];

	snprintf(percent, sizeof(percent), "%s%%", what);
	snprintf(cpu, sizeof(cpu), "%s %s", what,
		 sample_type_is_wall(&page->recording->accounting.type) ? "time" : "CPU");
	if (page->recording->baseline) {
		text_page_print(page, "%*s %*s %*s  ", page->width + 1, what, page->width, "before",
				page->width, "after");
		return;
	}
	text_page_print(page, "%7s %*s ", percent, page->width, what);
	if (recording_sample_ns(page->recording))
		text_page_print(page, "%10s ", cpu);
	text_page_print(page, " ");
}

struct text_figure text_page_figure(const struct text_page *page, double count)
{
	const struct recording *recording = page->recording;
	struct text_figure figure;

	if (recording->baseline->basis == BASIS_RAW)
		snprintf(figure.text, sizeof(figure.text), "%.*f", decimals_of_either(recording),
			 count / (double)profile_unit(recording->profile));
	else
		snprintf(figure.text, sizeof(figure.text), "%.2f%%",
			 100 * count / recording_change_base(recording));
	return figure;
}

static void print_change(const struct text_page *page, struct weight weight)
{
	double change = weight_change(weight);
	struct text_figure size = text_page_figure(page, fabs(change));
	int sign_width = MAX(page->width + 1 - (int)strlen(size.text), 1);

	text_page_print(page, "%*s%s %*s %*s  ", sign_width, change < 0 ? "-" : "+", size.text,
			page->width, text_page_figure(page, weight.before).text, page->width,
			text_page_figure(page, weight.after).text);
}

void text_page_columns(const struct text_page *page, struct weight weight)
{
	const struct profile *profile = page->recording->profile;
	double sample_s = (double)recording_sample_ns(page->recording) / NS_PER_S;

	if (page->recording->baseline) {
		print_change(page, weight);
		return;
	}
	text_page_print(page, "%6.2f%% %*.*f ", 100 * weight.after / (double)profile->samples,
			page->width, profile->decimals,
			weight.after / (double)profile_unit(profile));
	if (sample_s > 0)
		text_page_print(page, "%9.3fs ", weight.after * sample_s);
	text_page_print(page, " ");
}

void text_page_name(const struct text_page *page, int depth, uint32_t frame, struct weight total)
{
	const struct profile *profile = page->recording->profile;
	const char *fate = !page->recording->baseline ? ""
			   : total.before == 0	      ? "  (new)"
			   : total.after == 0	      ? "  (vanished)"
						      : "";
	struct frame_text room;

	while (depth--)
		output_write(page->output, "  ", 2);
	text_page_print(page, "%s%s%s\n", frame_texts_get(&page->texts, frame, &room),
			frame_ending(profile, frame), fate);
}

int text_page_compare_frames(const struct text_page *page, uint32_t a, uint32_t b)
{
	return frame_texts_compare(&page->texts, a, b);
}
