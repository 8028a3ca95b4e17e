/* What a capture says on stderr when it ends. */
#pragma once

#include "profile/accounting.h"
#include "profile/profile.h"

void summary_print(const struct accounting *accounting);

/* For a capture: what to do about each reason for which many of its stacks are incomplete. */
void summary_print_remedies(const struct accounting *accounting);

void summary_print_hottest(const struct profile *profile);

/* In percent, rounded down, so that 100.0 means all. */
double summary_share(uint64_t part, uint64_t whole);
