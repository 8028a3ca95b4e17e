#include "cli/daemon_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"
#include "cli/options/wall.h"

#define DEFAULT_FREQUENCY_HZ 19
#define MIN_INTERVAL_MS 100
#define MAX_INTERVAL_MS MS_PER_DAY
#define MIN_DISK_BYTES (4 << 10)
#define WALL_DISK_PARTS 3 /* the wall-clock history has one of so many */
#define MAX_WALL_FREQUENCY_HZ 1000
#define MIN_MEMORY_BYTES (16 << 20)

const char daemon_help[] =
	"Usage: agent daemon [TARGET] [OPTIONS]\n"
	"\n"
	"Samples all the time, and keeps a history of gzipped folded stacks, which\n"
	"`agent query` reads. SIGTERM writes the open interval and ends it.\n"
	"\n"
	"Targets, which may be repeated and add up:\n" TARGET_HELP "\n"
	"Options:\n"
	"      --dir DIR           the history (default " HISTORY_DIRECTORY ")\n"
	"      --interval D        one file for each D, aligned to the clock (default 60s)\n"
	"      --no-seconds        keep each sample's interval, and not its second\n"
	"      --retain D          delete what is older (default 7d)\n"
	"      --max-disk SIZE     delete the oldest beyond this (default 1G)\n"
	"                          once all but the newest quarter is packed\n"
	"      --max-memory SIZE   for heap, symbols and BPF's maps (default 128M)\n"
	"      --listen ADDR       serve the page, /metrics and /debug/pprof/profile;\n"
	"                          a bare port is on loopback\n" SERVE_HELP PUSH_HELP
	"  -F, --frequency HZ      samples a second on each CPU (default 19)\n"
	"      --wall-frequency HZ keep a wall-clock profile too, with so many samples\n"
	"                          a second for each thread, such as 1\n"
	"  -d, --duration D        stop after this long\n"
	"      --inlines           store inlined calls, which takes reading DWARF\n"
	"      --paths             store whole source paths, not only base names\n" SAMPLING_HELP
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent daemon --listen 7070\n"
	"  agent daemon --push http://pyroscope:4040 --label env=prod\n"
	"  agent daemon --otlp http://collector:4318\n"
	"  agent daemon --pod 'shop/*' --dir /srv/profiles --retain 30d --max-disk 10G\n";

#define OPTIONS ((struct daemon_options *)context)

OPTION(set_interval)
{
	uint64_t interval_ns;
	int err = arguments_take_duration(spelled, value, &interval_ns);

	OPTIONS->interval_ms = err ? 0 : interval_ns / NS_PER_MS;
	if (!err &&
	    (OPTIONS->interval_ms < MIN_INTERVAL_MS || OPTIONS->interval_ms > MAX_INTERVAL_MS))
		return log_failure(-EINVAL, "bad %s '%s': give a time from 100ms to 1d", spelled,
				   value);
	return err;
}

OPTION(set_retention)
{
	uint64_t age_ns;
	int err = arguments_take_duration(spelled, value, &age_ns);

	OPTIONS->store.retention.max_age_ms = err ? 0 : age_ns / NS_PER_MS;
	return err;
}

static int take_size(const char *spelled, const char *value, uint64_t least, const char *least_text,
		     uint64_t *ret)
{
	if (quantity_parse_size(value, ret) || *ret < least || *ret > INT64_MAX)
		return log_failure(
			-EINVAL,
			"bad size '%s' for %s: give %s or more, as a whole number with K, M or G",
			value, spelled, least_text);
	return 0;
}

OPTION(set_max_disk)
{
	return take_size(spelled, value, MIN_DISK_BYTES, "4K", &OPTIONS->store.retention.max_bytes);
}

OPTION(set_max_memory)
{
	return take_size(spelled, value, MIN_MEMORY_BYTES, "16M",
			 &OPTIONS->settings.limits.memory_bytes);
}

OPTION(set_duration)
{
	return arguments_take_duration(spelled, value, &OPTIONS->duration_ns);
}

OPTION(set_wall_frequency)
{
	uint64_t hz;

	if (quantity_parse_count(value, &hz) || !hz || hz > MAX_WALL_FREQUENCY_HZ)
		return log_failure(-EINVAL,
				   "bad frequency '%s' for %s: give a whole number from 1 to %d",
				   value, spelled, MAX_WALL_FREQUENCY_HZ);
	OPTIONS->settings.wall = (struct wall_settings){ WALL_BESIDE, NS_PER_S / hz };
	return 0;
}

OPTION(refuse_wall)
{
	return log_failure(
		-EINVAL,
		"the daemon takes no %s; give it --wall-frequency 1, and give %s to `agent query`",
		spelled, spelled);
}

OPTION(refuse_output)
{
	return log_failure(
		-EINVAL,
		"the daemon takes no %s, as it stores stacks by cgroup and process in --dir; give that to `agent query`",
		spelled);
}

