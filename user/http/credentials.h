/* The headers that say who is asking: the user's credentials, and those for a proxy. */
#pragma once

#include "base/vec.h"
#include "http/failure.h"
#include "http/settings.h"

struct credentials {
	char *headers;	     /* whole lines */
	VEC(char *) secrets; /* what must not reach the log; none is empty */
};

/*
 * Reads the files at each call, so that they can be replaced while the daemon runs.
 * `credentials` must be zeroed before the first call, and a failure leaves it as it was.
 */
int credentials_read(struct credentials *credentials, const struct client_settings *settings,
		     struct failure *failure);
void credentials_free(struct credentials *credentials);

/* Overwrites the secrets with stars, as a server may quote one in an error that is then logged. */
void credentials_hide(const struct credentials *credentials, char *bytes, size_t size);

/* The line for a proxy's user, or an empty text. The caller frees it. */
char *credentials_proxy_header(const struct url *proxy);
