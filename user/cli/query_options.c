#include "cli/query_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"

const char query_help[] =
	"Usage: agent query [--since T] [--until T] [TARGET] [OPTIONS]\n"
	"\n"
	"Reads the history that `agent daemon` keeps. It takes whole intervals, any that\n"
	"overlap the range, and needs no root.\n"
	"With --exact it cuts at the second. A running daemon adds its open interval.\n"
	"A history has no PIDs or threads to group by.\n"
	"\n"
	"A time T is 15m or 2d (ago), 03:10 (the latest past one), 'yesterday 03:10',\n"
	"'2026-03-01 03:10', RFC 3339, or Unix seconds. With no zone, it is local.\n"
	"\n"
	"Targets, which may be repeated and add up, and may be long gone:\n"
	"      --cgroup PATH       a cgroup and all below it\n"
	"      --container NAME    a container, by name, glob or the start of its ID\n"
	"      --pod [NS/]NAME     a Kubernetes pod, by name or glob\n"
	"      --unit NAME         a systemd unit, by name or glob\n"
	"      --name NAME         exactly what a timeline calls so, and nothing below it\n"
	"\n"
	"Options:\n"
	"      --since T           (default: the start of the history)\n"
	"      --until T           (default: its end)\n"
	"      --exact             cut at the second, in place of taking whole intervals\n"
	"      --no-open-interval  read only the files, and ask the daemon for nothing\n"
	"      --dir DIR           the history (default " HISTORY_DIRECTORY ")\n"
	"  -o, --output FILE       as for a capture; - is stdout\n" OUTPUT_HELP VIEW_HELP
	"      --baseline-since T  show the difference from another range, without the\n"
	"      --baseline-until T  cgroup frame unless --group-by asks (default: from the\n"
	"                          start of the history, until --since)\n" ABSOLUTE_HELP
	"      --all-changes       in a difference, also the changes within noise\n"
	"      --no-inlines        leave out inlined calls, where they were stored\n"
	"  -e, --event NAME        where the range holds several (default: the latest)\n" WALL_HELP
	"      --timeline          CPU and throttling by container and interval\n"
	"                          (with --focus: when a function ran)\n"
	"      --step D            with --timeline: one row for each D, such as 1h\n"
	"                          (with --exact or --focus: down to 1s)\n"
	"      --json              with --timeline: write JSON\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent query --since 03:10 --until 03:15 --container db -o db.folded\n"
	"  agent query --since 1d --timeline --step 1h\n"
	"  agent query --since 5m --timeline --step 1s --focus compile_regex\n"
	"  agent query --since 03:10:20 --until 03:10:22 --exact -o spike.html\n"
	"  agent query --pod 'shop/api-*' --since 1h --baseline-since 25h --baseline-until 24h\n"
	"  agent query --since 1h --pod 'shop/api-*' --group-by none | flamegraph.pl > api.svg\n";

#define OPTIONS ((struct query_options *)context)

OPTION(set_step)
{
	uint64_t step_ns;
	int err = arguments_take_duration(spelled, value, &step_ns);

	OPTIONS->timeline.step_ms = err ? 0 : MAX(step_ns / NS_PER_MS, 1);
	return err;
}

OPTION(set_event)
{
	OPTIONS->query.event = OPTIONS->event.name;
	return event_parse(value, &OPTIONS->event);
}

OPTION(refuse_lines)
{
	return log_failure(
		-EINVAL,
		"the history stores no lines; for those, take a capture with `agent --lines`");
}

