/* A TCP connection, with or without TLS. Calls block, but not beyond the deadline. */
#pragma once

#include "base/memory.h"
#include "http/tls.h"

struct stream {
	int fd; /* -1 while it is closed */
	SSL *session;
	uint64_t deadline_ns;
	const char *url_option; /* that gave the address, for messages; or NULL */
	bool has_failed_to_write;
};

/* Tries each of the host's addresses. */
int stream_connect(struct stream *stream, const char *host, uint16_t port, struct failure *failure);
int stream_start_tls(struct stream *stream, SSL_CTX *context, const char *host,
		     struct failure *failure);
void stream_close(struct stream *stream);

/* False once the other side has closed it, or has sent what nobody asked for. */
bool stream_is_idle(const struct stream *stream);

int stream_write(struct stream *stream, const void *data, size_t size, struct failure *failure);

/* Returns the bytes read, or 0 at the end. Those that have arrived are read past the deadline. */
int stream_read(struct stream *stream, void *to, size_t size, struct failure *failure);
