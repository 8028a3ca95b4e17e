/*
 * The unit in which a pack is checked and read: a few streams, each compressed by itself, since
 * numbers of one kind compress best together.
 */
#pragma once

#include "base/cursor.h"

struct pack_section {
	uint32_t size;
	uint32_t crc;
};

/* A zeroed one is ready. */
struct section_coder {
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
	byte_vec bytes;
	uint64_t stream_bytes; /* that have passed, either way */
	bool is_too_large;     /* a stream has been written that no reader would take */
};

void section_coder_free(struct section_coder *coder);

/* Appends it to `file`. */
struct pack_section pack_section_write(struct section_coder *coder, const byte_vec *streams,
				       size_t count, byte_vec *file);

/* Both give -EBADMSG if it is damaged. The second replaces the streams from `first` on. */
int pack_section_check(struct section_coder *coder, int fd, uint64_t offset,
		       struct pack_section section);
int pack_section_read(struct section_coder *coder, int fd, uint64_t offset,
		      struct pack_section section, byte_vec *streams, size_t first, size_t count);

void streams_free(byte_vec *streams, size_t count);

/* For cursor_uleb(). */
static inline void stream_put(byte_vec *stream, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		vec_push(stream, number | 0x80);
	vec_push(stream, number);
}

/* For cursor_string(). */
static inline void stream_put_text(byte_vec *stream, const char *text)
{
	vec_append(stream, text, strlen(text) + 1);
}

/* cursor_uleb(), but quicker for one byte, which most numbers are. */
static inline uint64_t stream_take(struct cursor *stream)
{
	return cursor_left(stream) && stream->data[stream->at] < 0x80 ? stream->data[stream->at++]
								      : cursor_uleb(stream);
}

/*
 * A position among `count`, as its distance from the one before, going on from 0 after the last. So
 * any order can be told, and a rising one takes small numbers.
 */
static inline void stream_put_step(byte_vec *stream, uint32_t from, uint32_t to, uint32_t count)
{
	stream_put(stream, to >= from ? to - from : to + count - from);
}

static inline uint32_t stream_take_step(struct cursor *stream, uint32_t from, uint32_t count)
{
	uint64_t step = stream_take(stream);

	if (step >= count) {
		cursor_fail(stream);
		return 0;
	}
	return from + step < count ? from + step : from + step - count;
}
