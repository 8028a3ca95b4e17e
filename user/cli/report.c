#include "base/log.h"
#include "cli/cli.h"
#include "cli/options/time.h"
#include "cli/report_options.h"
#include "profile/merge.h"

static const char help[] =
	"Usage: agent report [FILE...] [OPTIONS]\n"
	"\n"
	"Reads folded stacks and pprof files, from the agent or from other programs, merges\n"
	"them, and shows or converts them. - is stdin. With no file, it takes the newest\n"
	"profile-*.folded here. FILE.json beside folded stacks, from --stats, gives CPU times.\n"
	"It also reads perf.data, and what perf script, bpftrace, bcc and DTrace print.\n"
	"\n"
	"Options:\n" REPORT_HELP TIME_HELP
	"      --stats FILE        write the accounting of the result, as JSON\n"
	"  -n, --stdio             do nothing: perf's habits\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent report\n"
	"  agent report redis.folded --focus '^aeMain$' --tree --min-percent 2\n"
	"  agent report cpu.pb.gz --callers\n"
	"  agent report perf.data -o perf.html\n"
	"  agent report cpu.pb.gz --from 12s --to 14s -o spike.html\n"
	"  agent report monday.folded tuesday.folded.gz -o both.html\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n";

static int read_and_merge(const struct report_options *options, const struct time_options *time,
			  struct recording *ret)
{
	scoped(merger_free) struct merger merger = { 0 };

	vec_for_each(path, &options->files) {
		scoped(recording_free) struct recording recording;
		int err = report_options_read(options, *path, &recording);

		if (!err && !recording.profile->samples &&
		    !sample_type_is_amount(&recording.accounting.type))
			log_warning("%s has no samples", *path);
		err = err ?: time_options_check(time, &recording, *path);
		err = err ?: merger_add(&merger, &recording, *path);
		if (err)
			return err;
	}
	return merger_finish(&merger, ret);
}

static int write_result(const struct report_options *options, const struct time_options *time,
			struct results *results, struct recording *recording)
{
	if (!options->output.is_timeline)
		return report_options_write(options, results, recording);
	return view_options_apply(&options->view, recording)
		       ?: time_options_write_timeline(time, results, recording);
}

int report_main(int argc, char **argv)
{
	scoped(report_options_free) struct report_options options = { .may_edit_in_place = true };
	scoped(results_free) struct results results = { 0 };
	scoped(recording_free) struct recording recording = { 0 };
	scoped(free_p) char *newest = NULL;
	struct time_options time;

	if (report_options_parse("agent report", argc, argv,
				 time_options_table(&time, &options.output), &options))
		return EXIT_USAGE;
	if (options.wants_help)
		return arguments_show_help(help);
	if (options.view.absolute)
		return log_failure(
			EXIT_USAGE,
			"--absolute is for comparing two profiles; see `agent diff --help`");
	if (time_options_finish(&time))
		return EXIT_USAGE;
	options.reader.keeps.times =
		time.asked_by || format_info(output_options_format(&options.output))->has_times;
	if (!options.files.count) {
		newest = report_options_find_newest();
		if (!newest)
			return EXIT_FAILURE;
		vec_push(&options.files, newest);
	}
	return results_open(&results, &options.output, true) ||
			       read_and_merge(&options, &time, &recording) ||
			       time_options_apply(&time, &recording) ||
			       report_options_regroup(&options, &recording) ||
			       write_result(&options, &time, &results, &recording)
		       ? EXIT_FAILURE
		       : EXIT_SUCCESS;
}
