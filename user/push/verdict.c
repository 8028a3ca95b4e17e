#include "push/verdict.h"

#include <ctype.h>

#include "base/text.h"
#include "otlp.pb-c.h"

#define MAX_QUOTED_BYTES 512

enum status {
	BAD_REQUEST = 400,
	UNAUTHORIZED = 401,
	FORBIDDEN = 403,
	PROXY_UNAUTHORIZED = 407,
	REQUEST_TIMEOUT = 408,
	TOO_LARGE = 413,
	UNPROCESSABLE = 422,
	TOO_MANY_REQUESTS = 429,
	BAD_GATEWAY = 502,
	GATEWAY_TIMEOUT = 504,
};

static enum failure_kind kind_of(int status)
{
	if (status == UNAUTHORIZED || status == FORBIDDEN)
		return FAILURE_CREDENTIALS;
	if (status == PROXY_UNAUTHORIZED)
		return FAILURE_PROXY;
	if (status == TOO_MANY_REQUESTS)
		return FAILURE_THROTTLED;
	return status >= 500 || status == REQUEST_TIMEOUT ? FAILURE_SERVER : FAILURE_BAD_REPLY;
}

/* The caller frees it. */
static char *remedy_for(const struct protocol_names *names, int status)
{
	const char *option = names->endpoint.option;

	switch (kind_of(status)) {
	case FAILURE_CREDENTIALS:
		return mem_format("; check %s", names->credentials);
	case FAILURE_PROXY:
		return mem_strdup("; check the user and password in http_proxy");
	case FAILURE_BAD_REPLY:
		if (status / 100 == 3)
			return mem_format(
				"; it redirects, so give %s the final address, maybe with https://",
				option);
		return mem_format("; check that %s is %s", option, names->wanted_url);
	default:
		return mem_strdup("");
	}
}

/* Go, nginx and Apache say so with status 400, which would otherwise cost every profile. */
static bool wants_tls(const struct reply *reply)
{
	const char *text = reply_text(reply);

	return reply->status == BAD_REQUEST &&
	       (strstr(text, "HTTP request to an HTTPS server") || strstr(text, "plain HTTP "));
}

/*
 * Pyroscope has status 429 for four limits, which only the text tells apart. Those on active series
 * and on a usage group's quota hit some series, and last until others go idle or the quota's period
 * ends. Those on a tenant's rate and quota hit all alike.
 */
static enum verdict verdict_on_throttling(const char *text)
{
	if (strstr(text, "active series limit exceeded") || strstr(text, "reached for usage group"))
		return VERDICT_REJECTED;
	if (strstr(text, "push rate limit") || strstr(text, "reached, next reset"))
		return VERDICT_LATER;
	return VERDICT_REFUSED;
}

/* A mistake in the address or the credentials can be mended, so it costs no profile. */
static enum verdict verdict_on_failure(enum protocol protocol, int status, const char *text)
{
	if (status == BAD_REQUEST || status == TOO_LARGE || status == UNPROCESSABLE)
		return VERDICT_REJECTED;
	if (status == TOO_MANY_REQUESTS)
		return verdict_on_throttling(text);
	if (status < 500)
		return VERDICT_LATER;
	/* OTLP forbids another try after a server's other errors. */
	if (protocol == PROTOCOL_OTLP && (status < BAD_GATEWAY || status > GATEWAY_TIMEOUT))
		return VERDICT_REJECTED;
	return VERDICT_REFUSED;
}

/* OTLP wraps it in a message, though proxies and Pyroscope do not. The caller frees it. */
static char *error_text(enum protocol protocol, const struct reply *reply)
{
	Otlp__Status *status = protocol == PROTOCOL_OTLP
				       ? otlp__status__unpack(NULL, reply->body.count,
							      (const uint8_t *)reply_text(reply))
				       : NULL;
	char *text = mem_strdup(status && *status->message ? status->message : reply_text(reply));

	otlp__status__free_unpacked(status, NULL);
	return text;
}

static void quote(const char *raw, char quoted[MAX_QUOTED_BYTES])
{
	scoped(free_p) char *text = mem_strdup(raw);

	for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]);)
		text[--end] = '\0';
	text_clean(quoted, MAX_QUOTED_BYTES, text);
}

/* A request has one profile, so a partial success that rejects any has rejected all. */
static enum verdict verdict_on_otlp_success(const struct reply *reply, struct failure *failure)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, reply->body.count, (const uint8_t *)reply_text(reply));
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	bool is_rejected = partial && partial->nr_rejected > 0;

	if (partial)
		quote(*partial->message || !is_rejected ? partial->message : "it gives no reason",
		      failure->text);
	otlp__response__free_unpacked(response, NULL);
	return is_rejected ? VERDICT_REJECTED : VERDICT_ACCEPTED;
}

static enum verdict explain_failure(enum protocol protocol, const struct reply *reply,
				    struct failure *failure)
{
	int status = reply->status;
	scoped(free_p) char *text = error_text(protocol, reply);
	scoped(free_p) char *remedy = remedy_for(&protocols[protocol], status);
	enum verdict verdict = verdict_on_failure(protocol, status, text);
	char quoted[MAX_QUOTED_BYTES];

	quote(reply->is_page ? "a web page" : text, quoted);
	failure_set(failure, kind_of(status), "status %d%s%s%s", status, *quoted ? ", with " : "",
		    quoted, verdict == VERDICT_REJECTED ? "" : remedy);
	return verdict;
}

enum verdict verdict_of(enum protocol protocol, const struct reply *reply, struct failure *failure)
{
	*failure = (struct failure){ FAILURE_SERVER };
	/* A sign-in page, or a user interface that answers on every path, has stored nothing. */
	if (reply->status / 100 == 2 && !(reply->is_page && reply->body.count))
		return protocol == PROTOCOL_OTLP ? verdict_on_otlp_success(reply, failure)
						 : VERDICT_ACCEPTED;
	if (!wants_tls(reply))
		return explain_failure(protocol, reply, failure);
	failure_set(failure, FAILURE_TLS,
		    "its port speaks HTTPS; give %s a URL that begins with https://",
		    protocols[protocol].endpoint.option);
	return VERDICT_LATER;
}
