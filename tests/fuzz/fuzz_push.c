/* Bytes as a server's reply, a URL, no_proxy, a bookmark, a password, headers and a workload's
 * name. */
#include "base/base64.h"
#include "fuzz.h"
#include "http/header_list.h"
#include "http/redirect.h"
#include "push/bookmark.h"
#include "push/service_name.h"
#include "push/verdict.h"

static int feed_in_steps(struct reply *reply, const char *bytes, size_t size, size_t step)
{
	int err = 0;

	for (size_t at = 0; at < size && !err; at += step)
		err = reply_feed(reply, bytes + at, MIN(step, size - at));
	return err ?: reply_feed(reply, NULL, 0);
}

/* How it is cut into packets must not matter. */
static void read_reply(const char *bytes, size_t size)
{
	scoped(reply_free) struct reply whole = { 0 }, pieces = { 0 };
	int err = feed_in_steps(&whole, bytes, size, size);
	struct failure failure;

	require(feed_in_steps(&pieces, bytes, size, 1 + size % 7) == err);
	require(whole.status == pieces.status && whole.stage == pieces.stage);
	require(strcmp(reply_text(&whole), reply_text(&pieces)) == 0);
	require(err || (whole.stage == REPLY_WHOLE && whole.status >= 200));
	reply_delay_ms(&whole, 1772334600000);
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++) {
		enum verdict verdict = verdict_of(protocol, &whole, &failure);

		require(verdict == VERDICT_ACCEPTED ? whole.status / 100 == 2
						    : *failure.text != '\0');
		require(!strpbrk(failure.text, "\r\n\033"));
	}
}

static void read_url(const char *text)
{
	struct url url;

	/* These go into a request's head as they are. */
	if (url_parse(text, &url) == 0)
		require(url.port && !strpbrk(url.authority, " \r\n") &&
			!strpbrk(url.path, " \r\n"));
	url_is_listed(&(struct url){ .host = "a.example.com", .port = 443 }, text);
	url_is_listed(&(struct url){ .host = "10.1.2.3", .port = 80 }, text);
	url_is_listed(&(struct url){ .host = "fd00::1", .port = 80 }, text);
}

static void follow_redirect(const char *location)
{
	struct resource resource = { { true, 443, "a.example.com" }, mem_strdup("/a/b?c") };

	if (!redirect_follow(&resource, location))
		require(resource.origin.is_secure && *resource.target == '/' &&
			!strpbrk(resource.target, " \r\n#") && !url_is_loopback(&resource.origin));
	free(resource.target);
}

static void code_password(const char *text)
{
	scoped(free_p) char *encoded = base64_encode(text), *decoded = base64_decode(encoded);

	require(decoded && strcmp(decoded, text) == 0);
	free(base64_decode(text));
}

static void read_headers(const char *text)
{
	scoped(free_p) char *copy = mem_strdup(text);
	scoped(vec_free) header_vec headers = { 0 };

	header_list_parse(copy, &headers);
	vec_for_each(header, &headers)
		require(*header->name && !strpbrk(header->name, ": \r\n") && *header->value &&
			!strpbrk(header->value, "\r\n"));
}

static void name_service(char *text, enum owner_label label)
{
	struct owner owner = { 0 };
	scoped(free_p) char *name = NULL;

	for (size_t i = 0; i < NR_OWNER_LABELS; i++)
		owner.labels[i] = i == label ? text : "";
	name = service_name_of(&owner, "node1");
	require(*name && (!*text || *text == name[label == OWNER_POD]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(free_p) char *text = memcpy(mem_zalloc(size + 1), data, size);
	struct bookmark bookmark;

	read_reply((const char *)data, size);
	read_url(text);
	follow_redirect(text);
	code_password(text);
	read_headers(text);
	if (bookmark_parse(text, &bookmark) == 0)
		require(!bookmark_has(&bookmark, bookmark.first));
	name_service(text, OWNER_POD);
	name_service(text, OWNER_CONTAINER);
	name_service(text, OWNER_UNIT);
	return 0;
}
