#include <errno.h>

#include "backend/sampling_event.h"
#include "base/log.h"
#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/options/arguments.h"
#include "cli/print/summary.h"
#include "cli/print/waiting_advice.h"
#include "cli/print/wall_summary.h"
#include "cli/record_instrument.h"
#include "cli/record_options.h"
#include "cli/results.h"
#include "kernel/remedy.h"

struct record {
	struct record_options options;
	struct results results;
	struct command command;
	struct capture capture;
	struct sampler *sampler;
	struct recording recording;
};

static void record_free(struct record *record)
{
	sampler_free(record->sampler);
	command_free(&record->command);
	recording_free(&record->recording);
	results_free(&record->results);
	record_options_free(&record->options);
}

static int prepare(struct record *record)
{
	struct sampler_settings *settings = &record->options.settings;
	struct capture *capture = &record->capture;
	int err = capture_prepare(capture, &settings->targets, &record->command,
				  record->options.target.command);

	if (err)
		return err;
	if (settings->targets.whole_host)
		host_warn_of_blind_spots(&settings->host);
	capture->duration_ns = record->options.duration_ns;
	return sampler_new(settings, &record->sampler) ?: capture_catch_signals(capture);
}

static int sample(struct record *record)
{
	const struct record_options *options = &record->options;
	scoped(free_p) char *targets = target_options_describe(&options->target);
	scoped(free_p) char *rate = sampling_event_describe(&options->settings);
	scoped(free_p) char *until = capture_describe_end(&record->capture);
	scoped(free_p) char *announcement = mem_format("Sampling %s %s %s", targets, rate, until);
	int err;

	record->capture.instrument = record_instrument(record->sampler);
	err = capture_run(&record->capture, announcement);
	if (!err && isatty(STDERR_FILENO) && !record->capture.command)
		log_progress("Naming the frames...");
	if (err)
		return err;
	/* Whoever sends SIGTERM may soon send SIGKILL, and the profile must be written by then. */
	if (record->capture.signal && record->capture.signal != SIGINT && options->settings.fetch)
		record->options.sampling.debug.sources.fetch->longest_wait_ns = 0;
	record->recording = sampler_finish(record->sampler);
	record->recording.subject = take(targets);
	record->recording.accounting.is_whole_run =
		options->settings.targets.is_command && record->capture.has_outlived_processes;
	return 0;
}

static void explain_no_samples(const struct record *record)
{
	const struct targets *targets = &record->options.settings.targets;
	scoped(vec_free) pid_vec members = { 0 };

	vec_for_each(cgroup, &targets->cgroups)
		cgroup_list_processes(cgroup->directory, &members);
	if (targets->cgroups.count && !members.count && !targets->processes.count &&
	    !targets->whole_host)
		log_warning("no samples: the cgroup holds no process%s; %s",
			    host_shows_all_processes() ? "" : " in the agent's PID namespace",
			    host_shows_all_processes() ? "find your program's in /proc/PID/cgroup"
						       : remedy_share_pids().text);
	else if (record->options.wall.drops_idle &&
		 record->recording.accounting.visits.nr_never_ran)
		log_warning("no samples: to see the threads that never ran, leave out --no-idle");
	else if (record->options.settings.wall.mode)
		log_warning(
			"no samples: the target had no thread that %s for long enough; capture for longer, or raise -F",
			record->options.wall.wants_off_cpu ? "waited" : "lived");
	else if (!event_is_clock(&record->options.settings.event))
		log_warning(
			"no samples: the target had too few %s; capture for longer, or lower -c",
			record->recording.accounting.type.name);
	else
		log_warning(
			"no samples: the target was idle or waiting, or used less CPU than the %g ms between two samples; capture for longer, or raise -F",
			1000.0 / record->options.settings.frequency_hz);
}

static int write_results(struct record *record)
{
	const struct recording *recording = &record->recording;
	struct results *results = &record->results;
	int err;

	capture_allow_signals(&record->capture, results_may_block(results));
	err = results_write_profile(results, recording);
	capture_allow_signals(&record->capture, false);
	wall_summary_print(recording);
	if (recording->accounting.samples)
		summary_print(&recording->accounting);
	else
		explain_no_samples(record);
	summary_print_remedies(&recording->accounting);
	if (recording->profile->samples && (results->path_is_ours || isatty(STDERR_FILENO)) &&
	    !wall_summary_print_hot_spots(recording))
		summary_print_hottest(recording->profile);
	waiting_advice_print(&record->options, &recording->accounting,
			     sampler_run_queue(record->sampler));
	/* A capture cannot be taken again, so a profile that could not be written is rescued. */
	if (err && err != -EPIPE)
		results_rescue(recording);
	else if (results->description)
		log_line("Wrote %s", results->description);
	return results_write_stats(results, recording) ?: err;
}

int record_main(int argc, char **argv, bool is_named)
{
	scoped(record_free) struct record record = { 0 };
	int status = EXIT_SUCCESS, err;

	if (record_options_parse(argc, argv, is_named, &record.options))
		return EXIT_USAGE;
	if (record.options.wants_help)
		return arguments_show_help(record_help);
	if (target_options_find(&record.options.target) ||
	    sampling_options_check(&record.options.sampling) ||
	    results_open(&record.results, &record.options.output,
			 !record.options.target.command && !isatty(STDOUT_FILENO)) ||
	    prepare(&record) || sample(&record))
		return EXIT_FAILURE;
	err = write_results(&record);
	if (record.capture.command)
		status = capture_end_command(&record.capture);
	return err ? EXIT_FAILURE : status;
}
