/* Copying from one profile into another: node by node, or all its stacks. */
#pragma once

#include "profile/profile.h"

/* Copies nodes between profiles, with their frames and mappings but not their counts. */
struct profile_copier {
	struct profile *to;
	const struct profile *from;
	uint32_t *frames; /* their new IDs plus one, or 0 until they are needed */
	uint32_t *mappings;
};

/* Both profiles must outlive it, and `from` must get no more frames meanwhile. */
struct profile_copier profile_copier_new(struct profile *to, const struct profile *from);
void profile_copier_free(struct profile_copier *copier);

/* Copies every frame and mapping at once, which is far quicker. `to` must have none yet. */
void profile_copy_all_frames(struct profile_copier *copier);

/* `parent` is in the profile that is copied to, as is the result. */
uint32_t profile_copy(struct profile_copier *copier, uint32_t parent, uint32_t node);

/* Has copies of `frame` be as `info` says. Its address is still that of the profile copied from. */
void profile_copy_frame_as(struct profile_copier *copier, uint32_t frame, struct frame_info info);

/*
 * Adds the stacks of another, with their counts multiplied. Returns the samples that did not fit.
 * The sum has times unless some of its samples have none.
 */
uint64_t profile_add(struct profile *profile, const struct profile *other, double factor);
