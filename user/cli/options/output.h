/* The options that say where a profile goes, and in what shape. */
#pragma once

#include "cli/options/arguments.h"
#include "render/format.h"

struct output_options {
	const char *path; /* NULL if not given; likewise the next two */
	const char *format;
	const char *stats;
	group_vec groups;
	bool groups_were_given;
	bool split;
	bool is_timeline; /* a table or JSON, in place of any format */
	enum format default_format;
	struct text_options text;
};

#define OUTPUT_HELP                                                                          \
	FORMAT_HELP                                                                          \
	"      --split             -o is a directory, with a file for each container, or\n"  \
	"                          for each cgroup outside any\n"                            \
	"      --group-by LIST     the root frames: cgroup, process, pid, thread, or none\n" \
	"                          (default: cgroup,process)\n"                              \
	"                          Of a wall-clock profile, also state.\n"                   \
	"      --stats FILE        write what became of every sample, as JSON\n"

/* Gives the options their defaults, and returns the table that changes them. */
struct option_table output_options_table(struct output_options *options);

/* Call after parsing. Logs a mistake of usage. */
int output_options_finish(const struct output_options *options);

/* By --format, else by the ending of -o, else text for a tree, else the default. */
enum format output_options_format(const struct output_options *options);

void output_options_free(struct output_options *options);
