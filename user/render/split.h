/* --split: a directory with one file for each frame at the top of a profile. */
#pragma once

#include "render/format.h"

/* Makes the directory if it is missing, and checks that it can be written. */
int split_prepare(const char *directory);

/* Goes on after a failure, and returns the first; or else the number of files. */
int split_write(enum format format, const struct recording *recording,
		const struct text_options *options, const char *directory);
