/* For those who add many stacks to a tree that is larger than the cache. */
#pragma once

#include "profile/profile.h"

/* Makes profile_child() quicker, if that is called a little later. */
void profile_prefetch_child(const struct profile *profile, uint32_t parent, uint32_t frame);
