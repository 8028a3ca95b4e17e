/*
 * The files that a command writes a profile to. They are opened first, so that no work is wasted.
 */
#pragma once

#include "cli/options/output.h"
#include "format/output.h"

struct results {
	const struct output_options *options;
	enum format format;
	char *path;
	bool path_is_ours;	/* the user named none, and stdout would not do */
	struct output *profile; /* NULL with --split */
	struct output *stats;
	char *description;		 /* of what was written; NULL for stdout */
	const function_weight_vec *rows; /* see struct text_options */
};

/* With no -o, the profile goes to stdout only if may_use_stdout. Logs why it fails. */
int results_open(struct results *results, const struct output_options *options,
		 bool may_use_stdout);
void results_free(struct results *results);

/* Whether writing the profile may block for good, as on a pipe. */
bool results_may_block(const struct results *results);

/* These log why they fail. */
int results_write_profile(struct results *results, const struct recording *recording);
/* In place of that, where the caller has written to `profile` by itself. */
int results_commit_profile(struct results *results, const struct recording *recording);
int results_write_stats(struct results *results, const struct recording *recording);

/* Writes folded stacks to a new file in $TMPDIR, and says where. */
void results_rescue(const struct recording *recording);
