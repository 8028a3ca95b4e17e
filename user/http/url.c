#include "http/url.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/http.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/variable.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

struct address {
	uint8_t bytes[sizeof(struct in6_addr)];
	unsigned int bits; /* 0 if the text was no address */
};

DEFINE_CLEANUP(struct evhttp_uri *, evhttp_uri_free)

#define COPY(field, ...) ((size_t)snprintf(field, sizeof(field), __VA_ARGS__) < sizeof(field))

int url_parse(const char *text, struct url *ret)
{
	scoped(evhttp_uri_free_p) struct evhttp_uri *uri = evhttp_uri_parse(text);
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) : NULL;
	const char *host = uri ? evhttp_uri_get_host(uri) : NULL;
	scoped(free_p) char *userinfo = NULL;
	struct url url = { 0 };
	int port, brackets;

	if (!scheme || !host || !*host || evhttp_uri_get_query(uri) || evhttp_uri_get_fragment(uri))
		return -EINVAL;
	url.is_secure = strcasecmp(scheme, "https") == 0;
	port = evhttp_uri_get_port(uri);
	if ((!url.is_secure && strcasecmp(scheme, "http") != 0) || !port || port > UINT16_MAX)
		return -EINVAL;
	url.port = port > 0 ? port : url.is_secure ? HTTPS_PORT : HTTP_PORT;
	brackets = *host == '[';
	userinfo = evhttp_uridecode(evhttp_uri_get_userinfo(uri) ?: "", false, NULL);
	if (!COPY(url.host, "%.*s", (int)strlen(host) - 2 * brackets, host + brackets) ||
	    !COPY(url.authority, port > 0 ? "%s:%d" : "%s", host, port) ||
	    !COPY(url.path, "%s", evhttp_uri_get_path(uri) ?: "") || !userinfo ||
	    !COPY(url.userinfo, "%s", userinfo))
		return -EINVAL;
	while (text_ends_with(url.path, "/"))
		url.path[strlen(url.path) - 1] = '\0';
	*ret = url;
	return 0;
}

static struct address address_of(const char *text)
{
	struct address address = { 0 };

	if (inet_pton(AF_INET, text, address.bytes) == 1)
		address.bits = 32;
	else if (inet_pton(AF_INET6, text, address.bytes) == 1)
		address.bits = 128;
	return address;
}

static bool is_in_network(struct address address, struct address network, uint64_t bits)
{
	if (!address.bits || address.bits != network.bits || bits > address.bits)
		return false;
	return memcmp(address.bytes, network.bytes, bits / 8) == 0 &&
	       (bits % 8 == 0 ||
		!((address.bytes[bits / 8] ^ network.bytes[bits / 8]) >> (8 - bits % 8)));
}

static bool is_in_domain(const char *host, const char *domain)
{
	size_t length = strlen(host), domain_length;

	domain += strspn(domain, "*.");
	domain_length = strlen(domain);
	return domain_length && domain_length <= length &&
	       strcasecmp(host + length - domain_length, domain) == 0 &&
	       (domain_length == length || host[length - domain_length - 1] == '.');
}

/* `*`, a network, or else a domain or an address, with or without a port. Cuts up the entry. */
static bool is_covered(const struct url *url, char *entry)
{
	struct address address = address_of(url->host), listed;
	char *slash = strchr(entry, '/'), *colon = strrchr(entry, ':');
	uint64_t number;

	if (strcmp(entry, "*") == 0)
		return true;
	if (slash) {
		*slash = '\0';
		return quantity_parse_count(slash + 1, &number) == 0 &&
		       is_in_network(address, address_of(entry), number);
	}
	if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
		if (quantity_parse_count(colon + 1, &number) || number != url->port)
			return false;
		*colon = '\0';
	}
	entry += *entry == '[';
	entry[strcspn(entry, "]")] = '\0';
	listed = address_of(entry);
	return address.bits ? is_in_network(address, listed, listed.bits)
			    : is_in_domain(url->host, entry);
}

bool url_is_listed(const struct url *url, const char *list)
{
	scoped(free_p) char *entries = mem_strdup(list);

	for (char *rest = entries; rest;)
		if (is_covered(url, strsep(&rest, ", ")))
			return true;
	return false;
}

bool url_is_loopback(const struct url *url)
{
	return strcasecmp(url->host, "localhost") == 0 || url_is_listed(url, "127.0.0.0/8,::1");
}

/* The name of the first that is set and not empty, or NULL. */
static const char *first_set(const char *lower, const char *upper)
{
	return variable_get(lower) ? lower : variable_get(upper) ? upper : NULL;
}

int url_find_proxy(const struct url *url, struct url *proxy)
{
	const char *name = url->is_secure ? first_set("https_proxy", "HTTPS_PROXY")
					  : first_set("http_proxy", "HTTP_PROXY");
	const char *exceptions = first_set("no_proxy", "NO_PROXY");
	const char *value = name ? getenv(name) : NULL;
	scoped(free_p) char *text = NULL;

	*proxy = (struct url){ 0 };
	if (!value || url_is_loopback(url) ||
	    (exceptions && url_is_listed(url, getenv(exceptions) ?: "")))
		return 0;
	text = mem_format("%s%s", strstr(value, "://") ? "" : "http://", value);
	/* The value is not shown, as it may hold a password. */
	if (url_parse(text, proxy) || proxy->is_secure)
		return log_failure(
			-EINVAL,
			"cannot use the proxy in %s; give http://[USER:PASSWORD@]HOST:PORT, or list %s in no_proxy",
			name, url->host);
	return 0;
}
