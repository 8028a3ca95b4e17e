/* Headers that the user wants in each request. Any of their values may be a secret. */
#pragma once

#include "base/vec.h"

struct http_header {
	const char *name;
	const char *value;
};

typedef VEC(struct http_header) header_vec;

/*
 * Reads lines of `Name: value`, and skips empty ones and those that begin with #. It cuts `text`
 * up, and adds headers that point into it. Returns 0, or the number of the first line that is no
 * header.
 */
size_t header_list_parse(char *text, header_vec *headers);

/* Whether it describes the body, the connection or the proxy's user, and so is the client's. */
bool header_is_reserved(const char *name);
