#pragma once

#include <stdbool.h>

#include "dotnet_abi.h"

/* NULL if this major version of .NET is unknown. */
const struct dotnet_layout *dotnet_layout_of(unsigned long version, bool is_arm64);
