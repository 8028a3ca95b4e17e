#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/print/summary.h"
#include "cli/print/wall_summary.h"
#include "cli/query_parts.h"
#include "history/coverage_report.h"
#include "history/open_interval.h"

static void report_timeline(const struct query_options *options, const struct coverage *coverage,
			    const struct timeline_summary *summary)
{
	size_t nr_unsplit = options->timeline.by_second ? summary->nr_unsplit : 0;

	history_report_coverage(&options->query, coverage,
				summary->nr_samples + summary->nr_filtered);
	if (summary->nr_filtered && !summary->nr_samples)
		log_warning("no stack is left; widen --focus, or narrow --ignore");
	if (nr_unsplit)
		log_line("%zu interval%s no seconds, and %s counted in the step in which %s began",
			 nr_unsplit, nr_unsplit == 1 ? " has" : "s have",
			 nr_unsplit == 1 ? "is" : "are", nr_unsplit == 1 ? "it" : "they");
	if (summary->could_split && !options->timeline.by_second)
		log_line("Each row is a whole interval; to split them into steps, add --exact");
}

static int write_timeline(struct query_options *options)
{
	const char *path = options->output.path ?: "-";
	scoped(output_free_p) struct output *output = NULL;
	int err = output_open(path, 0, &output);
	struct coverage coverage;
	struct timeline_summary summary;

	options->timeline.as_json |= text_ends_with(path, ".json");
	if (err)
		return log_failure(err, "cannot write %s: %s; name another file with -o", path,
				   strerror(-err));
	err = timeline_write(&options->query, &options->timeline, output, &coverage, &summary);
	if (err)
		return err;
	err = output_commit(output);
	if (err)
		return log_failure(err, "cannot write the timeline: %s", strerror(-err));
	report_timeline(options, &coverage, &summary);
	return 0;
}

/* The daemon may have had targets, so the history need not be of the whole host. */
static char *describe_subject(const struct query_options *options)
{
	return options->query.nr_selectors || options->query.nr_cgroup_paths
		       ? target_options_describe(&options->target)
		       : mem_strdup("all recorded cgroups");
}

/* Includes those that a filter has left out, as it has already for a range that came in parts. */
static uint64_t all_samples(const struct recording *recording)
{
	return recording->profile->samples + recording->filtered;
}

/* Sets *is_filtered if either side came in parts. */
static int compare_with_baseline(const struct query_parts *parts, struct recording *after,
				 const struct time_span *covered, bool *is_filtered)
{
	const struct query_options *options = parts->options;
	scoped(query_parts_free) struct query_parts earlier = { options, parts->results };
	struct history_query range = options->baseline;
	scoped(recording_free) struct recording before = { 0 };
	struct coverage coverage;
	uint64_t nr_before;
	int err;

	/*
	 * The baseline ends where the range's first interval begins, or that would be on both
	 * sides.
	 */
	if (!options->baseline_until && options->since && covered->nr_intervals) {
		range.until_ms = MIN(range.until_ms, covered->start_ms);
		if (range.since_ms >= range.until_ms)
			return log_failure(
				-EINVAL,
				"the baseline has no interval before that of --since; give an earlier --baseline-since");
	}
	err = query_parts_merge(&earlier, &range, &before, &coverage);
	if (err)
		return err;
	before.subject = describe_subject(options);
	log_line("The baseline:");
	history_report_coverage(&range, &coverage, all_samples(&before));
	if (covered->nr_intervals && coverage.covered.nr_intervals &&
	    covered->start_ms < coverage.covered.end_ms &&
	    coverage.covered.start_ms < covered->end_ms)
		log_warning(
			"the two ranges share an interval, which makes every change look smaller; end the baseline where the other's \"Covered\" begins");
	*is_filtered = parts->count || earlier.count;
	if (*is_filtered && !(parts->count && earlier.count))
		err = query_parts_filter(parts, parts->count ? &before : after);
	if (err)
		return err;
	nr_before = all_samples(&before);
	view_options_compare(&options->view, after, &before);
	if (*is_filtered)
		query_parts_restore_totals(after, nr_before);
	return 0;
}

static int apply_view(const struct query_options *options, struct recording *recording,
		      bool is_filtered)
{
	if (is_filtered && !recording->profile->samples && !recording->baseline)
		log_warning(
			"no stack is left; widen --focus, --only or the range, or narrow --ignore");
	if (is_filtered)
		return 0;
	wall_options_filter(&options->wall, recording);
	return view_options_apply(&options->view, recording);
}

static int write_profile(struct query_options *options)
{
	scoped(recording_free) struct recording recording = { 0 };
	scoped(results_free) struct results results = { 0 };
	scoped(query_parts_free) struct query_parts parts = { options, &results };
	struct coverage coverage;
	bool is_filtered, is_text = output_options_format(&options->output) == FORMAT_TEXT;
	int err = results_open(&results, &options->output, is_text || !isatty(STDOUT_FILENO));

	err = err ?: query_parts_merge(&parts, &options->query, &recording, &coverage);
	if (err)
		return err;
	recording.subject = describe_subject(options);
	history_report_coverage(&options->query, &coverage, all_samples(&recording));
	is_filtered = parts.count;
	if (options->wants_difference)
		err = compare_with_baseline(&parts, &recording, &coverage.covered, &is_filtered);
	err = err ?: apply_view(options, &recording, is_filtered);
	if (err)
		return err;
	if (!recording.profile->samples && !recording.baseline && results.path_is_ours)
		return results_write_stats(&results, &recording);
	err = query_parts_write(&parts, &recording);
	if (recording.profile->frames.count || !parts.count)
		wall_summary_print(&recording);
	if (recording.profile->samples)
		summary_print(&recording.accounting);
	if (recording.profile->samples && results.path_is_ours && !parts.count &&
	    !wall_summary_print_hot_spots(&recording))
		summary_print_hottest(recording.profile);
	if (results.description)
		log_line("Wrote %s", results.description);
	return results_write_stats(&results, &recording) ?: err;
}

/* Fetches the open interval. Both ranges of a difference get the same one. */
static void ask_daemon(struct query_options *options, struct open_interval *open)
{
	struct history_query *query = &options->query, *baseline = &options->baseline;
	uint64_t until_ms = MAX(MAX(query->until_ms, query->since_ms + 1),
				MAX(baseline->until_ms, baseline->since_ms + 1));

	if (!options->wants_only_files && open_interval_fetch(query->directory, until_ms, open))
		query->open = baseline->open = open;
}

int query_main(int argc, char **argv)
{
	scoped(query_options_free) struct query_options options = { 0 };
	struct open_interval open = { .fd = -1 };
	int err;

	if (query_options_parse(argc, argv, &options))
		return EXIT_USAGE;
	if (options.wants_help)
		return arguments_show_help(query_help);
	if (options.wall_directory && access(options.wall_directory, F_OK) && errno == ENOENT)
		return log_failure(
			EXIT_FAILURE,
			"there is no wall-clock history in %s; start the daemon with --wall-frequency 1",
			options.wall_directory);
	signal(SIGXFSZ, SIG_IGN);
	ask_daemon(&options, &open);
	err = (options.wants_timeline ? write_timeline : write_profile)(&options);
	close_p(&open.fd);
	return err == -E2BIG ? EXIT_USAGE : err ? EXIT_FAILURE : EXIT_SUCCESS;
}
