#include <errno.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/print/source_listing.h"
#include "cli/report_options.h"
#include "profile/facet.h"
#include "render/text_page.h"

#define MAX_FUNCTIONS_SHOWN 5

static const char help[] =
	"Usage: agent annotate FUNCTION [FILE] [OPTIONS]\n"
	"\n"
	"Shows a function's source, with each line's share of all samples. The profile must\n"
	"have lines, as one that is captured with --lines does. - is stdin. With no file, it\n"
	"takes the newest profile-*.folded here. FUNCTION may lack its class or namespace.\n"
	"\n"
	"Options:\n"
	"      --source-dir DIR    look for the source below here first; may be repeated\n" VALUE_HELP
		DEBUG_HELP "  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent --lines -o cpu.pb.gz -- ./server && agent annotate parse cpu.pb.gz\n"
	"  agent annotate Cart.total shop.folded --source-dir ~/src/shop\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n";

struct annotate_options {
	word_vec words;
	word_vec directories;
	struct reader_options reader;
	struct debug_options debug;
	bool wants_help;
};

static void annotate_options_free(struct annotate_options *options)
{
	vec_free(&options->words);
	vec_free(&options->directories);
	debug_options_free(&options->debug);
}

#define OPTIONS ((struct annotate_options *)context)

PLAIN_OPTION(add_directory, vec_push(&OPTIONS->directories, value))
PLAIN_OPTION(set_value, OPTIONS->reader.value = value)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "source-dir", 0, true, add_directory },
	{ "value", 0, true, set_value },
	{ "help", 'h', false, want_help },
};

static int check_directories(const word_vec *directories)
{
	vec_for_each(path, directories) {
		scoped(closedir_p) DIR *directory = opendir(*path);

		if (!directory)
			return log_failure(
				-errno,
				"cannot read --source-dir %s: %s; give a directory of sources",
				*path, strerror(errno));
	}
	return 0;
}

/* The hottest name that has the wanted one in it, or is a slip away from it. */
static int refuse_unknown(const struct profile *profile, const char *wanted, const char *file)
{
	scoped(vec_free) frame_count_vec hottest = profile_hottest(profile, NULL);

	vec_for_each(each, &hottest) {
		const char *name = profile_frame_name(profile, each->frame);

		if (strcasestr(name, wanted) || text_distance(name, wanted) <= 1)
			return log_failure(-ENOENT, "%s has no function '%s'; did you mean '%s'?",
					   file, wanted, name);
	}
	return log_failure(-ENOENT, "%s has no function '%s'; `agent report` lists those it has",
			   file, wanted);
}

static void warn_of_source(const struct listing *listing, const struct source_file *source)
{
	if (source->path && vec_last(&listing->lines)->line > source->line_starts.count)
		log_warning(
			"%s has %zu lines, but line %u has samples, so it is not the source that ran; give that with --source-dir",
			source->path, source->line_starts.count, vec_last(&listing->lines)->line);
	if (source->may_be_namesake)
		log_warning(
			"%s lies in another directory than the source of %s, %s, so it may only share its name",
			source->path, listing->name, listing->source_path);
	if (source->path)
		return;
	log_warning("the source of %s was not found; give its tree with --source-dir. Looked for:",
		    listing->name);
	vec_for_each(path, &source->looked_at)
		log_line("  %s", *path);
}

static bool has_lines(const struct listing *listing)
{
	return vec_last(&listing->lines)->line;
}

static int write_listings(const struct recording *recording, const listing_vec *listings,
			  const word_vec *directories)
{
	scoped(output_free_p) struct output *output = NULL;
	int err = output_open("-", 0, &output);
	scoped(text_page_free) struct text_page page = text_page_new(recording, 0, output);
	size_t nr_with_lines = 0;

	if (!err)
		text_page_heading(&page);
	vec_for_each(listing, listings) {
		scoped(source_file_free) struct source_file source = { 0 };

		if (err || !has_lines(listing) || ++nr_with_lines > MAX_FUNCTIONS_SHOWN)
			continue;
		source = source_file_find(listing->source_path, listing->name, directories);
		warn_of_source(listing, &source);
		source_listing_write(recording->profile, listing, &source, output);
	}
	err = err ?: output_commit(output);
	if (err)
		return log_failure(err, "cannot write to stdout: %s", strerror(-err));
	if (nr_with_lines > MAX_FUNCTIONS_SHOWN)
		log_line("Left out: %zu more of that name; give one as `agent report` shows it",
			 nr_with_lines - MAX_FUNCTIONS_SHOWN);
	return 0;
}

static int annotate(const struct annotate_options *options, const char *wanted, const char *file)
{
	scoped(recording_free) struct recording recording = { 0 };
	scoped(listings_free) listing_vec listings = { 0 };
	int err = check_directories(&options->directories) ?: debug_options_check(&options->debug)
			  ?: reader_read(file, &options->reader, &recording);

	if (err)
		return err;
	listings = listings_find(recording.profile, wanted);
	if (!listings.count)
		return refuse_unknown(recording.profile, wanted, file);
	vec_for_each(listing, &listings)
		if (has_lines(listing))
			return write_listings(&recording, &listings, &options->directories);
	if (!facet_is_known(recording.profile, FACET_LINE))
		return log_failure(
			-ENODATA,
			"%s has no lines; capture with --lines, and build native code with -g",
			file);
	return log_failure(-ENODATA,
			   "%s has no lines for %s; build it with -g, or install its debug symbols",
			   file, listings.items->name);
}

/* A function may share its name with a program or a directory, but hardly with another file. */
static void hint_at_order(const char *wanted)
{
	struct stat status;

	if (stat(wanted, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR))
		log_line("If %s is the profile, give a function before it", wanted);
}

int annotate_main(int argc, char **argv)
{
	scoped(annotate_options_free) struct annotate_options options = { .reader.with_lines =
										  true };
	scoped(free_p) char *newest = NULL;
	const char *file;
	const word_vec *words = &options.words;
	const struct option_table tables[] = { OPTION_TABLE(specs, &options),
					       debug_options_table(&options.debug) };

	if (arguments_parse_mixed("agent annotate", argc, argv, tables, ARRAY_SIZE(tables),
				  &options.words) ||
	    report_options_prepare_reader(&options.debug, &options.reader))
		return EXIT_USAGE;
	if (options.wants_help)
		return arguments_show_help(help);
	if (!words->count || words->count > 2 || !*words->items[0])
		return log_failure(
			EXIT_USAGE,
			"give a function and one profile: agent annotate FUNCTION [FILE]");
	file = words->count == 2 ? words->items[1] : (newest = report_options_find_newest());
	if (file && annotate(&options, words->items[0], file) == 0)
		return EXIT_SUCCESS;
	hint_at_order(words->items[0]);
	return EXIT_FAILURE;
}
