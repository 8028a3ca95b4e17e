/*
 * A connection carries one request, and has a deadline that no trickle of bytes puts off. At the
 * limit, a newcomer displaces the oldest that is not held, so that idle clients cannot
 * shut out /healthz.
 *
 * libevent does not announce a connection. It does ask for a bufferevent, and then makes the
 * connection the argument of that one's callbacks, where adopt() finds it in the same turn of the
 * loop. The listener rests in between.
 */
#include "server/connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/vec.h"

#define LIFE_MS 10000
#define MAX_UNREAD_BYTES ((size_t)2 * MAX_HEADER_BYTES)
#define MAX_LINES 128
#define SEND_BUFFER_BYTES (512 << 10)
#define REST_AFTER_ERROR_US 200000

struct connection {
	struct connections *all;
	struct evhttp_connection *http;
	struct event *deadline;
	size_t nr_lines;
	struct evhttp_request *held;
	void (*on_close)(void *);
	void *context;
};

struct connections {
	struct evconnlistener *listener;
	struct event *arrival;
	struct bufferevent *newcomer;
	VEC(struct connection *) open; /* the oldest first */
};

static void set_deadline(struct connection *connection, uint64_t time_ms)
{
	struct timeval wait = clock_timeval_of_ms(time_ms);

	evtimer_add(connection->deadline, &wait);
}

void connection_abort(struct connection *connection)
{
	evhttp_connection_free(connection->http);
}

static void on_deadline(evutil_socket_t fd, short events, void *connection)
{
	connection_abort(connection);
}

/*
 * Bounds what libevent's own limits miss: what arrives during a reply, the line that gives a
 * chunk's size, and the hundred bytes that it allocates for even the shortest header.
 */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
	struct connection *connection = context;
	size_t size = evbuffer_get_length(input);
	const uint8_t *bytes = change->n_added ? evbuffer_pullup(input, -1) : NULL;

	for (size_t i = size - MIN(size, change->n_added); bytes && i < size; i++)
		connection->nr_lines += bytes[i] == '\n';
	if (size > MAX_UNREAD_BYTES || connection->nr_lines > MAX_LINES)
		event_active(connection->deadline, EV_TIMEOUT, 0);
}

static void on_closed(struct evhttp_connection *http, void *context)
{
	struct connection *connection = context;
	struct connections *all = connection->all;
	size_t index = 0;

	if (connection->held) {
		connection->on_close(connection->context);
		/* When a client leaves, libevent disowns its unanswered request. */
		if (!evhttp_request_get_connection(connection->held))
			evhttp_request_free(connection->held);
	}
	evbuffer_remove_cb(bufferevent_get_input(evhttp_connection_get_bufferevent(http)), on_input,
			   connection);
	while (all->open.items[index] != connection)
		index++;
	vec_remove(&all->open, index);
	event_free(connection->deadline);
	free(connection);
}

static void make_room(struct connections *all)
{
	if (all->open.count < MAX_CONNECTIONS)
		return;
	vec_for_each(each, &all->open) {
		if (!(*each)->held) {
			connection_abort(*each);
			return;
		}
	}
}

static void adopt(evutil_socket_t fd, short events, void *context)
{
	struct connections *all = context;
	struct bufferevent *stream = take(all->newcomer);
	void *http = NULL;

	bufferevent_getcb(stream, NULL, NULL, NULL, &http);
	if (http) {
		struct connection *connection = mem_zalloc(sizeof(*connection));

		make_room(all);
		*connection = (struct connection){ all, http,
						   evtimer_new(bufferevent_get_base(stream),
							       on_deadline, connection) };
		vec_push(&all->open, connection);
		set_deadline(connection, LIFE_MS);
		evhttp_connection_set_closecb(http, on_closed, connection);
		evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
	}
	bufferevent_decref(stream);
	evconnlistener_enable(all->listener);
}

static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
	struct connections *all = context;

	all->newcomer = bufferevent_socket_new(base, -1, 0);
	if (!all->newcomer)
		mem_exhausted();
	bufferevent_incref(all->newcomer);
	evconnlistener_disable(all->listener);
	event_active(all->arrival, 0, 0);
	return all->newcomer;
}

static void listen_again(evutil_socket_t fd, short events, void *listener)
{
	evconnlistener_enable(listener);
}

/* With no descriptor to spare, the listener stays readable, and the loop would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *http)
{
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, listen_again, listener,
			&(struct timeval){ 0, REST_AFTER_ERROR_US });
}

struct connections *connections_new(struct evhttp *http, struct evconnlistener *listener)
{
	struct connections *all = mem_zalloc(sizeof(*all));
	int fd = evconnlistener_get_fd(listener);

	/* Connections inherit these, which bound what the kernel holds for each. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ MAX_UNREAD_BYTES }, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ SEND_BUFFER_BYTES }, sizeof(int));
	all->listener = listener;
	all->arrival = event_new(evconnlistener_get_base(listener), -1, 0, adopt, all);
	evconnlistener_set_error_cb(listener, on_accept_failed);
	evhttp_set_bevcb(http, on_accepted, all);
	evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http, 0);
	return all;
}

void connections_free(struct connections *all)
{
	if (!all)
		return;
	if (all->newcomer)
		bufferevent_decref(all->newcomer);
	event_free(all->arrival);
	vec_free(&all->open);
	free(all);
}

struct connection *connections_hold(struct connections *all, struct evhttp_request *request,
				    uint64_t time_ms, void (*on_close)(void *), void *context)
{
	struct evhttp_connection *http = evhttp_request_get_connection(request);
	struct bufferevent *stream = evhttp_connection_get_bufferevent(http);
	struct connection **connection = all->open.items;
	bufferevent_data_cb on_written;
	bufferevent_event_cb on_event;

	while ((*connection)->http != http)
		connection++;
	(*connection)->held = request;
	(*connection)->on_close = on_close;
	(*connection)->context = context;
	set_deadline(*connection, time_ms + LIFE_MS);
	/* libevent stops reading until the reply starts, and so would not see the client leave. */
	bufferevent_getcb(stream, NULL, &on_written, &on_event, NULL);
	bufferevent_setcb(stream, NULL, on_written, on_event, http);
	bufferevent_enable(stream, EV_READ);
	return *connection;
}

void connection_release(struct connection *connection)
{
	connection->held = NULL;
}
