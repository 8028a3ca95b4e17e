/* What `agent report` and `agent diff` share: their command line, and their last steps. */
#pragma once

#include "cli/options/debug.h"
#include "cli/options/view.h"
#include "cli/results.h"
#include "format/reader.h"

struct report_options {
	word_vec files;
	struct reader_options reader;
	struct debug_options debug;
	struct output_options output;
	struct view_options view;
	bool may_edit_in_place; /* the result is a profile like those that are read */
	bool wants_help;
};

#define VALUE_HELP \
	"      --value NAME        which of a file's values or events, such as alloc_space\n"

#define REPORT_HELP                                                                                   \
	"  -o, --output FILE       its ending picks the format: " REPORT_ENDINGS_HELP                 \
	" (default: text on stdout)\n" REPORT_FORMAT_HELP VIEW_HELP                                   \
	"      --group-by LIST     keep these root frames: cgroup, process, pid, thread, none\n"      \
	"      --split             -o is a directory, with a file for each container\n"               \
	"      --no-inlines        leave out inlined calls\n"                                         \
	"      --lines             add the file and line, from another program's pprof\n"             \
	"      --paths             show whole source paths, where a pprof file has them\n" VALUE_HELP \
		DEBUG_HELP

/*
 * `own` is the command's further options. Logs a mistake in one line. Free the options either way.
 */
int report_options_parse(const char *command, int argc, char **argv, struct option_table own,
			 struct report_options *options);
void report_options_free(struct report_options *options);

/* After parsing, gives a reader its debug files. `debug` must outlive it. Logs a mistake. */
int report_options_prepare_reader(struct debug_options *debug, struct reader_options *reader);

/* The profile for a command that is given none, which the caller frees. Logs it, or its lack. */
char *report_options_find_newest(void);

/* Refuses a file that the results would overwrite. Logs why it fails; free *ret anyway. */
int report_options_read(const struct report_options *options, const char *path,
			struct recording *ret);

/* Gives the recording the root frames that --group-by and --split ask for. Logs why it fails. */
int report_options_regroup(const struct report_options *options, struct recording *recording);

/* Filters the recording, and writes it. Logs why it fails. */
int report_options_write(const struct report_options *options, struct results *results,
			 struct recording *recording);
