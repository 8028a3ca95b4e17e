/* Filtering a recording's stacks, and changing its frames. It may be a difference. */
#pragma once

#include "profile/recording.h"

enum frame_mark {
	MARK_FOCUS = 1,
	MARK_IGNORE = 2,
};

/* Keeps the stacks with a frame that is in focus, and none that is ignored. `marks` is by frame. */
void recording_filter(struct recording *recording, const uint8_t *marks);

enum rewrite {
	REWRITE_KEEP,
	REWRITE_SKIP,	     /* its samples and its callees go to its caller */
	REWRITE_REPLACE,     /* by *info */
	REWRITE_REPLACE_RUN, /* likewise, but it is skipped if its caller has become the same */
};
typedef enum rewrite frame_rewriter(void *context, const struct profile *profile, uint32_t node,
				    struct frame_info *info);

/* Asks what becomes of each node. Some frame of every stack must be left. */
void recording_rewrite(struct recording *recording, frame_rewriter *rewrite, void *context);

/* Gives frames other source paths. `paths` is by frame, with NULL for those that keep theirs. */
void recording_move_sources(struct recording *recording, const char *const *paths);
