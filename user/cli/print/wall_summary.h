/* What the summary says of a wall-clock profile. Neither prints anything for another kind. */
#pragma once

#include "profile/recording.h"

/* How the time divides among the states, and how the threads were visited. */
void wall_summary_print(const struct recording *recording);

/* In place of the hottest functions, which would all be states. Returns whether it has printed. */
bool wall_summary_print_hot_spots(const struct recording *recording);
