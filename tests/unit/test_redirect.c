#include "http/redirect.h"
#include "unit.h"

/* Where it leads from that server's /a/b?c, or why it is refused. */
static void expect(const char *server, const char *location, const char *expected)
{
	struct resource resource = { .target = mem_strdup("/a/b?c") };
	scoped(free_p) char *result = NULL;
	const char *refusal;

	assert_int_equal(url_parse(server, &resource.origin), 0);
	refusal = redirect_follow(&resource, location);
	result = mem_format("%s:%u%s", resource.origin.host, resource.origin.port, resource.target);
	free(resource.target);
	assert_string_equal(refusal ?: result, expected);
}

TEST(redirect_is_resolved_against_its_base)
{
	expect("https://x.test", "/d", "x.test:443/d");
	expect("https://x.test", "d/e?f=/g#h", "x.test:443/a/d/e?f=/g");
	expect("https://x.test", "?d", "x.test:443/a/b?d");
	expect("https://x.test", "//y.test:8/d", "y.test:8/d");
	expect("http://x.test", "https://y.test", "y.test:443/");
	expect("http://x.test", "https://y.test?d", "y.test:443/?d");
	expect("http://localhost:1", "http://127.0.0.1:2/d", "127.0.0.1:2/d");
}

TEST(redirect_is_refused_if_it_weakens_or_leads_inside)
{
	expect("https://x.test", "http://x.test/d", "from https to http");
	expect("http://x.test", "http://localhost/d", "to a local address");
	expect("http://x.test", "//[::1]/d", "to a local address");
	expect("http://x.test", "http://169.254.0.9/d", "to a local address");
	expect("http://x.test", "file:///etc/passwd", "to something other than http or https");
	expect("http://x.test", "/d e", "to no URL");
}
