#include "cli/options/sampling.h"

#include <errno.h>
#include <inttypes.h>

#include "backend/bpf/program.h"
#include "backend/sampling_event.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "kernel/btf_file.h"

static const struct limit {
	const char *name;
	size_t offset;
	uint64_t initial, least, most;
} known_limits[] = {
	{ "counts", offsetof(struct limits, counts), 0, 1, 1 << 22 },
	{ "ring", offsetof(struct limits, ring_bytes), 0, 4096, 1 << 30 },
	{ "stacks", offsetof(struct limits, stacks), 16384, 1, 1 << 24 },
	{ "files", offsetof(struct limits, files), 4096, 1, 1 << 20 },
	{ "cgroups", offsetof(struct limits, cgroups), 4096, 1, 1 << 20 },
	{ "tables", offsetof(struct limits, table_bytes), 64 << 20, 4096, 4ULL << 30 },
	{ "names", offsetof(struct limits, name_bytes), 512 << 20, 1, 64ULL << 30 },
	{ "profile", offsetof(struct limits, profile_nodes), 4 << 20, 1, 1 << 30 },
};

static uint64_t *value_of(struct limits *limits, const struct limit *limit)
{
	return (uint64_t *)((char *)limits + limit->offset);
}

#define OPTIONS ((struct sampling_options *)context)

OPTION(set_limit)
{
	for (const struct limit *limit = known_limits;
	     limit < known_limits + ARRAY_SIZE(known_limits); limit++) {
		const char *rest = text_after(value, limit->name);
		uint64_t *slot = value_of(&OPTIONS->settings->limits, limit);

		if (!rest || *rest != '=')
			continue;
		if (quantity_parse_size(rest + 1, slot) || *slot < limit->least ||
		    *slot > limit->most)
			return log_failure(-EINVAL,
					   "bad %s '%s': give a number from %" PRIu64 " to %" PRIu64
					   ", with K, M or G if you like",
					   spelled, value, limit->least, limit->most);
		return 0;
	}
	return log_failure(
		-EINVAL,
		"bad %s '%s': give NAME=N, for counts, ring, stacks, files, cgroups, tables, names or profile",
		spelled, value);
}

OPTION(set_frequency)
{
	unsigned int kernel_limit = event_max_frequency_hz();
	uint64_t hz;

	if (quantity_parse_count(value, &hz) || !hz || hz > MAX_FREQUENCY_HZ)
		return log_failure(-EINVAL,
				   "bad frequency '%s' for %s: give a whole number from 1 to %u",
				   value, spelled, MIN(kernel_limit, MAX_FREQUENCY_HZ));
	if (hz > kernel_limit)
		return log_failure(
			-EINVAL,
			"%s %s is above this kernel's limit of %u; lower it, or raise kernel.perf_event_max_sample_rate",
			spelled, value, kernel_limit);
	OPTIONS->settings->frequency_hz = hz;
	OPTIONS->frequency_was_given = true;
	return 0;
}

OPTION(set_event)
{
	if (OPTIONS->event_was_given || strchr(value, ','))
		return log_failure(
			-EINVAL,
			"a profile holds one event; give one to %s, or count several with `agent stat`",
			spelled);
	OPTIONS->event_was_given = true;
	return event_parse(value, &OPTIONS->settings->event);
}

OPTION(set_period)
{
	uint64_t *period = &OPTIONS->settings->period;

	if (quantity_parse_count(value, period) || !*period || *period > MAX_PERIOD)
		return log_failure(
			-EINVAL,
			"bad period '%s' for %s: give a whole number of events from 1 to %llu",
			value, spelled, MAX_PERIOD);
	return 0;
}

OPTION(set_sampler)
{
	static const char *const names[] = {
		[SAMPLER_AUTO] = "auto", [SAMPLER_BPF] = "bpf", [SAMPLER_PERF] = "perf"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(names[i], value) == 0) {
			OPTIONS->settings->sampler = i;
			return 0;
		}
	}
	return log_failure(-EINVAL, "bad %s '%s': give auto, bpf or perf", spelled, value);
}

/* perf's ways to walk a stack, such as dwarf,16384. The agent has its own. */
OPTION(check_call_graph)
{
	static const char *const modes[] = { "dwarf", "fp", "lbr" };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		if (text_after(value, modes[i]) && strchr(",", value[strlen(modes[i])]))
			return 0;
	return log_failure(
		-EINVAL,
		"bad %s '%s': give dwarf, fp or lbr, or leave it out, as stacks are always on",
		spelled, value);
}

PLAIN_OPTION(set_btf, OPTIONS->settings->btf_path = value)
PLAIN_OPTION(want_inlines, OPTIONS->settings->names.inlines = true)
PLAIN_OPTION(want_no_inlines, OPTIONS->settings->names.inlines = false)
PLAIN_OPTION(want_lines, OPTIONS->settings->names.lines = true)
PLAIN_OPTION(want_paths, OPTIONS->settings->keeps.whole_paths = true)
PLAIN_OPTION(do_nothing, (void)0)

static const struct option_spec specs[] = {
	{ "event", 'e', true, set_event },
	{ "period", 'c', true, set_period },
	{ "sampler", 0, true, set_sampler },
	{ "btf", 0, true, set_btf },
	{ "frequency", 'F', true, set_frequency },
	{ "inlines", 0, false, want_inlines },
	{ "no-inlines", 0, false, want_no_inlines },
	{ "lines", 0, false, want_lines },
	{ "paths", 0, false, want_paths },
	{ "limit", 0, true, set_limit },
	{ NULL, 'g', false, do_nothing },
	{ "call-graph", 0, true, check_call_graph },
};

struct option_table sampling_options_table(struct sampling_options *options,
					   struct sampler_settings *settings,
					   unsigned int default_frequency_hz)
{
	options->settings = settings;
	settings->event = event_cpu_clock();
	settings->limits.raw_bytes = 16 << 20;
	settings->frequency_hz = MAX(MIN(default_frequency_hz, event_max_frequency_hz()), 1);
	for (size_t i = 0; i < ARRAY_SIZE(known_limits); i++)
		*value_of(&settings->limits, &known_limits[i]) = known_limits[i].initial;
	return OPTION_TABLE(specs, options);
}

int sampling_options_finish(struct sampling_options *options)
{
	if (debug_options_finish(&options->debug))
		return -EINVAL;
	options->settings->debug_dirs = options->debug.sources.directories.items;
	options->settings->fetch = options->debug.sources.fetch;
	if (options->frequency_was_given && options->settings->period)
		return log_failure(-EINVAL, "-F and -c both set the rate; give one of them");
	return sampling_event_set_rate(options->settings);
}

int sampling_options_check(const struct sampling_options *options)
{
	struct sampler_settings *settings = options->settings;
	struct fault fault;
	int err = diagnose_event_support(&fault);

	if (!err && settings->btf_path)
		err = diagnose_btf(settings->btf_path, &fault);
	if (err)
		return fault_log(err, &fault);
	err = settings->btf_path ? program_check_btf(settings->btf_path) : 0;
	if (err)
		return log_failure(
			err,
			"cannot read --btf %s: %s; give this kernel's BTF, raw or in an ELF file",
			settings->btf_path,
			err == -EBADMSG ? "it holds no BTF of a kernel" : strerror(-err));
	return debug_options_check(&options->debug) ?: sampling_event_check(settings);
}

void sampling_options_free(struct sampling_options *options)
{
	debug_options_free(&options->debug);
}
