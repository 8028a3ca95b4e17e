#include "cli/options/output.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"

#define OPTIONS ((struct output_options *)context)

OPTION(set_groups)
{
	scoped(free_p) char *list = mem_strdup(value);
	bool seen[NR_GROUPS] = { false };

	OPTIONS->groups.count = 0;
	OPTIONS->groups_were_given = true;
	for (char *rest = strcmp(value, "none") == 0 ? NULL : list; rest;) {
		enum group group = group_named(strsep(&rest, ","));

		if (group == NR_GROUPS || seen[group])
			return log_failure(
				-EINVAL,
				"bad %s '%s': list any of cgroup, process, pid and thread, each once, or give none",
				spelled, value);
		seen[group] = true;
		vec_push(&OPTIONS->groups, group);
	}
	return 0;
}

OPTION(set_format)
{
	OPTIONS->format = value;
	return format_named(value) != NR_FORMATS
		       ? 0
		       : log_failure(-EINVAL, "unknown format '%s' for %s: give " FORMAT_NAMES,
				     value, spelled);
}

PLAIN_OPTION(want_split, OPTIONS->split = true)
PLAIN_OPTION(set_output, OPTIONS->path = value)
PLAIN_OPTION(set_stats, OPTIONS->stats = value)

static const struct option_spec specs[] = {
	{ "output", 'o', true, set_output }, { "format", 0, true, set_format },
	{ "split", 0, false, want_split },   { "group-by", 0, true, set_groups },
	{ "stats", 0, true, set_stats },
};

struct option_table output_options_table(struct output_options *options)
{
	vec_push(&options->groups, GROUP_CGROUP);
	vec_push(&options->groups, GROUP_PROCESS);
	return OPTION_TABLE(specs, options);
}

enum format output_options_format(const struct output_options *options)
{
	const struct text_options *text = &options->text;
	enum format by_ending =
		options->path && !options->split ? format_of_path(options->path) : NR_FORMATS;

	if (options->format)
		return format_named(options->format);
	if (by_ending != NR_FORMATS)
		return by_ending;
	return text->tree || text->callers || text->order || text->top ? FORMAT_TEXT
								       : options->default_format;
}

static void warn_of_foreign_ending(const struct output_options *options)
{
	static const char *const endings[] = { ".json",	      ".jfr",	   ".data",	 ".perf",
					       ".cpuprofile", ".nettrace", ".callgrind", ".png",
					       ".jpg",	      ".pdf",	   ".dot",	 ".csv",
					       ".xml",	      ".zip",	   ".zst",	 ".xz",
					       ".bz2" };

	if (!options->path || options->format || options->split || options->is_timeline ||
	    format_of_path(options->path) != NR_FORMATS)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (text_ends_with(options->path, endings[i]))
			log_warning(
				"the agent writes no %s format, so %s will hold %s; --format takes " FORMAT_NAMES,
				endings[i], options->path,
				format_info(output_options_format(options))->name);
}

int output_options_finish(const struct output_options *options)
{
	const struct text_options *text = &options->text;

	if (options->split && (!options->path || strcmp(options->path, "-") == 0))
		return log_failure(-EINVAL, "--split needs a directory to write to; add -o DIR");
	if (options->stats && strcmp(options->stats, options->path ?: "") == 0)
		return log_failure(-EINVAL, "--stats and -o both name '%s'; give each its own file",
				   options->stats);
	if ((text->tree || text->callers || text->has_min_percent) &&
	    output_options_format(options) != FORMAT_TEXT)
		log_warning(
			"--tree, --callers and --min-percent only shape text; add --format text to see them");
	if ((text->order || text->top) &&
	    (text->tree || text->callers || output_options_format(options) != FORMAT_TEXT))
		log_warning("--sort and --top only shape the table of --format text");
	warn_of_foreign_ending(options);
	return 0;
}

void output_options_free(struct output_options *options)
{
	vec_free(&options->groups);
}
