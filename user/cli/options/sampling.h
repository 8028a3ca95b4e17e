/* The options that say how to sample, and how to name frames. */
#pragma once

#include "backend/settings.h"
#include "cli/options/debug.h"

struct sampling_options {
	struct sampler_settings *settings;
	struct debug_options debug; /* has a table of its own */
	bool frequency_was_given;
	bool event_was_given;
};

#define SAMPLING_HELP                                                                            \
	"  -e, --event NAME        what to sample by (default cpu-clock); see\n"                 \
	"                          `agent list events`\n"                                        \
	"  -c, --period N          one sample for every N events, in place of -F\n"              \
	"      --sampler WHICH     bpf, perf, or auto: BPF where it works (the default)\n"       \
	"      --btf FILE          the kernel's types, where it does not show them\n" DEBUG_HELP \
	"      --host-root DIR     where the host's / is mounted, when in a container\n"         \
	"      --limit NAME=N      resize a table: counts, ring, stacks, files, cgroups,\n"      \
	"                          tables, names or profile\n"

/* Gives settings their defaults, and returns the table that changes them. */
struct option_table sampling_options_table(struct sampling_options *options,
					   struct sampler_settings *settings,
					   unsigned int default_frequency_hz);

/* Call after parsing. Logs a mistake of usage. */
int sampling_options_finish(struct sampling_options *options);

/* Tries the files and the event that the options name. Logs why it fails. */
int sampling_options_check(const struct sampling_options *options);

void sampling_options_free(struct sampling_options *options);
