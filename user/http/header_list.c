#include "http/header_list.h"

#include <ctype.h>
#include <strings.h>

#define BLANKS " \t\r"
/* RFC 9110, section 5.6.2. */
#define TOKEN_CHARACTERS \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static char *trim(char *text)
{
	for (size_t end = strlen(text); end && strchr(BLANKS, text[end - 1]);)
		text[--end] = '\0';
	return text + strspn(text, BLANKS);
}

static bool parse_line(char *line, struct http_header *header)
{
	size_t length = strspn(line, TOKEN_CHARACTERS);

	if (!length || line[length] != ':')
		return false;
	line[length] = '\0';
	*header = (struct http_header){ line, trim(line + length + 1) };
	for (const char *at = header->value; *at; at++)
		if (iscntrl((unsigned char)*at))
			return false;
	return *header->value;
}

size_t header_list_parse(char *text, header_vec *headers)
{
	for (size_t number = 1; text; number++) {
		char *line = trim(strsep(&text, "\n"));
		struct http_header header;

		if (!*line || *line == '#')
			continue;
		if (!parse_line(line, &header))
			return number;
		vec_push(headers, header);
	}
	return 0;
}

bool header_is_reserved(const char *name)
{
	static const char *const names[] = {
		"Connection",
		"Content-Encoding",
		"Content-Length",
		"Content-Type",
		"Expect",
		"Host",
		"Proxy-Authorization",
		"Transfer-Encoding",
		"Upgrade",
		"User-Agent",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}
