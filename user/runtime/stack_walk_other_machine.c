#include "runtime/other_machine.h"

#include "runtime/stack_walk.c" // NOLINT(bugprone-suspicious-include)
