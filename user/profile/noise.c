/*
 * Take a function's samples from both sides together. If it has not changed, each of them is on
 * the after side with a probability that only the two rates and durations decide. The G-test
 * (a likelihood ratio) says how far the counts are from that, and stays sound where one is 0.
 */
#include "profile/noise.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01
#define DEVIATIONS_FOR_95_PERCENT 1.96
#define NR_HALVINGS 60

/*
 * At a high rate, one run of interrupts or one stalled page fault gives dozens of samples, which
 * are then not independent.
 */
#define BURST_NS 20e6
#define BURST_SAMPLES_AT_UNKNOWN_RATE 60

static bool counts_samples(const struct accounting *accounting, uint64_t unit)
{
	return unit == 1 && !sample_type_is_amount(&accounting->type);
}

bool noise_has_samples(const struct recording *difference)
{
	const struct baseline *baseline = difference->baseline;

	return baseline->all_before > 0 && baseline->all_after > 0 &&
	       counts_samples(&baseline->accounting, baseline->unit) &&
	       counts_samples(&difference->accounting, profile_unit(difference->profile));
}

/* How many standard deviations from its mean, either way, a normal value is with this chance. */
static double deviations_for(double chance)
{
	double low = 0, high = 10;

	for (int i = 0; i < NR_HALVINGS; i++) {
		double middle = (low + high) / 2;

		if (erfc(middle / M_SQRT2) > chance)
			low = middle;
		else
			high = middle;
	}
	return high;
}

double noise_threshold(size_t nr_tests)
{
	double deviations = deviations_for(FALSE_ALARM_RATE / (double)MAX(nr_tests, 1));

	return deviations * deviations;
}

double noise_longest_burst(const struct recording *recording)
{
	double sample_ns = (double)recording_sample_ns(recording);

	return sample_ns > 0 ? BURST_NS / sample_ns : BURST_SAMPLES_AT_UNKNOWN_RATE;
}

struct noise noise_new(const struct recording *difference, size_t nr_tests)
{
	const struct baseline *baseline = difference->baseline;

	return (struct noise){ noise_threshold(nr_tests),
			       MIN(noise_longest_burst(difference),
				   baseline->all_after * NOISE_BURST_MAX_PART),
			       baseline->factor,
			       baseline->all_after,
			       round(baseline->all_before / baseline->factor),
			       baseline->basis == BASIS_SHARES };
}

static double g_term(double count, double expected)
{
	return count > 0 ? 2 * count * log(count / expected) : 0;
}

/* `ratio` is the one of after to before that no change would give. */
static double g_statistic(double after, double before, double ratio)
{
	double expected_before = (after + before) / (1 + ratio);

	return g_term(after, expected_before * ratio) + g_term(before, expected_before);
}

static double evidence_against(double after, double before, double ratio)
{
	return copysign(g_statistic(after, before, ratio), after - before * ratio);
}

static double samples_before(const struct noise *noise, struct weight weight)
{
	return round(weight.before / noise->scale);
}

/* What a share gains, the rest loses, and that is evidence too. */
double noise_evidence_in_share(const struct noise *noise, struct weight part, struct weight whole)
{
	double before = samples_before(noise, part), all_before = samples_before(noise, whole);
	double ratio = whole.after / all_before;
	double in_rest =
		g_statistic(MAX(whole.after - part.after, 0), MAX(all_before - before, 0), ratio);

	return copysign(g_statistic(part.after, before, ratio) + in_rest,
			part.after - before * ratio);
}

/* A change must be there both as it was measured, and once the drift of the whole is taken out. */
double noise_evidence(const struct noise *noise, struct weight weight)
{
	double after = weight.after, before = samples_before(noise, weight);
	struct weight all = { noise->all_after, noise->all_before * noise->scale };
	double ratio = noise->all_after / noise->all_before;
	double drifted = MIN(MAX(ratio, noise->scale / NOISE_DRIFT), noise->scale * NOISE_DRIFT);
	double measured, past_drift;

	if (fabs(weight_change(weight)) < noise->burst)
		return 0;
	if (noise->is_by_shares)
		return noise_evidence_in_share(noise, weight, all);
	measured = evidence_against(after, before, noise->scale);
	past_drift = drifted == ratio ? noise_evidence_in_share(noise, weight, all)
				      : evidence_against(after, before, drifted);
	if (measured * past_drift <= 0)
		return 0;
	return fabs(measured) < fabs(past_drift) ? measured : past_drift;
}

bool noise_is_beyond(const struct noise *noise, struct weight weight)
{
	return fabs(noise_evidence(noise, weight)) >= noise->threshold;
}

double noise_least_growth(const struct noise *noise, double before)
{
	double low = 0, high = (double)PROFILE_MAX_SAMPLES;

	for (int i = 0; i < NR_HALVINGS; i++) {
		double middle = (low + high) / 2;

		if (evidence_against(before + middle, before / noise->scale, noise->scale) <
		    noise->threshold)
			low = middle;
		else
			high = middle;
	}
	return ceil(MAX(high, noise->burst));
}

/* Wilson's interval for the part of all samples that is on the after side, as odds. */
struct growth noise_growth(struct weight weight, double scale)
{
	double z = DEVIATIONS_FOR_95_PERCENT;
	double after = weight.after, before = weight.before / scale;
	double margin = z * sqrt(after * before / (after + before) + z * z / 4);

	after += z * z / 2;
	before += z * z / 2;
	return (struct growth){ weight.after / weight.before,
				MAX(after - margin, 0) / (before + margin) / scale,
				(after + margin) / MAX(before - margin, 0) / scale };
}
