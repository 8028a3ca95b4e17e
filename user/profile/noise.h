/*
 * Whether two sample counts differ by more than chance. docs/reports.md has the method, and
 * web/flame does the same sums for the page.
 */
#pragma once

#include "profile/weights.h"

/* A machine can be this much faster or slower throughout one run than throughout another. */
#define NOISE_DRIFT 1.25

/* Of all samples. It caps a burst, so that a short capture can tell something. */
#define NOISE_BURST_MAX_PART 0.025

struct noise {
	double threshold; /* the evidence that a change needs */
	double burst;	  /* the least change that can be evidence, in counts of after */
	double scale;	  /* the baseline's factor */
	double all_after; /* both in samples as they were taken, and before any filter */
	double all_before;
	bool is_by_shares;
};

/* Whether the counts of both sides of a difference are numbers of samples. */
bool noise_has_samples(const struct recording *difference);

/* Such that chance passes any of so many tests in one run of a hundred. */
double noise_threshold(size_t nr_tests);

/* How many samples may have one cause, and so be no more evidence than one. */
double noise_longest_burst(const struct recording *recording);

struct noise noise_new(const struct recording *difference, size_t nr_tests);

/* The square of how many standard deviations the change is; negative if it shrank. */
double noise_evidence(const struct noise *noise, struct weight weight);

/* The same for the share that `part` has of `whole`, which must have samples on both sides. */
double noise_evidence_in_share(const struct noise *noise, struct weight part, struct weight whole);

bool noise_is_beyond(const struct noise *noise, struct weight weight);

/* How much would have to be added to `before` to be beyond noise. Both are in counts of after. */
double noise_least_growth(const struct noise *noise, double before);

/* As ratios of after to before. The true one is within the bounds 19 times in 20. */
struct growth {
	double ratio, least, most;
};

/* `scale` is what `before` has been multiplied by. One of the two must be above 0. */
struct growth noise_growth(struct weight weight, double scale);
