/* Reading a profile from a file, ours or anyone's. Its content tells the format. */
#pragma once

#include "format/reader_rules.h"

/*
 * "-" is stdin. Beside folded stacks, FILE.json is read too. Logs why it fails; free *ret anyway.
 */
int reader_read(const char *path, const struct reader_options *options, struct recording *ret);

/* The same for a descriptor, which it takes. Without `is_path`, the name is only for messages. */
int reader_read_fd(int fd, const char *name, bool is_path, const struct reader_options *options,
		   struct recording *ret);
