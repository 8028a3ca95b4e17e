/*
 * tests/dotnet checks the rows against each runtime's description of itself, where it has one. In
 * 8, a module has one lock before its name and four before its methods. Each is 8 bytes larger on
 * arm64, by PAL_CS_NATIVE_DATA_SIZE in the runtime's pal.h.
 */
#include "runtime/dotnet_versions.h"

#include <stddef.h>

static const struct {
	unsigned long version;
	struct dotnet_layout x86_64, arm64;
} rows[] = {
	{ 8, { 264, 800, 24, 32, 8, 0 }, { 272, 832, 24, 32, 8, 0 } },
	{ 10, { 224, 464, 32, 40, 16, 1 }, { 224, 464, 32, 40, 16, 1 } },
};

const struct dotnet_layout *dotnet_layout_of(unsigned long version, bool is_arm64)
{
	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++)
		if (rows[i].version == version)
			return is_arm64 ? &rows[i].arm64 : &rows[i].x86_64;
	return NULL;
}
