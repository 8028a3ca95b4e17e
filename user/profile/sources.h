/* Finds functions that have one name, in source files that have one base name. */
#pragma once

#include "profile/profile.h"

struct source_function {
	struct {
		uint32_t name; /* both are in the profile's names */
		uint32_t path;
	} key;
	/*
	 * How many parts at the end of its path are those of the entry before it, and of the entry
	 * after it. 0 if that is a function of another name.
	 */
	uint32_t shared_before;
	uint32_t shared_after;
};

/*
 * A map of every function that has a source path. Those of one name are in a row, and among them
 * the paths that end most alike are neighbours. A bare base name comes first. The caller frees it.
 */
struct map sources_list(const struct profile *profile);

/* NULL if the frame has no source path. */
struct source_function *sources_find(const struct map *sources, const struct profile *profile,
				     uint32_t frame);
