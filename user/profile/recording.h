/* A profile with all that is known about it: what every output is written from. */
#pragma once

#include "profile/accounting.h"
#include "profile/labels.h"

/* What makes the two sides of a difference comparable. */
enum basis {
	BASIS_CPU,    /* CPU time for each second */
	BASIS_SHARES, /* of all samples */
	BASIS_RAW,
	BASIS_TOTAL, /* all CPU time, or all events, of two commands that ran to their end */
};

/* The "before" of a difference. */
struct baseline {
	enum basis basis;
	double *samples;   /* that end at each node of the profile, multiplied by factor */
	double total;	   /* their sum */
	double factor;	   /* turns a count of before into one that compares with after */
	double all_before; /* the total before any filter, likewise multiplied */
	double all_after;
	uint64_t unit;		      /* profile_unit() of before */
	struct accounting accounting; /* as it was, not scaled */
	char *subject;
};

/* Undoes the scaling of one of its counts, which gives samples as they were taken. */
static inline double baseline_unscaled(const struct baseline *baseline, double count)
{
	return count / baseline->factor / (double)baseline->unit;
}

struct recording {
	struct profile *profile;
	struct accounting accounting;
	char *subject;		 /* such as "container web"; or NULL */
	const group_vec *groups; /* what the root frames stand for; NULL if unknown */
	bool is_split; /* above the groups, one more frame names the file that a stack goes to */
	/*
	 * NULL unless it is a difference. The profile then has both trees, and the counts of after.
	 */
	struct baseline *baseline;
	uint64_t filtered;	 /* samples that the accounting has, and a filter left out */
	char *facts_path;	 /* of the JSON that was read beside its file; or NULL */
	group_vec *owned_groups; /* what `groups` points to, if that is nobody else's */
};

void recording_free(struct recording *recording);

/* Copies them. */
void recording_set_groups(struct recording *recording, const group_vec *groups);

/* Where that group is among the root frames, or -1. */
int recording_group_level(const struct recording *recording, enum group group);

/* The time, of a CPU or of a thread, that one count stands for; 0 if that is unknown. */
uint64_t recording_sample_ns(const struct recording *recording);

/* Whether a stack ends at the node, on either side of a difference. */
bool recording_has_stack(const struct recording *recording, uint32_t node);

/* What every output of a difference shows as 100%, in counts of after. Filters do not change it. */
double recording_change_base(const struct recording *difference);

/* Such as "one CPU". */
const char *recording_change_base_label(const struct recording *difference);
