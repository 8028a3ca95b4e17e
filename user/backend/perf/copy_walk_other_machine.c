#include "runtime/other_machine.h"

#include "backend/perf/copy_walk.c" // NOLINT(bugprone-suspicious-include)
