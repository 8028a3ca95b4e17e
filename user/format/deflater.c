#include "format/deflater.h"

#include <zlib.h>

#define PIECE_BYTES 16384
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* zlib's way to ask for gzip's header */

/* Less memory means a smaller hash table, which is cleared for each stream. */
static const struct {
	int level, memory_level;
} efforts[] = {
	[DEFLATE_USUAL] = { Z_DEFAULT_COMPRESSION, 8 },
	[DEFLATE_FAST] = { 3, 6 },
};

struct deflater {
	z_stream stream;
	output_sink *sink;
	void *context;
};

static void *allocate(void *context, unsigned int count, unsigned int size)
{
	return mem_resize(NULL, count, size);
}

struct deflater *deflater_new(enum deflate_wrapper wrapper, enum deflate_effort effort,
			      output_sink *sink, void *context)
{
	struct deflater *deflater = mem_zalloc(sizeof(*deflater));

	*deflater = (struct deflater){ { .zalloc = allocate }, sink, context };
	/* It can only fail for memory, and then the allocator ends the process. */
	deflateInit2(&deflater->stream, efforts[effort].level, Z_DEFLATED,
		     wrapper == DEFLATE_GZIP ? GZIP_WINDOW_BITS : MAX_WBITS,
		     efforts[effort].memory_level, Z_DEFAULT_STRATEGY);
	return deflater;
}

void deflater_free(struct deflater *deflater)
{
	if (deflater)
		deflateEnd(&deflater->stream);
	free(deflater);
}

static void run(struct deflater *deflater, const void *data, size_t size, int flush)
{
	z_stream *stream = &deflater->stream;
	uint8_t piece[PIECE_BYTES];

	stream->next_in = (Bytef *)data;
	stream->avail_in = size;
	do {
		stream->next_out = piece;
		stream->avail_out = sizeof(piece);
		deflate(stream, flush);
		deflater->sink(deflater->context, piece, sizeof(piece) - stream->avail_out);
	} while (!stream->avail_out);
	stream->next_out = NULL;
}

int deflater_write(void *deflater, const void *data, size_t size)
{
	run(deflater, data, size, Z_NO_FLUSH);
	return 0;
}

void deflater_finish(struct deflater *deflater)
{
	run(deflater, NULL, 0, Z_FINISH);
	deflateReset(&deflater->stream);
}
