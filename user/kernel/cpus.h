/* Which CPUs the machine has. */
#pragma once

#include "base/vec.h"

#define CPUS_ONLINE "online"
#define CPUS_PRESENT "present" /* online or not */

/* One more than the highest number that a CPU can have, also one that is plugged in later. */
int cpus_possible(void);

/* Their numbers, in order. Without /sys, all that might exist. The caller frees it. */
u32_vec cpus_list(const char *which);
