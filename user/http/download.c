#include "http/download.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/io.h"
#include "http/credentials.h"
#include "http/exchange.h"
#include "http/redirect.h"

#define MAX_REDIRECTS 5
#define CONNECT_NS (10 * NS_PER_S)
#define HTTP_OK 200

struct transfer {
	const struct download *download;
	struct resource resource;
	struct url proxy;
	struct stream stream;
	struct reply reply;
	uint64_t end_ns;
};

static void transfer_free(struct transfer *t)
{
	stream_close(&t->stream);
	reply_free(&t->reply);
	free(t->resource.target);
}

static bool is_same_origin(const struct url *a, const struct url *b)
{
	return a->is_secure == b->is_secure && a->port == b->port &&
	       strcasecmp(a->host, b->host) == 0;
}

static int send_request(struct transfer *t, struct failure *failure)
{
	const struct url *url = &t->resource.origin, *server = t->download->server;
	bool is_for_proxy = *t->proxy.host && !url->is_secure;
	bool is_home = is_same_origin(url, server), has_user = is_home && *server->userinfo;
	scoped(free_p) char *proxy_user = credentials_proxy_header(&t->proxy);
	scoped(free_p) char *user = base64_encode(server->userinfo);
	scoped(free_p) char *authorization = mem_format("Authorization: Basic %s\r\n", user);
	scoped(free_p) char *head =
		mem_format("GET %s%s%s HTTP/1.1\r\n"
			   "Host: %s\r\n"
			   "User-Agent: stackfold\r\n"
			   "Connection: close\r\n"
			   "%s%s%s\r\n",
			   is_for_proxy ? "http://" : "", is_for_proxy ? url->authority : "",
			   t->resource.target, url->authority, is_home ? t->download->headers : "",
			   has_user ? authorization : "", is_for_proxy ? proxy_user : "");

	return stream_write(&t->stream, head, strlen(head), failure);
}

static void allow(struct transfer *t, uint64_t time_ns)
{
	t->stream.deadline_ns = MIN(clock_now_ns() + time_ns, t->end_ns);
}

/* A stream reads what has arrived even after its deadline, so a steady trickle is stopped here. */
static int read_more(struct transfer *t, struct failure *failure)
{
	if (clock_now_ns() >= t->stream.deadline_ns)
		return failure_set(failure, FAILURE_TIMEOUT, "it is too slow");
	return exchange_read(&t->stream, &t->reply, failure);
}

/* Goes as far as the end of the reply's head. */
static int ask(struct transfer *t, struct failure *failure)
{
	const struct url *url = &t->resource.origin;
	SSL_CTX **trusted = t->download->trusted;
	int err;

	if (url_find_proxy(url, &t->proxy))
		return failure_set(failure, FAILURE_PROXY,
				   "its proxy cannot be used; check https_proxy and http_proxy");
	if (url->is_secure && !*trusted && tls_context_new(NULL, trusted, failure))
		return -EIO;
	reply_free(&t->reply);
	t->reply = (struct reply){ 0 };
	allow(t, MIN(CONNECT_NS, t->download->limits.step_ns));
	err = exchange_connect(&t->stream, url, &t->proxy, failure);
	allow(t, t->download->limits.step_ns);
	if (!err && url->is_secure)
		err = stream_start_tls(&t->stream, *trusted, url->host, failure);
	err = err ?: send_request(t, failure);
	while (!err && !reply_has_head(&t->reply))
		err = read_more(t, failure);
	return err;
}

static int save_body(struct transfer *t, struct failure *failure)
{
	const struct download *download = t->download;
	struct reply *reply = &t->reply;
	uint64_t bytes = 0, nr_steps = 0, total = 0;
	int err = 0;

	if (reply->has_length && !reply->is_chunked)
		total = reply->body.count + reply->nr_left;
	while (!err) {
		bytes += reply->body.count;
		if (MAX(bytes, total) > download->limits.max_bytes)
			return -EFBIG;
		err = io_write(download->fd, reply->body.items, reply->body.count);
		reply_forget_body(reply);
		if (err || reply->stage == REPLY_WHOLE)
			return err == -EIO ? -ENOSPC : err;
		if (bytes / DOWNLOAD_STEP_BYTES > nr_steps) {
			nr_steps = bytes / DOWNLOAD_STEP_BYTES;
			allow(t, download->limits.step_ns);
			download->on_progress(bytes, total);
		}
		err = read_more(t, failure);
	}
	return err;
}

int download_run(const struct download *download, struct failure *failure)
{
	scoped(transfer_free) struct transfer t = {
		download,
		{ *download->server, mem_format("%s%s", download->server->path, download->path) },
		.stream.fd = -1,
		.end_ns = clock_now_ns() + download->limits.max_ns,
	};

	for (unsigned int nr_redirects = 0;; nr_redirects++) {
		const char *refusal;

		if (ask(&t, failure))
			return -EIO;
		if (t.reply.status == HTTP_OK)
			return save_body(&t, failure) ?: HTTP_OK;
		if (t.reply.status / 100 != 3 || !t.reply.location)
			return t.reply.status;
		refusal = nr_redirects == MAX_REDIRECTS
				  ? "more than 5 times"
				  : redirect_follow(&t.resource, t.reply.location);
		if (refusal)
			return failure_set(failure, FAILURE_BAD_REPLY, "it redirects %s", refusal);
	}
}
