/* Where the threads of a wall-clock profile spent their time. */
#pragma once

#include "profile/thread_state.h"

#define HOT_SPOT_FRAMES 5

/* The samples that share a state and their innermost user frames. */
struct hot_spot {
	struct {
		uint32_t state;
		uint32_t frames[HOT_SPOT_FRAMES]; /* innermost first, plus one; or 0 */
	} key;
	uint64_t samples;
};
typedef VEC(struct hot_spot) hot_spot_vec;

/* Of the threads that ran, or of those that never did; the largest first. The caller frees it. */
hot_spot_vec hot_spots_of(const struct profile *profile, bool ran);

/* Such as "main > save > fsync". The caller frees it. */
char *hot_spot_text(const struct profile *profile, const struct hot_spot *spot);
