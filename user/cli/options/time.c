#include "cli/options/time.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "render/capture_timeline.h"

#define MAX_STEPS 1000000

#define OPTIONS ((struct time_options *)context)

OPTION(set_from)
{
	OPTIONS->asked_by = "--from";
	if (quantity_parse_duration(value, &OPTIONS->part.from_ns))
		return log_failure(
			-EINVAL,
			"bad time '%s' for %s: give how long after the start, such as 0, 2.5s or 1m",
			value, spelled);
	return 0;
}

OPTION(set_to)
{
	OPTIONS->asked_by = "--to";
	return arguments_take_duration(spelled, value, &OPTIONS->part.to_ns);
}

OPTION(want_timeline)
{
	OPTIONS->asked_by = "--timeline";
	OPTIONS->output->is_timeline = true;
	return 0;
}

OPTION(set_step)
{
	return arguments_take_duration(spelled, value, &OPTIONS->step_ns);
}

PLAIN_OPTION(want_json, OPTIONS->as_json = true)

static const struct option_spec specs[] = {
	{ "from", 0, true, set_from },		 { "to", 0, true, set_to },
	{ "timeline", 0, false, want_timeline }, { "step", 0, true, set_step },
	{ "json", 0, false, want_json },
};

struct option_table time_options_table(struct time_options *options, struct output_options *output)
{
	*options = (struct time_options){ { 0, NEVER }, .output = output };
	return OPTION_TABLE(specs, options);
}

static int check_timeline(const struct output_options *output)
{
	const struct text_options *text = &output->text;

	if (output->format || output->split || output->stats)
		return log_failure(
			-EINVAL,
			"a timeline holds no stacks, so it takes no --format, --split or --stats; for JSON, add --json");
	if (text->tree || text->callers || text->has_min_percent || text->facet || text->order ||
	    text->top)
		return log_failure(
			-EINVAL,
			"a timeline holds no stacks to shape; leave out --timeline for a tree or a table of functions");
	if (output_options_format(output) != FORMAT_TEXT)
		return log_failure(
			-EINVAL,
			"a timeline is a table or JSON, which %s is not; name a .txt or .json file",
			output->path);
	return 0;
}

int time_options_finish(const struct time_options *options)
{
	if (options->part.from_ns >= options->part.to_ns)
		return log_failure(
			-EINVAL,
			"--to is not after --from; both are counted from the start of the capture");
	if (options->output->is_timeline)
		return check_timeline(options->output);
	if (options->as_json || options->step_ns)
		return log_failure(-EINVAL, "--json and --step are for a timeline; add --timeline");
	return 0;
}

int time_options_check(const struct time_options *options, const struct recording *recording,
		       const char *name)
{
	if (!options->asked_by || recording->profile->times)
		return 0;
	return log_failure(
		-EINVAL,
		"%s does not tell when its samples were taken, which %s needs; capture with -o FILE.pb.gz, or for a history use `agent query`",
		name, options->asked_by);
}

static double in_seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static void note_what_has_no_time(const struct accounting *accounting)
{
	uint64_t nr_lost = accounting_sum(&accounting->lost);

	if (nr_lost)
		log_warning("the capture lost %" PRIu64 " of %" PRIu64
			    " samples; it does not tell when, so they are not shown here",
			    nr_lost, accounting->samples);
	if (accounting->throttled.count)
		log_line(
			"%s was throttled; the capture does not tell when, so that is not shown here",
			accounting->throttled.items[0].name);
}

int time_options_apply(struct time_options *options, struct recording *recording)
{
	struct time_part asked = options->part, part;
	uint64_t span_ns;
	double step_s;

	if (!options->asked_by)
		return 0;
	if (!recording->profile->times)
		return log_failure(
			-EINVAL,
			"only some of the files tell their date and duration, so their times have no order; give %s one file at a time",
			options->asked_by);
	span_ns = recording_time_span_ns(recording);
	step_s = in_seconds(recording->profile->times->step_ns);
	part = recording_round_part(recording, asked);
	if (asked.from_ns >= span_ns)
		return log_failure(-EINVAL,
				   "the capture is only %.10g s long; give an earlier --from",
				   in_seconds(span_ns / NS_PER_MS * NS_PER_MS));
	if (part.from_ns == part.to_ns)
		return log_failure(
			-EINVAL,
			"the capture keeps times to %g s, and that part is shorter; move --from and --to further apart",
			step_s);
	if (part.from_ns != asked.from_ns || part.to_ns != MIN(asked.to_ns, span_ns))
		log_line("Times are kept to %g s, so this is from %.10g s to %.10g s", step_s,
			 in_seconds(part.from_ns), in_seconds(part.to_ns / NS_PER_MS * NS_PER_MS));
	if (options->output->is_timeline || part.from_ns || part.to_ns < span_ns)
		note_what_has_no_time(&recording->accounting);
	if (part.from_ns || part.to_ns < span_ns)
		recording_keep_part(recording, part);
	options->part = part;
	return 0;
}

int time_options_write_timeline(const struct time_options *options, struct results *results,
				const struct recording *recording)
{
	uint64_t slot_ns = recording->profile->times->step_ns;
	uint64_t wanted_ns = MIN(options->step_ns ?: NS_PER_S, TIMES_MAX_NS);
	uint64_t step_ns = (wanted_ns + slot_ns - 1) / slot_ns * slot_ns;
	bool as_json = options->as_json || text_ends_with(results->path, ".json");
	int err;

	if (options->step_ns && step_ns != wanted_ns)
		log_line("Times are kept to %g s, so the step is %g s", in_seconds(slot_ns),
			 in_seconds(step_ns));
	if (recording_time_span_ns(recording) / step_ns > MAX_STEPS)
		return log_failure(-E2BIG,
				   "that is over the limit of %d steps; give a longer --step",
				   MAX_STEPS);
	capture_timeline_write(recording, options->part.from_ns, step_ns, as_json,
			       results->profile);
	err = output_commit(results->profile);
	if (err)
		return log_failure(err, "cannot write %s: %s",
				   strcmp(results->path, "-") == 0 ? "to stdout" : results->path,
				   strerror(-err));
	if (strcmp(results->path, "-") != 0)
		log_line("Wrote %s", results->path);
	return 0;
}
