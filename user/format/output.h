/* A file that appears whole or not at all, or stdout. Either may be compressed. */
#pragma once

#include "base/memory.h"

struct output;

enum output_flag {
	OUTPUT_GZIP = 1,
	OUTPUT_NEW = 2, /* replaces nothing: if NAME.ENDING is taken, it becomes NAME-2.ENDING */
	OUTPUT_PRIVATE = 4,   /* only its owner may read it */
	OUTPUT_NO_FOLLOW = 8, /* a link or device at the path is replaced, not written through */
};

/*
 * "-" is stdout. A regular file is written beside its place and renamed; a device or a
 * FIFO is written directly. Fails now, with a negative errno, if path cannot be written.
 */
int output_open(const char *path, unsigned int flags, struct output **ret);

/* Hands the bytes, in pieces, to a function that returns zero or a negative errno. */
typedef int output_sink(void *context, const void *data, size_t size);
struct output *output_to_sink(output_sink *sink, void *context);

/* The sink whose context is a byte_vec, which it adds to. */
int output_append(void *bytes, const void *data, size_t size);

/* NULL if it is written directly. With OUTPUT_NEW, it is final once committed. */
const char *output_path(const struct output *output);

bool output_is_same_file(const struct output *a, const struct output *b);

/* A failure is kept for output_commit() to return. */
void output_write(struct output *output, const void *data, size_t size);
void output_text(struct output *output, const char *text);
void output_print(struct output *output, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

int output_commit(struct output *output);

/* Before output_commit(), this leaves whatever was at the path untouched. */
void output_free(struct output *output);
DEFINE_CLEANUP(struct output *, output_free)
