#include "format/reader_rules.h"

#include <errno.h>

#include "base/log.h"
#include "format/frame_guess.h"
#include "profile/regroup.h"

int reader_check_room(const struct profile *profile, uint32_t node, uint64_t more_samples,
		      const char *name)
{
	if (node == PROFILE_FULL || profile->frames.count > READER_MAX_FRAMES)
		return log_failure(
			-EFBIG,
			"%s is over the limit of %u distinct names, or of %u frames in its call tree; give a part of it",
			name, READER_MAX_FRAMES, READER_MAX_NODES);
	if (more_samples > PROFILE_MAX_SAMPLES - profile->samples)
		return log_failure(
			-ERANGE,
			"the counts in %s add up to more than the limit of 2^53; divide them all, or give fewer decimals",
			name);
	return 0;
}

void reader_settle_groups(struct recording *recording, size_t least_depth)
{
	group_vec fewer;

	if (!recording->groups || least_depth > recording->groups->count)
		return;
	fewer = *recording->groups;
	fewer.count = least_depth - 1;
	recording_correct_groups(recording, fewer.count ? &fewer : NULL, frame_guess);
}
