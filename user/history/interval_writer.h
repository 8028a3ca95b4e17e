/* Turns a recording into the bytes of an interval's file, in memory. It cannot fail. */
#pragma once

#include "history/catalog.h"
#include "profile/recording.h"

/* What the index says beside the recording's own accounting. */
struct interval_facts {
	struct interval_stamp stamp; /* its number is not used */
	const char *host;
	bool has_inlines;
	bool has_files; /* see frame_files.h */
};

/*
 * The bytes of the file. The recording's top frames are those of TOP_OWNER, and its groups
 * are the cgroup and the process. If its profile has times, the file has seconds. The caller frees
 * it.
 */
byte_vec interval_encode(const struct recording *recording, const struct interval_facts *facts);
