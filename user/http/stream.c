#include "http/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>

#include "base/clock.h"
#include "http/resolve.h"

#define MAX_STEP_BYTES (1 << 20)

enum operation {
	HANDSHAKE,
	READ,
	WRITE
};

static bool wait_for(int fd, short events, uint64_t deadline_ns)
{
	return TEMP_FAILURE_RETRY(
		       poll(&(struct pollfd){ fd, events, 0 }, 1, clock_ms_until(deadline_ns))) > 0;
}

/* Returns the descriptor, or a negative errno. */
static int connect_to(const struct socket_address *address, uint64_t deadline_ns)
{
	scoped(close_p) int fd =
		socket(address->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error = 0;

	if (fd < 0 || (connect(fd, (const struct sockaddr *)&address->socket, address->size) &&
		       errno != EINPROGRESS))
		return -errno;
	if (!wait_for(fd, POLLOUT, deadline_ns))
		return -ETIMEDOUT;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return error ? -error : take_fd(&fd);
}

int stream_connect(struct stream *stream, const char *host, uint16_t port, struct failure *failure)
{
	scoped(vec_free) address_vec addresses = { 0 };
	int result = resolve(host, port, stream->deadline_ns, &addresses, failure);

	if (result)
		return result;
	for (size_t i = 0; i < addresses.count; i++) {
		/* One that never answers must leave time for the others. */
		uint64_t share_ms = clock_ms_until(stream->deadline_ns) / (addresses.count - i);

		result = connect_to(&addresses.items[i], clock_now_ns() + share_ms * NS_PER_MS);
		if (result >= 0) {
			stream->fd = result;
			return 0;
		}
	}
	return failure_set(failure, FAILURE_CONNECTION,
			   "cannot connect to port %u of %s: %s; check that it is up and reachable",
			   port, host, strerror(-result));
}

void stream_close(struct stream *stream)
{
	if (stream->session)
		SSL_free(take(stream->session));
	close_p(&stream->fd);
}

bool stream_is_idle(const struct stream *stream)
{
	return stream->fd >= 0 && !wait_for(stream->fd, POLLIN, 0);
}

/* These two return a count or a negative errno. With -EAGAIN they say what to wait for. */
static int try_plain(struct stream *stream, enum operation operation, void *bytes, int size,
		     short *events)
{
	ssize_t count = operation == READ ? recv(stream->fd, bytes, size, 0)
					  : send(stream->fd, bytes, size, MSG_NOSIGNAL);

	*events = operation == READ ? POLLIN : POLLOUT;
	return count < 0 ? -errno : (int)count;
}

static int try_tls(struct stream *stream, enum operation operation, void *bytes, int size,
		   short *events)
{
	int count, error;

	ERR_clear_error();
	errno = 0;
	count = operation == HANDSHAKE ? SSL_connect(stream->session)
		: operation == READ    ? SSL_read(stream->session, bytes, size)
				       : SSL_write(stream->session, bytes, size);
	if (count > 0)
		return count;
	error = SSL_get_error(stream->session, count);
	*events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return -EAGAIN;
	if (error == SSL_ERROR_ZERO_RETURN && operation == READ)
		return 0;
	return error == SSL_ERROR_SSL ? -EPROTO : -(errno ?: ECONNRESET);
}

static int perform(struct stream *stream, enum operation operation, void *bytes, size_t size,
		   struct failure *failure)
{
	int result = -EAGAIN;
	short events = 0;

	do {
		bool is_late = clock_now_ns() >= stream->deadline_ns;

		/*
		 * The deadline may have passed while we were stopped, or waited on another lane. A
		 * reply that has arrived is still read, or its profile would be sent twice.
		 */
		if (!is_late || operation == READ)
			result = (stream->session ? try_tls : try_plain)(
				stream, operation, bytes, (int)MIN(size, MAX_STEP_BYTES), &events);
		if (result == -EAGAIN && is_late)
			return failure_set(
				failure, FAILURE_TIMEOUT,
				"it does not answer in time; check the server, or raise --push-timeout");
		if (result == -EAGAIN)
			wait_for(stream->fd, events, stream->deadline_ns);
	} while (result == -EAGAIN);
	if (result == -EPROTO && stream->session)
		return tls_explain(stream->session, stream->url_option ?: "the URL", failure);
	return result < 0 ? failure_set(failure, FAILURE_CONNECTION, "the connection broke: %s",
					strerror(-result))
			  : result;
}

int stream_start_tls(struct stream *stream, SSL_CTX *context, const char *host,
		     struct failure *failure)
{
	int result;

	stream->session = tls_session_new(context, stream->fd, host);
	if (!stream->session)
		return failure_set(failure, FAILURE_TLS, "cannot begin a TLS session with %s",
				   host);
	result = perform(stream, HANDSHAKE, NULL, 0, failure);
	return MIN(result, 0);
}

int stream_write(struct stream *stream, const void *data, size_t size, struct failure *failure)
{
	for (size_t done = 0; done < size;) {
		int count = perform(stream, WRITE, (char *)data + done, size - done, failure);

		if (count < 0)
			return count;
		done += count;
	}
	return 0;
}

int stream_read(struct stream *stream, void *to, size_t size, struct failure *failure)
{
	return perform(stream, READ, to, size, failure);
}
