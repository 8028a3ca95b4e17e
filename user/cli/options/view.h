/* The options that say which stacks of a recording are shown, and how. */
#pragma once

#include "base/pattern.h"
#include "cli/options/output.h"

typedef VEC(struct pattern *) pattern_vec;

struct view_options {
	pattern_vec focus;
	pattern_vec ignore;
	bool has_only;
	bool only[NR_CODE_KINDS];
	bool absolute; /* for recording_compare() */
	struct output_options *output;
};

#define VIEW_HELP                                                                              \
	"      --focus REGEX       only the stacks with a frame that matches\n"                \
	"      --ignore REGEX      none of the stacks with a frame that matches\n"             \
	"      --tree              in text, the call tree instead of a table\n"                \
	"      --callers           the tree inverted: who calls the hot functions\n"           \
	"      --min-percent P     leave what is smaller out of the text (default 0.5)\n"      \
	"      --only LANGUAGES    only these frames: native, kernel, python, java, js, ...\n" \
	"      --by WHAT           what a row is: function, line, file or library\n"           \
	"      --sort ORDER        of the table: self, total or name (default self)\n"         \
	"      --top N             the table's length (default 40)\n"

#define ABSOLUTE_HELP "      --absolute          compare raw counts, not CPU per second or shares\n"

/* Those that shape text are kept in `output`, where results.c finds them. */
struct option_table view_options_table(struct view_options *options, struct output_options *output);

/* For the value of an option: a number with or without %, up to `most`. Logs why it fails. */
int view_options_take_percent(const char *spelled, const char *value, double most, double *ret);

/* recording_compare(), with notes on what may mislead. */
void view_options_compare(const struct view_options *options, struct recording *after,
			  struct recording *before);

/*
 * Filters and reshapes the recording. For a difference, call it after comparing. Logs why it fails.
 */
int view_options_apply(const struct view_options *options, struct recording *recording);

/* The same for a part of a recording, of which it means nothing if no stack is left. */
int view_options_apply_quietly(const struct view_options *options, struct recording *part);

/* A frame_marker of history/stack_filter.h, whose context is the options. */
int view_options_mark_text(const void *options, const char *name, const char *ending);

void view_options_free(struct view_options *options);
