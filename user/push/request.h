/* The body of a request that holds one profile, in the protocol of its series. */
#pragma once

#include "push/series.h"

/* The same profile always gives the same bytes. The caller frees them. */
byte_vec request_encode(const struct series *series, const struct recording *recording);
