/* Compresses bytes as they come, and passes them on in pieces. Only lack of memory can fail it. */
#pragma once

#include "format/output.h"

enum deflate_wrapper {
	DEFLATE_ZLIB,
	DEFLATE_GZIP,
};

enum deflate_effort {
	DEFLATE_USUAL,
	DEFLATE_FAST, /* on folded stacks, half the time for an eighth more bytes */
};

struct deflater;

/* What the sink returns is ignored, so it must keep its own failures. */
struct deflater *deflater_new(enum deflate_wrapper wrapper, enum deflate_effort effort,
			      output_sink *sink, void *context);
void deflater_free(struct deflater *deflater);
DEFINE_CLEANUP(struct deflater *, deflater_free)

/* An output_sink for a struct deflater. Returns 0. */
int deflater_write(void *deflater, const void *data, size_t size);

/* Passes on the rest of the stream. What is written next begins another. */
void deflater_finish(struct deflater *deflater);
