/* Reading the counted stacks that tracers print. These log why they fail. */
#pragma once

#include "format/input.h"
#include "format/reader_rules.h"

/* Maps whose keys have stacks in them. */
int tracer_read_bpftrace(struct input *input, const struct reader_options *options,
			 struct recording *recording);

/* Indented frames and then a count, as from DTrace and from bcc's tools. */
int tracer_read_indented(struct input *input, const struct reader_options *options,
			 struct recording *recording);
