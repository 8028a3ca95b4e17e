#include "render/flame_caption.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"

/* Less than this share of incomplete stacks is usual, and is stated without alarm. */
#define ALARMING_SHARE 0.01

struct flame_figure flame_count(double count)
{
	struct flame_figure figure = { 0 };
	char digits[32];
	bool is_fraction = count < 1000 && (uint64_t)(count * 100 + 0.5) % 100;
	size_t length, used = 0;

	if (is_fraction) {
		snprintf(figure.text, sizeof(figure.text), "%.2f", count);
		return figure;
	}
	snprintf(digits, sizeof(digits), "%.0f", count);
	length = strlen(digits);
	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			figure.text[used++] = ',';
		figure.text[used++] = digits[i];
	}
	return figure;
}

struct flame_figure flame_share(double part, double whole)
{
	struct flame_figure figure = { "<0.01%" };
	double percent = whole > 0 ? 100 * part / whole : 0;

	if (percent == 0 || percent >= 0.005)
		snprintf(figure.text, sizeof(figure.text), "%.2f%%", percent);
	return figure;
}

struct flame_figure flame_time(double ns)
{
	static const struct {
		double ns;
		const char *name;
	} units[] = {
		{ 3600e9, "h" }, { 60e9, "min" }, { 1e9, "s" }, { 1e6, "ms" }, { 1e3, "µs" }
	};
	struct flame_figure figure = { "0 s" };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && ns < units[i].ns)
		i++;
	if (ns > 0)
		snprintf(figure.text, sizeof(figure.text),
			 ns / units[i].ns < 100 ? "%.3g %s" : "%.0f %s", ns / units[i].ns,
			 units[i].name);
	return figure;
}

static char *cleaned(const char *raw)
{
	char text[1024] = "";

	text_clean(text, sizeof(text), raw);
	return mem_strdup(text);
}

static struct flame_fact *add_fact(flame_fact_vec *line, const char *figure, const char *words)
{
	vec_push(line, { cleaned(figure), cleaned(words) });
	return vec_last(line);
}

static void add_shortfall(flame_fact_vec *line, const reason_count_vec *reasons, uint64_t whole,
			  const char *words, double alarming_share)
{
	double samples = (double)accounting_sum(reasons);
	struct flame_fact *fact =
		add_fact(line, samples > 0 ? flame_share(samples, (double)whole).text : "0", words);

	fact->is_warning = samples > alarming_share * (double)whole;
	vec_for_each(reason, reasons) {
		scoped(free_p) char *detail = NULL;

		if (!reason->samples)
			continue;
		detail = mem_format("%s%s%s: %" PRIu64, fact->detail ?: "",
				    fact->detail ? ", " : "", reason->reason, reason->samples);
		free(fact->detail);
		fact->detail = cleaned(detail);
	}
}

static void add_losses(flame_fact_vec *line, const struct accounting *accounting)
{
	if (accounting->share_lost_by_whole > 0)
		add_fact(line, flame_share(accounting->share_lost_by_whole, 1).text,
			 "of the whole capture lost")
			->is_warning = true;
	else
		add_shortfall(line, &accounting->lost, accounting->samples, "lost", 0);
}

static void add_time(flame_fact_vec *line, const struct accounting *accounting)
{
	time_t start = (time_t)(accounting->start_wall_ns / NS_PER_S);
	char text[64];
	struct tm local;

	if (start && localtime_r(&start, &local) &&
	    strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S %Z", &local))
		add_fact(line, "", text)->time = start;
	if (accounting->duration_ns)
		add_fact(line, flame_time((double)accounting->duration_ns).text, "long");
}

static void add_amounts(flame_fact_vec *line, const struct accounting *accounting, double samples)
{
	double time_ns = samples * (double)sample_type_ns(&accounting->type);
	const char *noun = sample_type_time_noun(&accounting->type);
	char words[160];
	int length = snprintf(words, sizeof(words), samples == 1 ? "sample" : "samples");

	if (sample_type_is_amount(&accounting->type))
		snprintf(words, sizeof(words), "of %s", accounting->type.name);
	else if (sample_type_is_time(&accounting->type))
		snprintf(words + length, sizeof(words) - length, " at %.6g Hz",
			 accounting->type.frequency_hz);
	else if (accounting->type.period)
		snprintf(words + length, sizeof(words) - length, " of %s, one in %s",
			 accounting->type.name, flame_count((double)accounting->type.period).text);
	add_fact(line, flame_count(samples).text, words);
	if (accounting->duration_ns)
		snprintf(words, sizeof(words), "of %s (%.2f %s)", noun,
			 time_ns / (double)accounting->duration_ns,
			 sample_type_is_wall(&accounting->type) ? "threads" : "cores");
	else
		snprintf(words, sizeof(words), "of %s", noun);
	if (time_ns > 0)
		add_fact(line, flame_time(time_ns).text, words);
}

static void add_throttling(flame_fact_vec *line, const struct accounting *accounting)
{
	const struct throttled_cgroup *worst = accounting->throttled.items;
	scoped(free_p) char *words = NULL;

	if (!accounting->throttled.count)
		return;
	words = mem_format("of periods throttled in %s", worst->name);
	add_fact(line, flame_share((double)worst->throttled_periods, (double)worst->periods).text,
		 words)
		->is_warning = true;
}

static void add_merging(flame_fact_vec *line, const struct accounting *accounting)
{
	scoped(free_p) char *words = NULL;

	if (!accounting->most_merged)
		return;
	words = mem_format("are merged into their callers; a box may lack up to %s of its samples",
			   flame_count((double)accounting->most_merged).text);
	add_fact(line, "The smallest stacks", words)->detail = mem_strdup(
		"There are too many to draw. The total is kept, and callers' self counts include them. Folded stacks and pprof are exact.");
}

/* For a file that came without its accounting. */
static void add_marked_stacks(flame_fact_vec *line, const struct profile *profile)
{
	scoped(free_p) bool *is_marked = NULL;
	uint32_t name = string_pool_find(&profile->names, FRAME_INCOMPLETE);
	double samples = 0;

	if (name == UINT32_MAX)
		return;
	is_marked = mem_zalloc(profile->nodes.count);
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(profile, i);
		const struct profile_frame *frame = profile_frame_at(profile, node->key.frame);

		is_marked[i] = is_marked[node->key.parent] || frame->name == name;
		samples += is_marked[i] ? (double)node->samples : 0;
	}
	add_fact(line, flame_share(samples, (double)profile->samples).text, "incomplete")
		->is_warning = samples > ALARMING_SHARE * (double)profile->samples;
}

