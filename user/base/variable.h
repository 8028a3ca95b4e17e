/* Environment variables, of which an empty one counts as not set. */
#pragma once

#include <stdlib.h>

/* NULL unless it has a value. */
static inline const char *variable_get(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static inline const char *variable_temporary_directory(void)
{
	return variable_get("TMPDIR") ?: "/tmp";
}
