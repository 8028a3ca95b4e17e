#include "server/child_reply.h"

#include <signal.h>

#include "server/connections.h"

/* A reply starts only after this much output, so that most failures still get an error status. */
#define HELD_BYTES (1 << 20)
#define USAGE_STATUS 2
#define HTTP_GATEWAY_TIMEOUT 504

struct reply {
	const struct child_limits *limits;
	struct evhttp_request *request;
	struct connection *connection;
	struct child *child;
	struct reply_kind kind;
	bool has_started;
};

static void add_headers(struct reply *reply)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(reply->request);
	scoped(free_p) char *warning = child_warning(reply->child);
	scoped(free_p) char *encoded = warning ? evhttp_encode_uri(warning) : NULL;
	scoped(free_p) char *disposition =
		mem_format("attachment; filename=\"profile%s\"", reply->kind.file_ending ?: "");

	if (encoded)
		evhttp_add_header(headers, "Stackfold-Warning", encoded);
	if (reply->kind.file_ending)
		evhttp_add_header(headers, "Content-Disposition", disposition);
	answer_add_headers(reply->request, reply->kind.content_type, reply->kind.policy);
}

static void on_sent(struct evhttp_connection *http, void *context)
{
	child_pause(((struct reply *)context)->child, false);
}

static void on_output(void *context, struct evbuffer *output)
{
	struct reply *reply = context;

	if (evhttp_request_get_command(reply->request) == EVHTTP_REQ_HEAD) {
		evbuffer_drain(output, evbuffer_get_length(output));
		return;
	}
	if (!reply->has_started) {
		if (evbuffer_get_length(output) < HELD_BYTES)
			return;
		add_headers(reply);
		evhttp_send_reply_start(reply->request, HTTP_OK, NULL);
		reply->has_started = true;
	}
	child_pause(reply->child, true);
	evhttp_send_reply_chunk_with_cb(reply->request, output, on_sent, reply);
}

static void refuse(struct reply *reply, enum child_end end, int code)
{
	scoped(free_p) char *message = child_error(reply->child), *line = NULL;
	int status = HTTP_INTERNAL;

	if (end == CHILD_TIMED_OUT) {
		status = HTTP_GATEWAY_TIMEOUT;
		line = mem_format(
			"the query took more than %g s; choose a shorter range, or raise --query-timeout",
			(double)reply->limits->time_ms / 1000);
	} else if (end == CHILD_NOT_RUN) {
		status = HTTP_SERVUNAVAIL;
		line = mem_format(
			"cannot run the query: %s; check the limits on processes and open files",
			strerror(code));
	} else if (end == CHILD_KILLED && code == SIGKILL) {
		line = mem_strdup(
			"the query was killed, as it is when the server's unit or container runs out of memory; choose a shorter range or fewer containers, or raise that limit");
	} else if (end == CHILD_KILLED || !message || strstr(message, "out of memory")) {
		line = mem_format(
			"the query ended (%s), and may need more than its %g MiB; choose a shorter range or fewer containers, or raise --query-memory",
			end == CHILD_KILLED ? strsignal(code) : "out of memory",
			(double)reply->limits->memory_bytes / (1 << 20));
	} else if (code == USAGE_STATUS) {
		status = HTTP_BADREQUEST;
	}
	answer_text(reply->request, status, line ?: message);
}

static void on_end(void *context, enum child_end end, int code, struct evbuffer *output)
{
	scoped(free_p) struct reply *reply = context;
	bool is_whole = end == CHILD_EXITED && code == 0;

	connection_release(reply->connection);
	if (reply->has_started && is_whole) {
		evhttp_send_reply_end(reply->request);
	} else if (reply->has_started) {
		connection_abort(reply->connection);
	} else if (is_whole) {
		add_headers(reply);
		evhttp_send_reply(reply->request, HTTP_OK, NULL, output);
	} else {
		refuse(reply, end, code);
	}
}

static void on_client_gone(void *context)
{
	scoped(free_p) struct reply *reply = context;

	child_cancel(reply->child);
}

void child_reply(const struct child_route *route, struct evhttp_request *request,
		 const char *const *arguments, const char *zone, struct reply_kind kind)
{
	struct reply *reply = mem_zalloc(sizeof(*reply));

	*reply = (struct reply){ &route->limits, request, .kind = kind };
	if (child_start(route->pool, arguments, zone,
			(struct child_handler){ reply, on_output, on_end }, &reply->child)) {
		free(reply);
		evhttp_add_header(evhttp_request_get_output_headers(request), "Retry-After", "1");
		answer_text(request, HTTP_SERVUNAVAIL,
			    "too many queries are waiting; try again in a moment");
		return;
	}
	reply->connection = connections_hold(server_connections(route->server), request,
					     route->limits.time_ms, on_client_gone, reply);
}