PLAIN_OPTION(add_name, vec_push(&OPTIONS->targets.selectors, { SELECT_NAME, value }))
PLAIN_OPTION(set_since, OPTIONS->since = value)
PLAIN_OPTION(set_until, OPTIONS->until = value)
PLAIN_OPTION(set_baseline_since, OPTIONS->baseline_since = value)
PLAIN_OPTION(set_baseline_until, OPTIONS->baseline_until = value)
PLAIN_OPTION(set_directory, OPTIONS->query.directory = value)
PLAIN_OPTION(want_timeline, OPTIONS->wants_timeline = true)
PLAIN_OPTION(want_exact, OPTIONS->query.is_exact = true)
PLAIN_OPTION(want_only_files, OPTIONS->wants_only_files = true)
PLAIN_OPTION(want_json, OPTIONS->timeline.as_json = true)
PLAIN_OPTION(want_inlines, OPTIONS->merge.inlines = INLINES_WANTED)
PLAIN_OPTION(want_no_inlines, OPTIONS->merge.inlines = INLINES_UNWANTED)
PLAIN_OPTION(want_all_changes, OPTIONS->output.text.all_changes = true)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "name", 0, true, add_name },
	{ "since", 0, true, set_since },
	{ "until", 0, true, set_until },
	{ "exact", 0, false, want_exact },
	{ "no-open-interval", 0, false, want_only_files },
	{ "baseline-since", 0, true, set_baseline_since },
	{ "baseline-until", 0, true, set_baseline_until },
	{ "all-changes", 0, false, want_all_changes },
	{ "dir", 0, true, set_directory },
	{ "event", 'e', true, set_event },
	{ "timeline", 0, false, want_timeline },
	{ "step", 0, true, set_step },
	{ "json", 0, false, want_json },
	{ "inlines", 0, false, want_inlines },
	{ "no-inlines", 0, false, want_no_inlines },
	{ "lines", 0, false, refuse_lines },
	{ "help", 'h', false, want_help },
};

static int parse_time(const char *text, uint64_t now_ms, uint64_t *ret_ms)
{
	if (text && timestamp_parse(text, now_ms, ret_ms))
		return log_failure(
			-EINVAL,
			"bad time '%s': give 15m or 2d (ago), 03:10, 'yesterday 03:10', '2026-03-01 03:10', RFC 3339, or Unix seconds",
			text);
	return 0;
}

/* since and until may be NULL. */
static int parse_times(const char *since, const char *until, struct history_query *query)
{
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS, next_ms;
	int err;

	query->since_ms = 0;
	query->until_ms = UNTIL_THE_END;
	err = parse_time(since, now_ms, &query->since_ms)
		      ?: parse_time(until, now_ms, &query->until_ms);
	if (err || query->since_ms <= query->until_ms)
		return err;
	/* At 03:12, `--since 03:10 --until 03:15` does not mean yesterday's 03:15. */
	if (timestamp_is_clock(until) && !timestamp_parse(until, now_ms + MS_PER_DAY, &next_ms) &&
	    next_ms >= query->since_ms &&
	    (next_ms - query->since_ms < MS_PER_DAY / 2 ||
	     timestamp_is_same_day(query->since_ms, next_ms))) {
		query->until_ms = next_ms;
		return 0;
	}
	return log_failure(-EINVAL, "the range ends (%s) before it begins (%s); swap the two times",
			   timestamp_local(query->until_ms).text,
			   timestamp_local(query->since_ms).text);
}

/*
 * Both ends go down to their second, so ranges that meet share no sample and leave out none. A
 * range that would have no length is the second that it lies in.
 */
static int parse_range(const char *since, const char *until, struct history_query *query)
{
	int err = parse_times(since, until, query);

	if (err || !query->is_exact)
		return err;
	query->since_ms -= query->since_ms % MS_PER_S;
	if (query->until_ms != UNTIL_THE_END)
		query->until_ms = MAX(query->until_ms - query->until_ms % MS_PER_S,
				      query->since_ms + MS_PER_S);
	return 0;
}

static int refuse_what_is_not_stored(const struct query_options *options)
{
	if (options->targets.processes.count)
		return log_failure(
			-EINVAL,
			"the history stores no PIDs; select by --cgroup, --container, --pod or --unit, or take a capture with `agent --pid`");
	vec_for_each(group, &options->output.groups)
		if (*group != GROUP_CGROUP && *group != GROUP_PROCESS && *group != GROUP_STATE)
			return log_failure(
				-EINVAL,
				"the history stores no PIDs or threads; group by cgroup and process, or take a capture");
	vec_for_each(path, &options->target.cgroup_paths)
		if (!**path)
			return log_failure(-EINVAL, "--cgroup is empty; give a path, or / for all");
	if (options->target.host_root)
		return log_failure(
			-EINVAL,
			"a query reads nothing but the history; name that with --dir, not --host-root");
	return 0;
}

