/* Where a client posts, and as whom. The strings must outlive it. */
#pragma once

#include "http/url.h"

/* What a protocol asks of each request. */
struct endpoint {
	const char *option;  /* that gives the URL, for messages */
	const char *path;    /* follows the URL's own, unless that ends in it */
	const char *headers; /* that describe the body, each with its line's end */
};

struct client_settings {
	struct url url;
	const struct endpoint *endpoint;
	uint64_t timeout_ms; /* for each request, with its look-up and handshake */
	/* Each of these may be NULL. */
	const char *ca_path;
	const char *token_path;
	const char *user;
	const char *password_path;
	const char *tenant;
	const char *headers_path;
};
