#include "server/url_fields.h"

#include <errno.h>
#include <event2/http.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

int url_fields_refuse(char **problem, const char *cause, const char *raw, const char *remedy)
{
	char word[80];

	text_clean(word, sizeof(word), raw);
	*problem = mem_format("%s '%s'; %s", cause, word, remedy);
	return -EINVAL;
}

int url_fields_parse(const char *text, struct evkeyvalq *fields, char **problem)
{
	/* A NUL would cut a value short. */
	if (evhttp_parse_query_str(text, fields) || strstr(text, "%00"))
		return url_fields_refuse(problem, "bad parameters", text,
					 "write NAME=VALUE, with & between");
	return 0;
}