static int check_timeline(const struct query_options *options)
{
	const struct output_options *output = &options->output;

	if (!options->wants_timeline && (options->timeline.as_json || options->timeline.step_ms))
		return log_failure(-EINVAL, "--json and --step are for a timeline; add --timeline");
	if (options->wants_timeline &&
	    (output->format || output->split || output->stats || output->groups_were_given))
		return log_failure(
			-EINVAL,
			"a timeline holds no stacks, so it takes no --format, --split, --group-by or --stats; for JSON, add --json");
	if (options->wants_timeline && output->path && format_of_path(output->path) != NR_FORMATS &&
	    format_of_path(output->path) != FORMAT_TEXT)
		return log_failure(
			-EINVAL,
			"a timeline is a table or JSON, which %s is not; name a .txt or .json file",
			output->path);
	if (options->wants_timeline &&
	    (options->wants_difference || options->wall.wants_off_cpu || options->wall.drops_idle ||
	     output->text.tree || output->text.callers || output->text.has_min_percent ||
	     options->view.has_only || output->text.facet || output->text.order ||
	     output->text.top))
		return log_failure(
			-EINVAL,
			"a timeline holds no stacks to shape or compare, and is filtered only by --focus and --ignore; leave out --timeline for the rest");
	return options->wants_timeline ? 0 : output_options_finish(output);
}

static int prepare_baseline(struct query_options *options)
{
	group_vec *groups = &options->output.groups;

	if (!options->wants_difference)
		return options->view.absolute
			       ? log_failure(
					 -EINVAL,
					 "--absolute is for a difference; add --baseline-since and --baseline-until")
			       : 0;
	/* Pods are renamed by each deploy. */
	if (!options->output.groups_were_given) {
		groups->count = 0;
		vec_push(groups, GROUP_PROCESS);
	}
	options->baseline = options->query;
	return parse_range(options->baseline_since, options->baseline_until ?: options->since,
			   &options->baseline);
}

int query_options_parse(int argc, char **argv, struct query_options *options)
{
	const struct option_table tables[] = { target_options_table(&options->target),
					       output_options_table(&options->output),
					       view_options_table(&options->view, &options->output),
					       wall_options_table(&options->wall),
					       OPTION_TABLE(specs, options) };
	struct history_query *query = &options->query;
	int end;

	options->target.targets = &options->targets;
	options->target.host = &options->host;
	options->output.text.is_of_history = true;
	query->directory = HISTORY_DIRECTORY;
	end = arguments_parse("agent query", argc, argv, tables, ARRAY_SIZE(tables));
	if (end < 0 || options->wants_help)
		return MIN(end, 0);
	if (end < argc)
		return log_failure(
			-EINVAL,
			"unexpected '%s'; put a time that has a space in quotes, and see `agent query --help`",
			argv[end]);
	if (!options->targets.whole_host) {
		query->selectors = options->targets.selectors.items;
		query->nr_selectors = options->targets.selectors.count;
		query->cgroup_paths = options->target.cgroup_paths.items;
		query->nr_cgroup_paths = options->target.cgroup_paths.count;
	}
	options->wants_difference = options->baseline_since || options->baseline_until;
	if (options->wants_difference)
		options->output.default_format = FORMAT_TEXT;
	if (wall_options_check(&options->wall))
		return -EINVAL;
	if (wall_options_are_given(&options->wall))
		query->directory = options->wall_directory =
			mem_format("%s/" WALL_HISTORY, query->directory);
	options->merge.groups = &options->output.groups;
	vec_for_each(group, &options->output.groups)
		if (*group == GROUP_STATE) /* which is added afterwards */
			options->merge.groups = &usual_groups;
	if (options->view.focus.count || options->view.ignore.count)
		options->timeline.mark = view_options_mark_text;
	options->timeline.mark_context = &options->view;
	options->timeline.by_second = query->is_exact || options->timeline.mark;
	options->merge.split = options->output.split;
	return refuse_what_is_not_stored(options) ?: check_timeline(options) ?: parse_range(options->since, options->until, query) ?: prepare_baseline(options);
}

void query_options_free(struct query_options *options)
{
	free(options->wall_directory);
	view_options_free(&options->view);
	output_options_free(&options->output);
	target_options_free(&options->target);
}
