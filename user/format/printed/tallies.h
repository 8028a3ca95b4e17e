/*
 * A text that may hold several profiles, such as perf's events or bpftrace's maps. Which to show is
 * known only at its end, so each is added up by itself.
 */
#pragma once

#include "format/reader_rules.h"

#define MAX_TALLIES 64

struct printed_tally {
	char *name;
	struct profile *profile;
	bool is_hidden; /* it is no profile, as far as has been read */
};

struct tallies {
	const char *file_name;
	struct profile_keeps keeps;
	VEC(struct printed_tally) list;
};

void tallies_free(struct tallies *tallies);

/* The index of the one with that name, which may be new. Logs why it fails. */
int tallies_find(struct tallies *tallies, const char *name);

/*
 * Gives the recording the profile at `index`. Lists the others, unless the user has chosen. With a
 * negative index, `value` is refused, and that is logged.
 */
int tallies_hand_over(struct tallies *tallies, int index, const char *value,
		      struct recording *recording);
