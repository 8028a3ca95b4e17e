#pragma once

#include "cli/options/target.h"
#include "counters/counters.h"

struct stat_options {
	struct target_options target;
	struct targets targets;
	struct host host;
	struct counter_settings settings;
	uint64_t duration_ns; /* 0 for none */
	const char *output;   /* NULL if not given */
	bool as_json;
	bool wants_help;
};

extern const char stat_help[];

/* Fills zeroed options, which must then stay where they are. Logs a mistake. */
int stat_options_parse(int argc, char **argv, struct stat_options *options);
void stat_options_free(struct stat_options *options);
