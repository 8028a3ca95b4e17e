#include "cli/top_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "top/recent.h"

#define DEFAULT_FREQUENCY_HZ 99
#define DEFAULT_ROWS 20
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_S)
#define MAX_LIVE_INTERVAL_NS (30 * NS_PER_S)

const char top_help[] =
	"Usage: agent top [TARGET] [OPTIONS] [-- COMMAND...]\n"
	"\n"
	"Shows the busiest containers and the hottest functions, live. Press ? for the keys.\n"
	"\n"
	"Targets, which may be repeated and add up:\n" TARGET_HELP THREAD_HELP
	"  -- COMMAND...           runs it and follows its descendants; on a screen it\n"
	"                          gets no input, and its output is shown by o and at the end\n"
	"\n"
	"Options:\n"
	"      --interval D        between refreshes, from 100ms to 1h (default 1s)\n"
	"      --batch             print tables in place of a screen, as it does where\n"
	"                          stdin or stdout is no terminal, or TERM is dumb\n"
	"  -n, --iterations N      end after N refreshes\n"
	"  -d, --duration D        end after this long\n"
	"      --sort ORDER        self (the default) or total\n"
	"      --top N             the rows of each printed table (default 20)\n"
	"  -F, --frequency HZ      samples a second on each CPU (default 99, at most 10000)\n"
	"                          or, with --wall, for each thread\n" WALL_HELP
	"      --inlines           show inlined calls, which takes reading DWARF\n"
	"      --lines             add the file and line to each frame\n"
	"      --paths             show whole source paths, not only base names\n" SAMPLING_HELP
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent top\n"
	"  agent top --container db --wall\n"
	"  agent top -p 4242 --batch --interval 5s -n 3\n";

#define OPTIONS ((struct top_options *)context)

OPTION(set_interval)
{
	uint64_t *interval_ns = &OPTIONS->settings.interval_ns;
	int err = arguments_take_duration(spelled, value, interval_ns);

	if (!err && (*interval_ns < MIN_INTERVAL_NS || *interval_ns > MAX_INTERVAL_NS))
		return log_failure(-EINVAL, "bad %s '%s': give a time from 100ms to 1h", spelled,
				   value);
	return err;
}

static int take_count(const char *spelled, const char *value, uint64_t *ret)
{
	if (quantity_parse_count(value, ret) || !*ret)
		return log_failure(-EINVAL, "bad %s '%s': give a whole number above zero", spelled,
				   value);
	return 0;
}

OPTION(set_refreshes)
{
	return take_count(spelled, value, &OPTIONS->nr_refreshes);
}

OPTION(set_rows)
{
	return take_count(spelled, value, &OPTIONS->nr_rows);
}

OPTION(set_duration)
{
	return arguments_take_duration(spelled, value, &OPTIONS->duration_ns);
}

OPTION(set_order)
{
	OPTIONS->sorts_by_total = strcmp(value, "total") == 0;
	if (!OPTIONS->sorts_by_total && strcmp(value, "self") != 0)
		return log_failure(-EINVAL, "bad %s '%s': give self or total", spelled, value);
	return 0;
}

PLAIN_OPTION(want_batch, OPTIONS->is_batch = true)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "interval", 0, true, set_interval },
	{ "batch", 0, false, want_batch },
	{ "iterations", 'n', true, set_refreshes },
	{ "duration", 'd', true, set_duration },
	{ "sort", 0, true, set_order },
	{ "top", 0, true, set_rows },
	{ "help", 'h', false, want_help },
};

static int check_wall(const struct top_options *options)
{
	const struct wall_options *wall = &options->wall;
	int err = wall_options_check(wall);

	if (err || !wall_options_are_given(wall))
		return err;
	return wall_options_check_event(&options->settings.event,
					wall->wants_wall ? "--wall" : "--off-cpu");
}

/* The set of stacks is emptied at each refresh, which takes the longer the larger it is. */
static uint64_t stacks_in_interval(const struct sampler_settings *settings)
{
	uint64_t samples = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) * settings->frequency_hz *
			   (settings->interval_ns / NS_PER_S + 1);

	return MIN(MAX(2 * samples, 1024), 65536);
}

int top_options_parse(int argc, char **argv, struct top_options *options)
{
	struct sampler_settings *settings = &options->settings;
	const struct option_table tables[] = {
		target_options_table(&options->target),
		target_options_thread_table(&options->target),
		sampling_options_table(&options->sampling, settings, DEFAULT_FREQUENCY_HZ),
		debug_options_table(&options->sampling.debug),
		wall_options_table(&options->wall),
		OPTION_TABLE(specs, options),
	};
	int end, err;

	options->target.targets = &settings->targets;
	options->target.host = &settings->host;
	options->nr_rows = DEFAULT_ROWS;
	settings->interval_ns = NS_PER_S;
	settings->groups = &usual_groups;
	settings->limits.stacks = 0;
	settings->limits.profile_nodes = MAX_CHOSEN_NODES;

	end = arguments_parse("agent top", argc, argv, tables, ARRAY_SIZE(tables));
	if (end < 0 || options->wants_help)
		return MIN(end, 0);
	if (end < argc && strcmp(argv[end], "--") != 0)
		return log_failure(-EINVAL, "unexpected '%s'; to run it, write `agent top -- %s`",
				   argv[end], argv[end]);
	err = sampling_options_finish(&options->sampling);
	err = err ?: target_options_check_thread(&options->target) ?: check_wall(options);
	settings->wall.period_ns = settings->period;
	settings->is_live = settings->interval_ns <= MAX_LIVE_INTERVAL_NS;
	settings->limits.stacks = settings->limits.stacks ?: stacks_in_interval(settings);
	if (err || end == argc)
		return err;
	return target_options_take_command(&options->target, argv + end, "agent top");
}

void top_options_free(struct top_options *options)
{
	target_options_free(&options->target);
	sampling_options_free(&options->sampling);
}
