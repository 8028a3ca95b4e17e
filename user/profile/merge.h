/* Adding up recordings, which may have been sampled at different rates. */
#pragma once

#include "profile/recording.h"

struct merger {
	VEC(struct recording) sums; /* one for each rate, so that counts are scaled only once */
	VEC(struct stretch {
		uint64_t start_ns;
		uint64_t end_ns;
		uint64_t gaps_ns; /* before it, that no file covers */
	})
	stretches;
	uint64_t undated_ns; /* the durations of those whose start is unknown */
	bool lacks_a_duration;
	bool has_undated_times;
	size_t count;
};

/* These log notes on what they change, and why they fail. `name` is for those. */

/* Frees the recording. */
int merger_add(struct merger *merger, struct recording *recording, const char *name);

/* At least one must have been added. Free *ret even if it fails. */
int merger_finish(struct merger *merger, struct recording *ret);

void merger_free(struct merger *merger);
