/*
 * size of index | size of pieces | index | pieces
 *
 * A piece is a run of records: the gap since the last span, the span's size, the value's size, all
 * in LEB128, and the value.
 */
#include "symbols/span_list.h"

#include <zstd.h>

#define PLAIN_PIECE_BYTES 512

struct index_entry {
	uint32_t start; /* of its first span */
	uint32_t at;
	uint16_t stored_size; /* less than `size` if it is compressed */
	uint16_t size;
};
_Static_assert(SPAN_MAX_PIECE_BYTES + SPAN_MAX_VALUE_BYTES + 16 <= UINT16_MAX,
	       "a piece's size fits");

static void put_number(byte_vec *to, uint32_t number)
{
	for (; number >= 0x80; number >>= 7)
		vec_push(to, number | 0x80);
	vec_push(to, number);
}

static void close_piece(struct span_writer *w)
{
	struct index_entry *entry = (struct index_entry *)(w->index.items + w->index.count) - 1;
	size_t size = w->open.count, stored_size = size;
	uint8_t *to = vec_extend(&w->pieces, size);

	if (w->compressed_piece_bytes && (w->compressor = w->compressor ?: ZSTD_createCCtx()))
		stored_size =
			ZSTD_compressCCtx(w->compressor, to, size - 1, w->open.items, size, 1);
	if (stored_size >= size) { /* as every error is */
		stored_size = size;
		memcpy(to, w->open.items, size);
	}
	w->pieces.count -= size - stored_size;
	entry->stored_size = stored_size;
	entry->size = size;
	w->open.count = 0;
}

void span_writer_add(struct span_writer *w, uint32_t start, uint32_t end, const void *value,
		     size_t size)
{
	if (!w->open.count) {
		vec_append(&w->index, (&(struct index_entry){ start, w->pieces.count, 0, 0 }),
			   sizeof(struct index_entry));
		w->last_end = start;
	}
	put_number(&w->open, start - w->last_end);
	put_number(&w->open, end - start);
	put_number(&w->open, size);
	vec_append(&w->open, value, size);
	w->last_end = end;
	w->nr_value_bytes += size;
	if (w->open.count >= (w->compressed_piece_bytes ?: PLAIN_PIECE_BYTES))
		close_piece(w);
}

void span_writer_finish(struct span_writer *w, byte_vec *to)
{
	if (w->open.count)
		close_piece(w);
	while (w->pieces.count % 4)
		vec_push(&w->pieces, 0);
	vec_append(to, ((uint32_t[]){ w->index.count, w->pieces.count }), 2 * sizeof(uint32_t));
	vec_append(to, w->index.items, w->index.count);
	vec_append(to, w->pieces.items, w->pieces.count);
	vec_free(&w->index);
	vec_free(&w->pieces);
	vec_free(&w->open);
	ZSTD_freeCCtx(take(w->compressor));
}

struct span_reader span_reader_new(struct cursor *from)
{
	uint32_t index_size = cursor_u32(from), pieces_size = cursor_u32(from);
	struct span_reader reader = { .index = cursor_slice(from, index_size) };

	reader.pieces = cursor_slice(from, pieces_size);
	if (cursor_failed(from) || (uintptr_t)reader.index.data % _Alignof(struct index_entry))
		reader.index = cursor_new(NULL, 0);
	return reader;
}

void span_reader_free(struct span_reader *reader)
{
	vec_free(&reader->unpacked);
	ZSTD_freeDCtx(take(reader->decompressor));
}

static struct cursor unpack(struct span_reader *r, const struct index_entry *entry, size_t number)
{
	struct cursor at = cursor_at(&r->pieces, entry->at);
	struct cursor stored = cursor_slice(&at, entry->stored_size);

	if (cursor_failed(&at) || entry->stored_size >= entry->size)
		return stored;
	if (number == r->unpacked_number)
		return cursor_over(&r->unpacked);
	r->unpacked_number = number;
	r->unpacked.count = 0;
	r->decompressor = r->decompressor ?: ZSTD_createDCtx();
	if (r->decompressor &&
	    ZSTD_decompressDCtx(r->decompressor, vec_extend(&r->unpacked, entry->size), entry->size,
				stored.data, stored.size) != entry->size)
		r->unpacked.count = 0;
	return cursor_over(&r->unpacked);
}

bool span_reader_find(struct span_reader *reader, uint64_t file_off, struct found_span *ret)
{
	const struct index_entry *index = (const void *)reader->index.data;
	size_t count = reader->index.size / sizeof(*index);
	size_t number = count_at_most(index, count, start, file_off);
	struct cursor piece;

	*ret = (struct found_span){ number ? index[number - 1].start : 0,
				    number < count ? index[number].start : UINT64_MAX };
	if (!number)
		return false;
	piece = unpack(reader, &index[number - 1], number);
	while (cursor_left(&piece)) {
		uint64_t start = ret->start + cursor_uleb(&piece),
			 end = start + cursor_uleb(&piece);
		struct cursor value = cursor_slice(&piece, cursor_uleb(&piece));

		if (cursor_failed(&piece))
			break;
		if (file_off < start) {
			ret->end = start;
			break;
		}
		if (file_off < end) {
			*ret = (struct found_span){ start, end, value };
			return true;
		}
		ret->start = end;
	}
	return false;
}
