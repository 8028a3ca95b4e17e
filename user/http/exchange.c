#include "http/exchange.h"

#include "http/credentials.h"

#define READ_BYTES 16384

int exchange_read(struct stream *stream, struct reply *reply, struct failure *failure)
{
	char bytes[READ_BYTES];
	int count = stream_read(stream, bytes, sizeof(bytes), failure);

	if (count < 0 || reply_feed(reply, bytes, count) == 0)
		return MIN(count, 0);
	if (!count)
		return failure_set(failure, FAILURE_CONNECTION, "it closed the connection %s",
				   reply_has_head(reply) ? "in mid-reply" : "with no reply");
	return failure_set(failure, FAILURE_BAD_REPLY,
			   "its reply is not HTTP; check the scheme and port");
}

int exchange_receive(struct stream *stream, struct reply *reply, struct failure *failure)
{
	int err = 0;

	while (!err && reply->stage != REPLY_WHOLE)
		err = exchange_read(stream, reply, failure);
	return err;
}

static int open_tunnel(struct stream *stream, const struct url *url, const struct url *proxy,
		       struct failure *failure)
{
	scoped(free_p) char *target =
		mem_format(strchr(url->host, ':') ? "[%s]:%u" : "%s:%u", url->host, url->port);
	scoped(free_p) char *user = credentials_proxy_header(proxy);
	scoped(free_p) char *head =
		mem_format("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target, target, user);
	scoped(reply_free) struct reply reply = { .is_to_connect = true };
	int err = stream_write(stream, head, strlen(head), failure)
			  ?: exchange_receive(stream, &reply, failure);

	if (reply_has_head(&reply) && reply.status / 100 != 2)
		return failure_set(
			failure, FAILURE_PROXY,
			"the proxy %s answers with status %d; check https_proxy and no_proxy",
			proxy->authority, reply.status);
	return err;
}

int exchange_connect(struct stream *stream, const struct url *url, const struct url *proxy,
		     struct failure *failure)
{
	const struct url *first = *proxy->host ? proxy : url;
	int err;

	stream_close(stream);
	err = stream_connect(stream, first->host, first->port, failure);
	if (err && first == proxy)
		failure->kind = FAILURE_PROXY;
	return !err && first == proxy && url->is_secure ? open_tunnel(stream, url, proxy, failure)
							: err;
}
