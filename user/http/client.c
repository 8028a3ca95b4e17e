#include "http/client.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/exchange.h"

/* Reading a system's certificates takes a tenth of a second. */
#define SYSTEM_TRUST_LIFE_NS (3600 * NS_PER_S)

static int load_trust(struct client *client, struct failure *failure)
{
	SSL_CTX *fresh;

	if (tls_context_new(client->settings->ca_path, &fresh, failure))
		return -EIO;
	SSL_CTX_free(client->tls);
	client->tls = fresh;
	client->tls_loaded_ns = clock_now_ns();
	return 0;
}

int client_init(struct client *client, const struct client_settings *settings)
{
	struct failure failure;

	*client = (struct client){ settings };
	for (size_t lane = 0; lane < MAX_LANES; lane++)
		client->lanes[lane] =
			(struct stream){ -1, .url_option = settings->endpoint->option };
	if (credentials_read(&client->credentials, settings, &failure) ||
	    (settings->url.is_secure && load_trust(client, &failure)))
		return log_failure(-EINVAL, "%s", failure.text);
	return url_find_proxy(&settings->url, &client->proxy);
}

void client_close_lanes_from(struct client *client, size_t first)
{
	for (size_t lane = first; lane < MAX_LANES; lane++)
		stream_close(&client->lanes[lane]);
}

void client_free(struct client *client)
{
	client_close_lanes_from(client, 0);
	credentials_free(&client->credentials);
	if (client->tls)
		SSL_CTX_free(take(client->tls));
}

static int start_tls(struct client *client, struct stream *stream, struct failure *failure)
{
	const struct client_settings *settings = client->settings;
	bool may_be_stale =
		settings->ca_path || clock_now_ns() > client->tls_loaded_ns + SYSTEM_TRUST_LIFE_NS;
	int err = client->doubts_tls && may_be_stale ? load_trust(client, failure) : 0;

	err = err ?: stream_start_tls(stream, client->tls, settings->url.host, failure);
	client->doubts_tls = err && failure->kind == FAILURE_TLS;
	return err;
}

static int connect_anew(struct client *client, struct stream *stream, struct failure *failure)
{
	const struct url *url = &client->settings->url;

	return exchange_connect(stream, url, &client->proxy, failure)
		       ?: url->is_secure ? start_tls(client, stream, failure)
					 : 0;
}

/* The caller frees it. */
static char *head_of(const struct client *client, size_t body_bytes)
{
	const struct url *url = &client->settings->url;
	const struct endpoint *endpoint = client->settings->endpoint;
	bool is_for_proxy = *client->proxy.host && !url->is_secure;
	scoped(free_p) char *proxy_user =
		is_for_proxy ? credentials_proxy_header(&client->proxy) : NULL;

	return mem_format(
		"POST %s%s%s%s HTTP/1.1\r\n"
		"Host: %s\r\n"
		"User-Agent: stackfold\r\n"
		"%sContent-Length: %zu\r\n"
		"%s%s\r\n",
		is_for_proxy ? "http://" : "", is_for_proxy ? url->authority : "", url->path,
		text_ends_with(url->path, endpoint->path) ? "" : endpoint->path, url->authority,
		endpoint->headers, body_bytes, client->credentials.headers, proxy_user ?: "");
}

int client_send(struct client *client, size_t lane, const byte_vec *body, struct failure *failure)
{
	scoped(free_p) char *head = NULL;
	struct stream *stream = &client->lanes[lane];
	int err = credentials_read(&client->credentials, client->settings, failure);

	if (err)
		return err;
	head = head_of(client, body->count);
	stream->deadline_ns = clock_now_ns() + client->settings->timeout_ms * NS_PER_MS;
	if (!stream_is_idle(stream) && connect_anew(client, stream, failure)) {
		stream_close(stream);
		return -EIO;
	}
	/* A server may refuse a request by its head and hang up, so the reply is still read. */
	stream->has_failed_to_write = stream_write(stream, head, strlen(head), failure) ||
				      stream_write(stream, body->items, body->count, failure);
	return 0;
}

int client_receive(struct client *client, size_t lane, struct reply *reply, struct failure *failure)
{
	struct stream *stream = &client->lanes[lane];
	int err = exchange_receive(stream, reply, failure);

	if (err && failure->kind == FAILURE_BAD_REPLY)
		err = failure_set(failure, FAILURE_BAD_REPLY,
				  "its reply is not HTTP; check the scheme and port of %s",
				  client->settings->endpoint->option);
	if (err || !reply->keeps_connection || stream->has_failed_to_write)
		stream_close(stream);
	if (reply->body.count)
		credentials_hide(&client->credentials, reply->body.items, reply->body.count);
	return reply_has_head(reply) ? 0 : err;
}
