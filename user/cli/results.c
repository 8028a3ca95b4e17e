#include "cli/results.h"

#include <errno.h>
#include <time.h>

#include "base/log.h"
#include "base/text.h"
#include "base/variable.h"
#include "format/folded.h"
#include "format/stats.h"
#include "render/split.h"

/* The caller frees it. */
static char *make_up_path(const char *directory, enum format format)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	return mem_format("%sprofile-%s%s", directory, stamp, format_ending(format));
}

static int open_output(const char *path, unsigned int flags, const char *option,
		       struct output **output)
{
	int err = output_open(path, flags, output);

	return err ? log_failure(err, "cannot write %s: %s; name another file with %s", path,
				 strerror(-err), option)
		   : 0;
}

static int prepare_directory(const char *path)
{
	int err = split_prepare(path);

	return err ? log_failure(err,
				 "cannot write files in %s: %s; name another directory with -o",
				 path, strerror(-err))
		   : 0;
}

int results_open(struct results *results, const struct output_options *options, bool may_use_stdout)
{
	bool stats_take_stdout = options->stats && strcmp(options->stats, "-") == 0;
	int err;

	results->options = options;
	results->format = output_options_format(options);
	/* No terminal can show it. */
	may_use_stdout &= !format_info(results->format)->is_compressed || !isatty(STDOUT_FILENO);
	results->path_is_ours = !options->path && (!may_use_stdout || stats_take_stdout);
	results->path = results->path_is_ours ? make_up_path("", results->format)
					      : mem_strdup(options->path ?: "-");
	if (options->split)
		err = prepare_directory(results->path);
	else
		err = open_output(results->path,
				  (text_ends_with(results->path, ".gz") &&
						   !format_info(results->format)->is_compressed
					   ? OUTPUT_GZIP
					   : 0) |
					  (results->path_is_ours ? OUTPUT_NEW : 0),
				  "-o", &results->profile);
	if (err || !options->stats)
		return err;
	err = open_output(options->stats, 0, "--stats", &results->stats);
	if (!err && results->profile && output_is_same_file(results->profile, results->stats))
		return log_failure(-EINVAL, "--stats and -o both name %s; give each its own file",
				   options->stats);
	return err;
}

void results_free(struct results *results)
{
	output_free(results->stats);
	output_free(results->profile);
	free(results->description);
	free(results->path);
}

bool results_may_block(const struct results *results)
{
	return results->profile && !output_path(results->profile);
}

void results_rescue(const struct recording *recording)
{
	scoped(free_p) char *directory = mem_format("%s/", variable_temporary_directory());
	scoped(free_p) char *path = make_up_path(directory, FORMAT_FOLDED);
	scoped(output_free_p) struct output *output = NULL;

	if (output_open(path, OUTPUT_NEW | OUTPUT_PRIVATE, &output))
		return;
	folded_write(recording->profile, output);
	if (output_commit(output) == 0)
		log_line("Wrote %s instead", output_path(output));
}

static int commit(struct output *output, const char *path)
{
	int err = output_commit(output);

	return err ? log_failure(err, "cannot write %s: %s",
				 strcmp(path, "-") == 0 ? "to stdout" : path, strerror(-err))
		   : 0;
}

static int write_directory(struct results *results, const struct recording *recording)
{
	int count = split_write(results->format, recording, &results->options->text, results->path);

	if (count < 0)
		return log_failure(count, "cannot write every file in %s: %s", results->path,
				   strerror(-count));
	results->description =
		mem_format("%d file%s in %s", count, count == 1 ? "" : "s", results->path);
	return 0;
}

/* Folded stacks cannot tell their rate and duration, so readers look for those beside them. */
static void write_facts_beside(const char *profile_path, const struct recording *recording)
{
	scoped(free_p) char *path = mem_format("%s.json", profile_path);
	scoped(output_free_p) struct output *output = NULL;
	int err = output_open(path, OUTPUT_NO_FOLLOW, &output);

	if (!err) {
		json_write(stats_of_recording(recording), output);
		err = output_commit(output);
	}
	if (err)
		log_warning("cannot write %s: %s; reports will show no CPU time", path,
			    strerror(-err));
}

int results_write_profile(struct results *results, const struct recording *recording)
{
	struct text_options text = results->options->text;

	if (!results->profile)
		return write_directory(results, recording);
	text.is_on_screen = strcmp(results->path, "-") == 0 && isatty(STDOUT_FILENO);
	text.rows = results->rows;
	format_write(results->format, recording, &text, results->profile);
	return results_commit_profile(results, recording);
}

int results_commit_profile(struct results *results, const struct recording *recording)
{
	int err = commit(results->profile, results->path);

	if (!err && strcmp(results->path, "-") != 0)
		results->description = mem_strdup(
			results->path_is_ours ? output_path(results->profile) : results->path);
	if (!err && results->path_is_ours && results->format == FORMAT_FOLDED &&
	    !recording->baseline)
		write_facts_beside(results->description, recording);
	return err;
}

int results_write_stats(struct results *results, const struct recording *recording)
{
	if (!results->stats)
		return 0;
	json_write(stats_of_recording(recording), results->stats);
	return commit(results->stats, results->options->stats);
}
