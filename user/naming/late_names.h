/* Naming the frames of a profile that was captured without its debug files, perhaps elsewhere. */
#pragma once

#include "format/reader_rules.h"

/*
 * Replaces the stand-ins, such as libfoo.so+0x1130, of files that have a build ID. The profile must
 * have been read with its addresses, and keeps them only if the options say so. `name` is for
 * messages. A file that is not found is no failure. Logs why it fails.
 */
int late_names_add(struct recording *recording, const char *name,
		   const struct reader_options *options);
