/* Reading the text that `perf script` prints. */
#pragma once

#include "format/input.h"
#include "format/reader_rules.h"

/* Logs why it fails. */
int perf_script_read(struct input *input, const struct reader_options *options,
		     struct recording *recording);
