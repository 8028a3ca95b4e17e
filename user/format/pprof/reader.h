/* Reads pprof files, the agent's or another program's. */
#pragma once

#include "format/input.h"
#include "format/reader_rules.h"

/* Fills a recording whose profile is empty. Logs why it fails. */
int pprof_read(struct input *input, const struct reader_options *options,
	       struct recording *recording);
