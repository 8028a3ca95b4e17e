#include "cli/report_options.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "naming/late_names.h"
#include "perf_data/perf_data.h"
#include "profile/regroup.h"

#define OPTIONS ((struct report_options *)context)

PLAIN_OPTION(add_file, vec_push(&OPTIONS->files, value))
PLAIN_OPTION(keep_inlines, OPTIONS->reader.drops_inlined = false)
PLAIN_OPTION(drop_inlines, OPTIONS->reader.drops_inlined = true)
PLAIN_OPTION(want_lines, OPTIONS->reader.with_lines = true)
PLAIN_OPTION(want_paths, OPTIONS->reader.keeps.whole_paths = true)
PLAIN_OPTION(set_value, OPTIONS->reader.value = value)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)
PLAIN_OPTION(do_nothing, (void)0)

static const struct option_spec specs[] = {
	{ "inlines", 0, false, keep_inlines },
	{ "no-inlines", 0, false, drop_inlines },
	{ "lines", 0, false, want_lines },
	{ "paths", 0, false, want_paths },
	{ "value", 0, true, set_value },
	{ "help", 'h', false, want_help },
	/* perf's habits. The table always has counts, and both self and total. */
	{ "input", 'i', true, add_file },
	{ "show-nr-samples", 'n', false, do_nothing },
	{ "stdio", 0, false, do_nothing },
	{ "children", 0, false, do_nothing },
	{ "no-children", 0, false, do_nothing },
};

int report_options_parse(const char *command, int argc, char **argv, struct option_table own,
			 struct report_options *options)
{
	const struct option_table tables[] = { output_options_table(&options->output),
					       view_options_table(&options->view, &options->output),
					       debug_options_table(&options->debug),
					       OPTION_TABLE(specs, options), own };
	int err = arguments_parse_mixed(command, argc, argv, tables, ARRAY_SIZE(tables),
					&options->files);
	size_t nr_from_stdin = 0;

	options->output.default_format = FORMAT_TEXT;
	if (err || options->wants_help)
		return err;
	options->reader.with_lines |= options->output.text.facet == FACET_LINE ||
				      options->output.text.facet == FACET_FILE;
	options->reader.keeps.addresses =
		format_info(output_options_format(&options->output))->has_addresses;
	if (options->output.groups_were_given)
		options->reader.groups = &options->output.groups;
	vec_for_each(file, &options->files)
		nr_from_stdin += strcmp(*file, "-") == 0;
	if (nr_from_stdin > 1)
		return log_failure(-EINVAL, "stdin can be read only once; give - for one file");
	return output_options_finish(&options->output)
		       ?: report_options_prepare_reader(&options->debug, &options->reader);
}

int report_options_prepare_reader(struct debug_options *debug, struct reader_options *reader)
{
	int err = debug_options_finish(debug);

	reader->debug = &debug->sources;
	reader->read_perf_data = perf_data_read;
	if (debug_sources_are_given(reader->debug))
		reader->add_names = late_names_add;
	return err;
}

void report_options_free(struct report_options *options)
{
	vec_free(&options->files);
	debug_options_free(&options->debug);
	view_options_free(&options->view);
	output_options_free(&options->output);
}

char *report_options_find_newest(void)
{
	scoped(globfree) glob_t found = { 0 };
	const char *newest = NULL;
	uint64_t newest_ns = 0;

	glob("profile-*.folded", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct stat status;
		uint64_t changed_ns;

		if (stat(found.gl_pathv[i], &status) || !S_ISREG(status.st_mode))
			continue;
		changed_ns = clock_ns_of(status.st_mtim);
		if (changed_ns >= newest_ns) {
			newest = found.gl_pathv[i];
			newest_ns = changed_ns;
		}
	}
	if (!newest) {
		log_error(
			"there is no profile-*.folded here; name a file, give - for stdin, or capture one with `agent record`");
		return NULL;
	}
	log_line("Reading %s", newest);
	return mem_strdup(newest);
}

