#include "cli/record_options.h"

#include "cli/options/arguments.h"

#define DEFAULT_FREQUENCY_HZ 99

const char record_help[] =
	"Usage: agent [record] [TARGET] [OPTIONS] [-- COMMAND...]\n"
	"       agent top [TARGET] [OPTIONS]          what is hot right now\n"
	"       agent daemon [TARGET] [OPTIONS]       profile always, and keep a history\n"
	"       agent query [--since T] [--until T] [TARGET] [OPTIONS]\n"
	"       agent report [FILE...] [OPTIONS]      read, merge, filter and convert profiles\n"
	"       agent diff BEFORE AFTER [OPTIONS]     what grew, and what shrank\n"
	"       agent annotate FUNCTION [FILE]        its source, with each line's share\n"
	"       agent serve [OPTIONS]                 browse a history\n"
	"       agent doctor                          what works here, and how to mend the rest\n"
	"       agent stat [TARGET] [-e EVENT,...] [OPTIONS] [-- COMMAND...]\n"
	"       agent list events|targets [--json]\n"
	"       agent help [COMMAND]\n"
	"       agent --version\n"
	"\n"
	"Samples the stacks that are on a CPU, and writes them with their names.\n"
	"With --wall it samples the threads that wait too.\n"
	"\n"
	"Targets, which may be repeated and add up:\n" TARGET_HELP THREAD_HELP
	"  -- COMMAND...           runs it and follows its descendants; beside another\n"
	"                          target, it only sets the duration\n"
	"\n"
	"Options:\n"
	"  -d, --duration D        30, 30s, 1.5m, 2h, 7d (default: until Ctrl-C, or until\n"
	"                          the command or process ends)\n"
	"  -F, --frequency HZ      samples a second on each CPU (default 99, at most 10000)\n"
	"                          or, with --wall, for each thread\n" WALL_HELP
	"  -o, --output FILE       its ending picks the format: " FORMAT_ENDINGS_HELP
	"; - is stdout (default: stdout, or\n"
	"                          profile-TIMESTAMP.folded where that is a terminal or\n"
	"                          belongs to the command)\n" OUTPUT_HELP
	"      --inlines           show inlined calls, as NAME_[i] (the default)\n"
	"      --no-inlines        leave them out, and read no DWARF\n"
	"      --lines             add the file and line to each frame\n"
	"      --paths             show whole source paths, not only base names\n" SAMPLING_HELP
	"  -g                      does nothing: stacks are always on\n"
	"      --call-graph MODE   likewise: it is perf's habit\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent --duration 30 --cgroup /system.slice/redis.service -o redis.folded\n"
	"  agent -d 30 --pod 'shop/api-*' --split -o profiles\n"
	"  agent -d 10 -p 4242 --group-by thread | flamegraph.pl > threads.svg\n"
	"  agent -F 999 -o build.folded.gz -- make -j8\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage; with a command, the command's own.\n";

#define OPTIONS ((struct record_options *)context)

OPTION(set_duration)
{
	return arguments_take_duration(spelled, value, &OPTIONS->duration_ns);
}

PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "duration", 'd', true, set_duration },
	{ "help", 'h', false, want_help },
};

int record_options_parse(int argc, char **argv, bool is_named, struct record_options *options)
{
	struct sampler_settings *settings = &options->settings;
	const struct option_table tables[] = { target_options_table(&options->target),
					       target_options_thread_table(&options->target),
					       sampling_options_table(&options->sampling, settings,
								      DEFAULT_FREQUENCY_HZ),
					       debug_options_table(&options->sampling.debug),
					       wall_options_table(&options->wall),
					       output_options_table(&options->output),
					       OPTION_TABLE(specs, options) };
	const char *prefix = is_named ? "agent record" : "agent";
	int end;

	options->target.targets = &settings->targets;
	options->target.host = &settings->host;
	settings->names.inlines = true;
	settings->preloads = true;

	end = arguments_parse("agent", argc, argv, tables, ARRAY_SIZE(tables));
	if (end < 0 || options->wants_help)
		return MIN(end, 0);
	settings->groups = &options->output.groups;
	settings->keeps.addresses =
		format_info(output_options_format(&options->output))->has_addresses;
	if (format_info(output_options_format(&options->output))->has_times)
		settings->time_step_ns = TIMES_FINE_STEP_NS;
	settings->top = options->output.split ? TOP_NAME : TOP_NONE;
	return sampling_options_finish(&options->sampling) ?: target_options_check_thread(&options->target) ?: wall_options_apply(&options->wall, settings) ?: output_options_finish(&options->output)
		       ?: end < argc
			  ? target_options_take_command(&options->target, argv + end, prefix)
			  : 0;
}

void record_options_free(struct record_options *options)
{
	output_options_free(&options->output);
	target_options_free(&options->target);
	sampling_options_free(&options->sampling);
}
