#include "server/token.h"

#include <ctype.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/base64.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "render/web.h"
#include "server/answer.h"

#define MIN_TOKEN_BYTES 16
#define RANDOM_BYTES 16
#define MAX_FILE_BYTES 4096
/* RFC 6750's, all of which a cookie can hold. */
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/="
#define SPACES " \t\r\n"
#define HTTP_SEE_OTHER 303
#define HTTP_UNAUTHORIZED 401

WEB_FILE(locked_html, "history/locked.html");
WEB_FILE(locked_theme_css, "theme.css");
WEB_FILE(locked_base_css, "base.css");

static int make_up(struct token *token)
{
	uint8_t bytes[RANDOM_BYTES];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return log_failure(-errno, "cannot make a token: %s; give one with --token-file",
				   strerror(errno));
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(token->text + 2 * i, 3, "%02x", bytes[i]);
	return 0;
}

int token_load(const char *path, struct token *ret)
{
	scoped(vec_free) char_vec text = { 0 };
	int err;

	*ret = (struct token){ 0 };
	if (!path)
		return make_up(ret);
	err = io_read_text(AT_FDCWD, path, MAX_FILE_BYTES, &text);
	if (err)
		return log_failure(err, "cannot read the token in %s: %s; check --token-file", path,
				   strerror(-err));
	while (text.count && isspace((unsigned char)*vec_last(&text)))
		text.count--;
	if (text.count < MIN_TOKEN_BYTES || text.count > MAX_TOKEN_BYTES ||
	    strspn(text.items, TOKEN_CHARACTERS) != text.count)
		return log_failure(
			-EINVAL,
			"bad token in %s: it must be one line of %d to %d letters, digits or -._~+/=; make one with `openssl rand -hex 16`",
			path, MIN_TOKEN_BYTES, MAX_TOKEN_BYTES);
	memcpy(ret->text, text.items, text.count);
	return 0;
}

/* Its time depends on neither the token's bytes nor its length. */
static bool matches(const struct token *token, const char *offered, size_t length)
{
	volatile uint8_t difference = !length || length > MAX_TOKEN_BYTES;

	for (size_t i = 0; i < sizeof(token->text); i++)
		difference |= token->text[i] ^ (i < length ? offered[i] : 0);
	return !difference;
}

/* What people paste into the form may have spaces around it, or be the whole link. */
static bool is_in_pasted_text(const struct token *token, const char *text)
{
	const char *field = strstr(text, "?token=");
	const char *start = field ? field + strlen("?token=") : text + strspn(text, SPACES);
	size_t length = strspn(start, TOKEN_CHARACTERS);
	const char *rest = start + length + strspn(start + length, SPACES);

	return (field || !*rest) && matches(token, start, length);
}

/*
 * Browsers share cookies among a host's ports, so the name holds the port as the client knows it,
 * which differs for each tunnel. The caller frees it.
 */
static char *cookie_prefix(struct evhttp_request *request)
{
	const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
	const char *colon = host ? strrchr(host, ':') : NULL;

	return mem_format("stackfold_%lu=", colon ? strtoul(colon + 1, NULL, 10) : 0);
}

static bool is_in_headers(const struct token *token, struct evhttp_request *request)
{
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	const char *bearer = evhttp_find_header(headers, "Authorization");
	scoped(free_p) char *prefix = cookie_prefix(request);

	if (bearer && strncasecmp(bearer, "Bearer ", strlen("Bearer ")) == 0) {
		bearer += strlen("Bearer ");
		return matches(token, bearer, strlen(bearer));
	}
	for (const char *at = evhttp_find_header(headers, "Cookie"); at && *at;
	     at += strcspn(at, ";"), at += strspn(at, "; ")) {
		const char *value = text_after(at, prefix);

		if (value)
			return matches(token, value, strcspn(value, ";"));
	}
	return false;
}

/* As Go sends the USER:PASSWORD of a URL. The user does not matter. */
static bool is_password(const struct token *token, struct evhttp_request *request)
{
	const char *header =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
	bool is_basic = header && strncasecmp(header, "Basic ", strlen("Basic ")) == 0;
	scoped(free_p) char *pair = is_basic ? base64_decode(header + strlen("Basic ")) : NULL;
	const char *colon = pair ? strchr(pair, ':') : NULL;

	return colon && matches(token, colon + 1, strlen(colon + 1));
}

/* A browser keeps the fragment, and so the view, across the redirection. */
static void set_cookie(const struct token *token, struct evhttp_request *request)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	scoped(free_p) char *prefix = cookie_prefix(request);
	/*
	 * SameSite=Strict would turn away a link that is followed from a ticket. Lax is safe, as no
	 * route changes anything.
	 */
	scoped(free_p) char *cookie =
		mem_format("%s%s; HttpOnly; SameSite=Lax", prefix, token->text);

	evhttp_add_header(headers, "Set-Cookie", cookie);
	evhttp_add_header(headers, "Location", "./");
	answer_text(request, HTTP_SEE_OTHER, "the token is now in a cookie");
}

static void refuse(struct evhttp_request *request, bool is_page, bool was_offered)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
			  "Bearer realm=\"stackfold\"");
	if (!is_page) {
		answer_text(
			request, HTTP_UNAUTHORIZED,
			"this needs the token; open the link that the agent printed as it started, or send `Authorization: Bearer TOKEN`");
		return;
	}
	evbuffer_add_printf(evhttp_request_get_output_buffer(request),
			    "<!DOCTYPE html>\n<html lang=\"en\"%s>\n<style>\n%s%s</style>\n%s",
			    was_offered ? " class=\"wrong\"" : "", locked_theme_css,
			    locked_base_css, locked_html);
	answer_add_headers(
		request, "text/html; charset=utf-8",
		"default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'");
	evhttp_send_reply(request, HTTP_UNAUTHORIZED, NULL, NULL);
}

bool token_admits(const struct token *token, struct evhttp_request *request)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = evhttp_uri_get_path(uri) ?: "";
	bool is_page = strcmp(path, "/") == 0;
	scoped(evhttp_clear_headers) struct evkeyvalq fields;
	const char *offered;

	evhttp_parse_query_str(evhttp_uri_get_query(uri) ?: "", &fields);
	offered = evhttp_find_header(&fields, "token");
	if (strcmp(path, PPROF_ROUTE) == 0 || strcmp(path, PPROF_WALL_ROUTE) == 0) {
		/* Only with this does pprof show the text of an error. */
		evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
		if ((offered && matches(token, offered, strlen(offered))) ||
		    is_password(token, request))
			return true;
	}
	offered = is_page ? offered : NULL;
	if (!offered && is_in_headers(token, request))
		return true;
	if (offered && (is_in_pasted_text(token, offered) || is_in_headers(token, request)))
		set_cookie(token, request);
	else
		refuse(request, is_page, offered);
	return false;
}