static bool is_same_file(const char *input, const char *output)
{
	struct stat in, out;

	return input && output && strcmp(input, "-") != 0 && strcmp(output, "-") != 0 &&
	       !stat(input, &in) && !stat(output, &out) && S_ISREG(in.st_mode) &&
	       in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

/* `report a.folded --focus x -o a.folded` edits a profile, which stays one in its own format. */
static bool edits_in_place(const struct report_options *options, const char *path)
{
	enum format format = output_options_format(&options->output);

	return options->may_edit_in_place && is_same_file(path, options->output.path) &&
	       (format == FORMAT_FOLDED || format == FORMAT_PPROF) &&
	       (format_of_path(path) == format || format_of_path(path) == NR_FORMATS);
}

/*
 * Whether --stats may replace the JSON that was read beside the input: only if the new one still
 * describes that file.
 */
static bool keeps_facts_true(const struct report_options *options, const char *path)
{
	const struct view_options *view = &options->view;

	return edits_in_place(options, path) ||
	       (options->may_edit_in_place && options->files.count == 1 && !view->focus.count &&
		!view->ignore.count && !view->has_only && !options->output.groups_were_given);
}

int report_options_read(const struct report_options *options, const char *path,
			struct recording *ret)
{
	const struct output_options *output = &options->output;
	bool by_output, by_stats;
	int err;

	*ret = (struct recording){ 0 };
	err = debug_options_check(&options->debug) ?: reader_read(path, &options->reader, ret);
	if (err)
		return err;
	if ((options->debug.nr_given_directories || options->debug.urls.count) &&
	    ret->profile->samples && !ret->profile->mappings.count)
		log_warning(
			"%s has no build IDs, so no debug file can name its frames; capture with -o FILE.pb.gz",
			path);
	by_output = is_same_file(ret->facts_path, output->path) ||
		    (is_same_file(path, output->path) && !edits_in_place(options, path));
	by_stats =
		is_same_file(path, output->stats) ||
		(is_same_file(ret->facts_path, output->stats) && !keeps_facts_true(options, path));
	if (by_output || by_stats)
		return log_failure(
			-EEXIST, "%s is an input, which would be overwritten; give %s another file",
			by_output ? output->path : output->stats, by_output ? "-o" : "--stats");
	return 0;
}

int report_options_regroup(const struct report_options *options, struct recording *recording)
{
	const struct output_options *output = &options->output;
	enum group missing;

	if (!output->groups_were_given && !output->split)
		return 0;
	if (!recording->profile->samples) {
		recording_assume_groups(recording, &output->groups);
		recording->is_split = output->split;
		return 0;
	}
	if (!recording->groups) {
		if (!recording_assume_groups(recording, &usual_groups))
			return log_failure(
				-EINVAL,
				"%s has no cgroup and process at the root of every stack; leave out %s",
				recording->subject, output->split ? "--split" : "--group-by");
		log_line("The first two frames of %s are taken for the cgroup and the process",
			 recording->subject);
	}
	if (!recording_regroup(recording,
			       output->groups_were_given ? &output->groups : recording->groups,
			       output->split, &missing))
		return log_failure(-EINVAL, "%s has no %s frame; capture with --group-by %s",
				   recording->subject, group_names[missing], group_names[missing]);
	return 0;
}

int report_options_write(const struct report_options *options, struct results *results,
			 struct recording *recording)
{
	int err = view_options_apply(&options->view, recording);

	if (err)
		return err;
	if (recording->profile->decimals && !format_info(results->format)->has_fractions)
		log_line(
			"Counts have fractions, which this format lacks, so all are multiplied by %" PRIu64,
			profile_unit(recording->profile));
	err = results_write_profile(results, recording);
	if (results->description)
		log_line("Wrote %s", results->description);
	return err ?: results_write_stats(results, recording);
}
