/* Taking a recording apart by its top frames, as --split does. It may be a difference. */
#pragma once

#include "profile/recording.h"

/* Finds an accounting's entries by the name that their frame has. */
struct accounting_names {
	struct text_index owners, throttled;
};

/* The recording must outlive it, unchanged. */
struct extractor {
	const struct recording *recording;
	struct profile_links links;
	struct accounting_names names, baseline_names;
};

struct extractor extractor_new(const struct recording *recording);
void extractor_free(struct extractor *extractor);

/*
 * What lies below one child of the root, with the accounting of the owners that it names. The
 * caller frees it. It borrows the groups of the whole recording.
 */
struct recording recording_extract(const struct extractor *extractor, uint32_t top);
