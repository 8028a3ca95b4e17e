#include "http/reply.h"

#include <ctype.h>
#include <errno.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/timestamp.h"

#define HTTP_NO_CONTENT 204
#define HTTP_NOT_MODIFIED 304

static int read_status(struct reply *reply, const char *line)
{
	const char *rest = text_after(line, "HTTP/1.");

	if (!rest || !isdigit(rest[0]) || rest[1] != ' ' || strspn(rest + 2, "0123456789") != 3 ||
	    rest[2] == '0')
		return -EBADMSG;
	reply->status = (int)strtol(rest + 2, NULL, 10);
	reply->keeps_connection = rest[0] != '0';
	reply->is_chunked = reply->has_length = false;
	reply->stage = REPLY_HEADERS;
	return 0;
}

static int read_header(struct reply *reply, char *value)
{
	const char *name = strsep(&value, ":");

	if (!value)
		return -EBADMSG;
	value += strspn(value, " \t");
	if (strcasecmp(name, "Content-Length") == 0) {
		reply->has_length = true;
		return quantity_parse_count(value, &reply->nr_left) ? -EBADMSG : 0;
	}
	if (strcasecmp(name, "Location") == 0 && !reply->location)
		reply->location = mem_strdup(value);
	else if (strcasecmp(name, "Transfer-Encoding") == 0)
		reply->is_chunked = strcasestr(value, "chunked");
	else if (strcasecmp(name, "Connection") == 0 && strcasestr(value, "close"))
		reply->keeps_connection = false;
	else if (strcasecmp(name, "Content-Type") == 0)
		reply->is_page = strcasestr(value, "text/html");
	else if (strcasecmp(name, "Retry-After") == 0)
		text_clean(reply->retry_after, sizeof(reply->retry_after), value);
	return 0;
}

static enum reply_stage stage_after_headers(const struct reply *reply)
{
	if (reply->status < 200)
		return REPLY_STATUS;
	if (reply->status == HTTP_NO_CONTENT || reply->status == HTTP_NOT_MODIFIED ||
	    (reply->is_to_connect && reply->status < 300))
		return REPLY_WHOLE;
	if (reply->is_chunked)
		return REPLY_CHUNK_SIZE;
	if (reply->has_length)
		return reply->nr_left ? REPLY_BODY : REPLY_WHOLE;
	return REPLY_BODY_UNTIL_CLOSE;
}

static int read_line(struct reply *reply, char *line)
{
	switch (reply->stage) {
	case REPLY_STATUS:
		return read_status(reply, line);
	case REPLY_HEADERS:
		if (*line)
			return read_header(reply, line);
		reply->stage = stage_after_headers(reply);
		return 0;
	case REPLY_CHUNK_SIZE:
		reply->nr_left = strtoull(line, NULL, 16);
		reply->stage = reply->nr_left ? REPLY_CHUNK : REPLY_TRAILERS;
		return isxdigit((unsigned char)*line) ? 0 : -EBADMSG;
	case REPLY_CHUNK_END:
		reply->stage = REPLY_CHUNK_SIZE;
		return *line ? -EBADMSG : 0;
	default:
		reply->stage = *line ? REPLY_TRAILERS : REPLY_WHOLE;
		return 0;
	}
}

/* These two return how many bytes they have taken, or a negative errno. */
static ssize_t feed_line(struct reply *reply, const char *bytes, size_t size)
{
	const char *end = memchr(bytes, '\n', size);
	char_vec *line = &reply->line;

	size = end ? (size_t)(end + 1 - bytes) : size;
	if (line->count + size > MAX_REPLY_LINE_BYTES)
		return -EMSGSIZE;
	vec_append(line, bytes, size);
	if (!end)
		return (ssize_t)size;
	while (line->count && isspace((unsigned char)*vec_last(line)))
		line->count--;
	vec_push(line, '\0');
	line->count = 0;
	return read_line(reply, line->items) ?: (ssize_t)size;
}

static ssize_t feed_body(struct reply *reply, const char *bytes, size_t size)
{
	bool is_counted = reply->stage != REPLY_BODY_UNTIL_CLOSE;

	size = is_counted ? MIN(size, reply->nr_left) : size;
	if (reply->body.count + size > MAX_REPLY_BODY_BYTES)
		return -EMSGSIZE;
	vec_append(&reply->body, bytes, size);
	vec_push(&reply->body, '\0');
	reply->body.count--;
	if (is_counted && !(reply->nr_left -= size))
		reply->stage = reply->stage == REPLY_CHUNK ? REPLY_CHUNK_END : REPLY_WHOLE;
	return (ssize_t)size;
}

int reply_feed(struct reply *reply, const char *bytes, size_t size)
{
	if (!size) {
		reply->keeps_connection = false;
		if (reply->stage == REPLY_BODY_UNTIL_CLOSE)
			reply->stage = REPLY_WHOLE;
		return reply->stage == REPLY_WHOLE ? 0 : -EBADMSG;
	}
	while (size && reply->stage != REPLY_WHOLE) {
		bool is_body = reply->stage == REPLY_BODY || reply->stage == REPLY_CHUNK ||
			       reply->stage == REPLY_BODY_UNTIL_CLOSE;
		ssize_t taken = (is_body ? feed_body : feed_line)(reply, bytes, size);

		if (taken < 0)
			return (int)taken;
		reply->nr_seen += taken;
		if (reply->nr_seen > MAX_REPLY_BYTES)
			return -EMSGSIZE;
		bytes += taken;
		size -= taken;
	}
	/* Bytes after a reply would be read as the next reply, so the connection is not kept. */
	reply->keeps_connection &= !size;
	return 0;
}

void reply_forget_body(struct reply *reply)
{
	if (reply->body.count)
		reply->body.count = reply->nr_seen = 0;
}

const char *reply_text(const struct reply *reply)
{
	return reply->body.items ?: "";
}

uint64_t reply_delay_ms(const struct reply *reply, uint64_t now_ms)
{
	struct tm date = { 0 };
	uint64_t seconds;
	time_t until;

	if (quantity_parse_count(reply->retry_after, &seconds) == 0)
		return MIN(seconds, UINT32_MAX) * MS_PER_S;
	if (!strptime(reply->retry_after, "%a, %d %b %Y %H:%M:%S GMT", &date))
		return 0;
	until = timegm(&date);
	return until > 0 && until * MS_PER_S > now_ms ? until * MS_PER_S - now_ms : 0;
}

void reply_free(struct reply *reply)
{
	vec_free(&reply->body);
	vec_free(&reply->line);
	free(take(reply->location));
}