PLAIN_OPTION(set_directory, OPTIONS->store.directory = value)
PLAIN_OPTION(want_no_seconds, OPTIONS->settings.time_step_ns = 0)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "dir", 0, true, set_directory },
	{ "interval", 0, true, set_interval },
	{ "no-seconds", 0, false, want_no_seconds },
	{ "retain", 0, true, set_retention },
	{ "max-disk", 0, true, set_max_disk },
	{ "max-memory", 0, true, set_max_memory },
	{ "duration", 'd', true, set_duration },
	{ "output", 'o', true, refuse_output },
	{ "format", 0, true, refuse_output },
	{ "group-by", 0, true, refuse_output },
	{ "help", 'h', false, want_help },
	{ "wall-frequency", 0, true, set_wall_frequency },
	{ "wall", 0, false, refuse_wall },
	{ "off-cpu", 0, false, refuse_wall },
};

static void set_unless_given(uint64_t *limit, uint64_t share, uint64_t most)
{
	*limit = *limit ?: MIN(share, most);
}

/*
 * Gives each table that has no --limit a share of --max-memory. The shares add up to more than all
 * of it, since the tables are seldom all full, and the sampler checks their sum.
 */
static void divide_memory(struct daemon_options *options)
{
	struct limits *limits = &options->settings.limits;
	uint64_t budget = limits->memory_bytes;
	uint64_t samples_a_minute =
		MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) * options->settings.frequency_hz * 60;

	set_unless_given(&limits->table_bytes, budget * 3 / 8, 4ULL << 30);
	set_unless_given(&limits->name_bytes, budget * 3 / 8, 64ULL << 30);
	set_unless_given(&limits->profile_nodes, budget / 256, 1 << 30);
	set_unless_given(&limits->stacks, budget / 4096,
			 MIN(MAX(samples_a_minute * 3 / 2, 4096), 262144));
	set_unless_given(&limits->files, budget / 32768, 4096);
	set_unless_given(&limits->cgroups, budget / 32768, 4096);
	limits->raw_bytes = MIN(budget / 16, limits->raw_bytes);
	options->store.max_backlog_bytes = budget / 8;
}

static int make_room_for_wall(struct daemon_options *options)
{
	if (!options->settings.wall.mode)
		return 0;
	options->wall_disk_bytes = options->store.retention.max_bytes / WALL_DISK_PARTS;
	options->store.retention.max_bytes -= options->wall_disk_bytes;
	options->store.max_backlog_bytes /= 2;
	return wall_options_check_event(&options->settings.event, "--wall-frequency");
}

int daemon_options_parse(int argc, char **argv, struct daemon_options *options)
{
	struct sampler_settings *settings = &options->settings;
	const struct option_table tables[] = { target_options_table(&options->target),
					       sampling_options_table(&options->sampling, settings,
								      DEFAULT_FREQUENCY_HZ),
					       debug_options_table(&options->sampling.debug),
					       serve_options_table(&options->serve),
					       push_options_table(&options->push),
					       OPTION_TABLE(specs, options) };
	int end;

	options->target.targets = &settings->targets;
	options->target.host = &settings->host;
	options->store =
		(struct store_settings){ HISTORY_DIRECTORY, { 7 * MS_PER_DAY, 1 << 30 }, 0 };
	options->interval_ms = 60 * MS_PER_S;
	settings->limits = (struct limits){ .raw_bytes = settings->limits.raw_bytes,
					    .memory_bytes = 128 << 20 };
	vec_push(&options->groups, GROUP_CGROUP);
	vec_push(&options->groups, GROUP_PROCESS);
	settings->groups = &options->groups;
	settings->top = TOP_OWNER;
	settings->time_step_ns = NS_PER_S;
	options->sampling.debug.ignores_variable = true;

	end = arguments_parse("agent daemon", argc, argv, tables, ARRAY_SIZE(tables));
	if (end < 0 || options->wants_help)
		return MIN(end, 0);
	settings->interval_ns = options->interval_ms * NS_PER_MS;
	if (settings->names.lines)
		return log_failure(
			-EINVAL,
			"the history stores no lines; for those, take a capture with `agent --lines`");
	if (end < argc && strcmp(argv[end], "--") != 0)
		return log_failure(-EINVAL, "unexpected '%s'; see `agent daemon --help`",
				   argv[end]);
	if (push_options_finish(&options->push, options->interval_ms))
		return -EINVAL;
	divide_memory(options);
	if (make_room_for_wall(options))
		return -EINVAL;
	return sampling_options_finish(&options->sampling)
		       ?: end < argc ? target_options_take_command(&options->target, argv + end,
								   "agent daemon")
				     : 0;
}

void daemon_options_free(struct daemon_options *options)
{
	vec_free(&options->groups);
	target_options_free(&options->target);
	sampling_options_free(&options->sampling);
}
