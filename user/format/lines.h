/* The lines of a text, however they end. */
#pragma once

#include "format/input.h"

#define LINES_MAX_BYTES (8 << 20)

/* The line lacks its end and any byte order mark. It may be changed, as may the byte at `end`. */
typedef int line_visitor(void *context, char *line, char *end);

/* Stops at the visitor's first error. Logs why it fails itself. */
int lines_visit(struct input *input, uint64_t max_bytes, line_visitor *visit, void *context);

/* Warns of the line that is being visited, unless there have been many such warnings. */
void lines_skip(struct input *input, const char *start, const char *end, const char *reason);

/* After the last line: says how many were skipped, if not all had their warning. */
void lines_count_skipped(const struct input *input);
