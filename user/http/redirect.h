/* Where a redirect leads, and whether to go there. */
#pragma once

#include "http/url.h"

/* A URL whose path may be long, and have a query, as those of signed redirects do. */
struct resource {
	struct url origin;
	char *target; /* begins with a slash; its maker frees it */
};

/* Moves to where a redirect leads. Returns why it is not followed, as a static phrase; or NULL. */
const char *redirect_follow(struct resource *resource, const char *location);
