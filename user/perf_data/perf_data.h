/*
 * Reading a perf.data, in one pass:
 *
 *   source  ->  fields  ->  choice  ->  order  ->  replay  ->  stacks  ->  raw samples
 *   records     samples     weights     by time    tasks       frames
 *
 * From there on it is named and added up as a capture is.
 */
#pragma once

#include "format/input.h"
#include "format/reader_rules.h"

/* Into a recording with an empty profile. Logs why it fails, and what it could not name. */
int perf_data_read(struct input *input, const struct reader_options *options,
		   struct recording *recording);
