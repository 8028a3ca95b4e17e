/*
 * Reads the reply to an HTTP/1.1 request (RFC 9112), in whatever pieces it comes. libevent 2.1's
 * client cannot take over a connection, which a proxy's tunnel needs.
 */
#pragma once

#include "base/vec.h"

#define MAX_REPLY_LINE_BYTES 16384
#define MAX_REPLY_BODY_BYTES (128 << 10)
#define MAX_REPLY_BYTES (1 << 20)

enum reply_stage {
	REPLY_STATUS,
	REPLY_HEADERS,
	REPLY_BODY,
	REPLY_BODY_UNTIL_CLOSE,
	REPLY_CHUNK_SIZE,
	REPLY_CHUNK,
	REPLY_CHUNK_END,
	REPLY_TRAILERS,
	REPLY_WHOLE,
};

/* A zeroed one is ready. */
struct reply {
	bool is_to_connect; /* set by the caller: success then has no body */
	enum reply_stage stage;
	int status; /* 0 until its line has come */
	bool keeps_connection;
	bool is_page;
	char retry_after[40];
	char *location; /* or NULL */
	char_vec body;	/* see reply_text() */

	bool is_chunked;
	bool has_length;
	uint64_t nr_left; /* of the body or the chunk */
	size_t nr_seen;
	char_vec line;
};

/* A size of 0 says that the connection has closed. Fails with -EBADMSG or -EMSGSIZE. */
int reply_feed(struct reply *reply, const char *bytes, size_t size);

/* Whether its final status and all its headers have come. */
static inline bool reply_has_head(const struct reply *reply)
{
	return reply->stage > REPLY_HEADERS;
}

/* For a caller that takes a large body as it comes. If there was some, the limits count anew. */
void reply_forget_body(struct reply *reply);

/* The body so far, up to its first NUL. */
const char *reply_text(const struct reply *reply);

/* What Retry-After asks for, or 0. */
uint64_t reply_delay_ms(const struct reply *reply, uint64_t now_ms);

void reply_free(struct reply *reply);