static bool knows_shortfall(const struct accounting *accounting)
{
	return accounting->sampler[0] || accounting->lost.count || accounting->incomplete.count ||
	       accounting->share_lost_by_whole > 0;
}

static void describe(flame_fact_vec *line, const struct accounting *accounting, double samples)
{
	add_time(line, accounting);
	add_amounts(line, accounting, samples);
	if (knows_shortfall(accounting)) {
		add_shortfall(line, &accounting->incomplete, accounting->written, "incomplete",
			      ALARMING_SHARE);
		add_losses(line, accounting);
	}
	add_throttling(line, accounting);
	add_merging(line, accounting);
}

static void describe_basis(flame_fact_vec *line, const struct recording *recording)
{
	static const char *const bases[] = {
		[BASIS_CPU] = "in CPU time per second",
		[BASIS_RAW] = "in raw counts",
		[BASIS_TOTAL] = "in the total of each run",
	};
	const struct baseline *baseline = recording->baseline;
	double change = (double)recording->profile->samples - baseline->total, percent;
	char figure[FLAME_FIGURE_BYTES] = "Compared";

	if (baseline->basis == BASIS_SHARES) {
		add_fact(line, figure, "by share of all samples");
		return;
	}
	percent = baseline->total > 0 ? 100 * fabs(change) / baseline->total : 0;
	if (baseline->total > 0)
		snprintf(figure, sizeof(figure), "%s%.2f%%",
			 percent < 0.005 ? ""
			 : change < 0	 ? "−"
					 : "+",
			 percent);
	add_fact(line, figure,
		 baseline->basis == BASIS_CPU && sample_type_is_wall(&recording->accounting.type)
			 ? "in thread time per second"
			 : bases[baseline->basis]);
}

struct flame_caption flame_caption_new(const struct recording *recording)
{
	const struct baseline *baseline = recording->baseline;
	double unit = (double)profile_unit(recording->profile);
	struct flame_caption caption = { .nr_lines = baseline ? 3 : 1 };
	flame_fact_vec *line = &caption.lines[baseline ? 1 : 0];
	const char *subject = recording->subject ?: baseline ? "Difference" : "Flame graph";
	scoped(free_p) char *both = NULL;

	if (baseline) {
		if (baseline->subject && recording->subject &&
		    strcmp(baseline->subject, subject) != 0)
			both = mem_format("%s → %s", baseline->subject, subject);
		add_fact(&caption.lines[0], "Before", "");
		describe(&caption.lines[0], &baseline->accounting,
			 baseline_unscaled(baseline, baseline->total));
		add_fact(line, "After", "");
		describe_basis(&caption.lines[2], recording);
	}
	text_clean(caption.title, sizeof(caption.title), both ?: subject);
	describe(line, &recording->accounting, (double)recording->profile->samples / unit);
	if (!baseline && !knows_shortfall(&recording->accounting))
		add_marked_stacks(line, recording->profile);
	if (recording->filtered)
		add_fact(line, flame_count((double)recording->filtered / unit).text,
			 "filtered out");
	return caption;
}

void flame_caption_free(struct flame_caption *caption)
{
	for (size_t i = 0; i < caption->nr_lines; i++) {
		vec_for_each(fact, &caption->lines[i]) {
			free(fact->figure);
			free(fact->words);
			free(fact->detail);
		}
		vec_free(&caption->lines[i]);
	}
}
