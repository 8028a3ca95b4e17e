#include "http/redirect.h"

#include <ctype.h>

#include "base/text.h"

static bool is_local(const struct url *url)
{
	return url_is_loopback(url) || url_is_listed(url, "0.0.0.0,::,169.254.0.0/16,fe80::/10");
}

static bool is_printable(const char *text)
{
	while (isgraph((unsigned char)*text))
		text++;
	return !*text;
}

/* RFC 3986, section 5.2, except that the server is left to take `..` out of the path. */
const char *redirect_follow(struct resource *resource, const char *location)
{
	const char *slashes = location + strcspn(location, "/?#"), *base = resource->target;
	bool has_scheme = slashes > location && slashes[-1] == ':';
	struct url origin = resource->origin;
	size_t kept = 0;

	if (!*location || !is_printable(location))
		return "to no URL";
	if (has_scheme || text_after(location, "//")) {
		const char *host = slashes + strspn(slashes, "/");
		const char *rest = host + strcspn(host, "/?#");
		const char *scheme = origin.is_secure ? "https:" : "http:";
		scoped(free_p) char *text = mem_format("%s%.*s", has_scheme ? "" : scheme,
						       (int)(rest - location), location);

		if (url_parse(text, &origin))
			return "to something other than http or https";
		location = rest;
		base = "/";
	}
	if (resource->origin.is_secure && !origin.is_secure)
		return "from https to http";
	if (is_local(&origin) && !is_local(&resource->origin))
		return "to a local address";
	if (*location != '/')
		kept = strcspn(base, "?");
	while (kept && *location != '?' && base[kept - 1] != '/')
		kept--;
	base = mem_format("%.*s%.*s", (int)kept, base, (int)strcspn(location, "#"), location);
	free(resource->target);
	*resource = (struct resource){ origin, (char *)base };
	return NULL;
}
