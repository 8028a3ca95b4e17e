/* The steps that every request has. They fail with -EIO, and `failure` then says why. */
#pragma once

#include "http/reply.h"
#include "http/stream.h"
#include "http/url.h"

/* Reads what has come, or waits for some, and feeds it to the reply. */
int exchange_read(struct stream *stream, struct reply *reply, struct failure *failure);

/* Until the reply is whole. */
int exchange_receive(struct stream *stream, struct reply *reply, struct failure *failure);

/*
 * Closes the stream, and connects it to the server, or to the proxy if that has a host. For https
 * it then opens a tunnel, but does not start TLS.
 */
int exchange_connect(struct stream *stream, const struct url *url, const struct url *proxy,
		     struct failure *failure);
