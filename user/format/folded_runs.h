/*
 * Writes the sum of any number of profiles as folded stacks, sorted and with one line for each
 * stack, without holding them. Each is put in a temporary file, and those are merged at the end.
 */
#pragma once

#include "format/output.h"
#include "profile/profile.h"

struct folded_runs;

/* The file has no name, and is gone when the runs are freed. */
int folded_runs_open(const char *directory, struct folded_runs **ret);
void folded_runs_free(struct folded_runs *runs);

/* Counts must be whole. These fail with the file's errors. */
int folded_runs_add(struct folded_runs *runs, const struct profile *profile);
int folded_runs_write(struct folded_runs *runs, struct output *output);
