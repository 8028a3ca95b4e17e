#include "history/pack/section.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/io.h"
#include "history/pack/format.h"

#define LEVEL 6
#define TABLE_LOG 16 /* keeps the compressor under 2 MB */

void section_coder_free(struct section_coder *coder)
{
	ZSTD_freeCCtx(take(coder->compressor));
	ZSTD_freeDCtx(take(coder->decompressor));
	vec_free(&coder->bytes);
}

void streams_free(byte_vec *streams, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_free(&streams[i]);
}

static size_t compress_stream(struct section_coder *coder, const byte_vec *stream)
{
	size_t room = ZSTD_compressBound(stream->count), size;

	if (!coder->compressor && (coder->compressor = ZSTD_createCCtx())) {
		ZSTD_CCtx_setParameter(coder->compressor, ZSTD_c_compressionLevel, LEVEL);
		ZSTD_CCtx_setParameter(coder->compressor, ZSTD_c_hashLog, TABLE_LOG);
		ZSTD_CCtx_setParameter(coder->compressor, ZSTD_c_chainLog, TABLE_LOG);
	}
	coder->bytes.count = 0;
	if (!coder->compressor ||
	    ZSTD_isError(size = ZSTD_compress2(coder->compressor, vec_extend(&coder->bytes, room),
					       room, stream->items, stream->count)))
		mem_exhausted();
	return size;
}

struct pack_section pack_section_write(struct section_coder *coder, const byte_vec *streams,
				       size_t count, byte_vec *file)
{
	size_t start = file->count;

	for (const byte_vec *stream = streams; stream < streams + count; stream++) {
		size_t size = stream->count ? compress_stream(coder, stream) : 0;

		coder->stream_bytes += stream->count;
		coder->is_too_large |=
			stream->count > PACK_MAX_STREAM_BYTES ||
			coder->stream_bytes > PACK_MAX_HELD_BYTES / 4; /* some are read twice */
		stream_put(file, size);
		vec_append(file, coder->bytes.items, size);
	}
	return (struct pack_section){ file->count - start,
				      crc32_z(0, file->items + start, file->count - start) };
}

int pack_section_check(struct section_coder *coder, int fd, uint64_t offset,
		       struct pack_section section)
{
	int err;

	if (section.size > PACK_MAX_HELD_BYTES)
		return -EBADMSG;
	coder->bytes.count = 0;
	err = io_read_at(fd, vec_extend(&coder->bytes, section.size), section.size, offset);
	if (err)
		return err == -ENODATA ? -EBADMSG : err;
	return crc32_z(0, coder->bytes.items, section.size) == section.crc ? 0 : -EBADMSG;
}

static int decompress_stream(struct section_coder *coder, struct cursor frame, byte_vec *stream)
{
	uint64_t size = frame.size ? ZSTD_getFrameContentSize(frame.data, frame.size) : 0;

	stream->count = 0;
	if (size > PACK_MAX_STREAM_BYTES || coder->stream_bytes + size > PACK_MAX_HELD_BYTES)
		return -EBADMSG;
	if (!size)
		return 0;
	coder->stream_bytes += size;
	coder->decompressor = coder->decompressor ?: ZSTD_createDCtx();
	if (!coder->decompressor)
		mem_exhausted();
	return ZSTD_decompressDCtx(coder->decompressor, vec_extend(stream, size), size, frame.data,
				   frame.size) == size
		       ? 0
		       : -EBADMSG;
}

int pack_section_read(struct section_coder *coder, int fd, uint64_t offset,
		      struct pack_section section, byte_vec *streams, size_t first, size_t count)
{
	int err = pack_section_check(coder, fd, offset, section);
	struct cursor c = cursor_over(&coder->bytes);

	for (size_t i = 0; i < count && !err; i++) {
		struct cursor frame = cursor_slice(&c, cursor_uleb(&c));

		err = i < first ? 0 : decompress_stream(coder, frame, &streams[i]);
	}
	return err ?: cursor_failed(&c) ? -EBADMSG : 0;
}
