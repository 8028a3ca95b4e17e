/*
 * Ranges of file offsets that do not overlap, each with a few bytes of its own, in one flat block.
 * A large list is compressed, in pieces that are unpacked one at a time: the symbols of a C++
 * program would otherwise take as much memory as all else.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#define SPAN_MAX_VALUE_BYTES 16385
#define SPAN_MAX_PIECE_BYTES 8192 /* for compressed_piece_bytes */

struct span_writer {
	byte_vec index;
	byte_vec pieces;
	byte_vec open; /* the piece that is being filled */
	uint32_t last_end;
	uint64_t nr_value_bytes;
	size_t compressed_piece_bytes; /* before compression; 0 for none */
	void *compressor;
};

/* In order. Set compressed_piece_bytes before the first. */
void span_writer_add(struct span_writer *writer, uint32_t start, uint32_t end, const void *value,
		     size_t size);

/* Appends the list to `to`, as a multiple of four bytes, and frees the writer. */
void span_writer_finish(struct span_writer *writer, byte_vec *to);

struct span_reader {
	struct cursor index;
	struct cursor pieces;
	size_t unpacked_number; /* from 1 */
	byte_vec unpacked;
	void *decompressor;
};

/* Moves `from` past the list, which must outlive the reader. Any bytes are safe. */
struct span_reader span_reader_new(struct cursor *from);
void span_reader_free(struct span_reader *reader);

struct found_span {
	uint64_t start;
	uint64_t end;
	struct cursor value; /* valid until the next search */
};

/* If it returns false, *ret is the gap between spans that the offset lies in. */
bool span_reader_find(struct span_reader *reader, uint64_t file_off, struct found_span *ret);
