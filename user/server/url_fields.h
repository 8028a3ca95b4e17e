/* The NAME=VALUE fields of a URL's query, and the words in which a route refuses one. */
#pragma once

#include <event2/keyvalq_struct.h>

/* Fails as url_fields_refuse() does. Either way, the caller ends with evhttp_clear_headers(). */
int url_fields_parse(const char *text, struct evkeyvalq *fields, char **problem);

/* Returns -EINVAL, and sets *problem to "CAUSE 'RAW'; REMEDY", which the caller frees. */
int url_fields_refuse(char **problem, const char *cause, const char *raw, const char *remedy);
