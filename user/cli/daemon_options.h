/* The command line of `agent daemon`. */
#pragma once

#include "cli/options/push.h"
#include "cli/options/sampling.h"
#include "cli/options/serve.h"
#include "cli/options/target.h"
#include "history/store.h"

struct daemon_options {
	struct sampler_settings settings;
	struct target_options target;
	struct sampling_options sampling;
	struct store_settings store;
	struct serve_options serve;
	struct push_plan push;
	group_vec groups;
	uint64_t interval_ms;
	uint64_t wall_disk_bytes; /* what --max-disk leaves for the wall-clock history */
	uint64_t duration_ns;	  /* 0 for none */
	bool wants_help;
};

/* Logs a mistake in one line. Free the options either way. */
int daemon_options_parse(int argc, char **argv, struct daemon_options *options);
void daemon_options_free(struct daemon_options *options);

extern const char daemon_help[];
