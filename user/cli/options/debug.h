/* The options and variables that say where debug files are to be had. */
#pragma once

#include "cli/options/arguments.h"
#include "workers/debug_sources.h"

struct debug_options {
	struct debug_sources sources;
	word_vec urls;		     /* each may be several, with spaces between */
	bool ignores_variable;	     /* DEBUGINFOD_URLS */
	size_t nr_given_directories; /* they come first */
};

#define DEBUG_HELP                                                                        \
	"      --debug-dir DIR     look for debug files there too; may be repeated\n"     \
	"      --debuginfod URL    fetch debug files from this server; may be repeated\n" \
	"      --no-debuginfod     fetch none, whatever DEBUGINFOD_URLS says\n"

struct option_table debug_options_table(struct debug_options *options);

/* Call after parsing. Makes the sources. Logs a mistake of usage. */
int debug_options_finish(struct debug_options *options);

/* Tries the directories. Logs why it fails. */
int debug_options_check(const struct debug_options *options);

void debug_options_free(struct debug_options *options);
