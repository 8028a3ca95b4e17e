#include "runtime/other_machine.h"

#include "fuzz_dotnet.c" // NOLINT(bugprone-suspicious-include)
