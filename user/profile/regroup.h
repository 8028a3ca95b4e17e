/* Changing which labels (labels.h) a recording has as its root frames. It may be a difference. */
#pragma once

#include "profile/recording.h"

/*
 * Makes the root frames those of `groups`, with the cgroup's once more above them if `split`.
 * False, with the group in *missing, if the recording does not have them all.
 */
bool recording_regroup(struct recording *recording, const group_vec *groups, bool split,
		       enum group *missing);

/*
 * Says what the root frames stand for; NULL makes them plain frames. False, with nothing changed,
 * if a stack has no frame below them.
 */
bool recording_assume_groups(struct recording *recording, const group_vec *groups);

/* The same, for a reader that took too many frames for labels. `read_frame` reads those again. */
bool recording_correct_groups(struct recording *recording, const group_vec *groups,
			      uint32_t (*read_frame)(struct profile *, const struct frame_info *));

/* Leaves each the root frames that both have. False if that took any away. */
bool recording_align_groups(struct recording *a, struct recording *b);

/* Takes the cgroup frame out, if there is one. */
void recording_drop_cgroups(struct recording *recording);
