#include "symbols/span_list.h"
#include "unit.h"

#define NR_SPANS 3000

/* Span i covers the 10 bytes from 100 + 16 * i. */
static byte_vec build(bool compresses)
{
	struct span_writer writer = { .compressed_piece_bytes =
					      compresses ? SPAN_MAX_PIECE_BYTES : 0 };
	byte_vec list = { 0 };
	char name[64];

	for (uint32_t i = 0; i < NR_SPANS; i++)
		span_writer_add(&writer, 100 + 16 * i, 110 + 16 * i, name,
				snprintf(name, sizeof(name), "_ZN4llvm8Function%u", i) + 1);
	span_writer_finish(&writer, &list);
	return list;
}

static void assert_all_are_found(const byte_vec *list)
{
	struct cursor bytes = cursor_over(list);
	scoped(span_reader_free) struct span_reader reader = span_reader_new(&bytes);
	struct found_span span;
	char name[64];

	assert_false(span_reader_find(&reader, 99, &span));
	for (uint32_t step = 0; step < NR_SPANS; step++) {
		uint64_t i = step * 1237 % NR_SPANS, start = 100 + 16 * i;

		snprintf(name, sizeof(name), "_ZN4llvm8Function%u", (unsigned int)i);
		assert_true(span_reader_find(&reader, start + step % 10, &span));
		assert_int_equal(span.start, start);
		assert_string_equal(cursor_string(&span.value), name);
		assert_false(span_reader_find(&reader, start + 10, &span));
	}
}

TEST(compressed_spans_are_smaller_and_found_in_any_order)
{
	scoped(vec_free) byte_vec plain = build(false), packed = build(true);

	assert_all_are_found(&plain);
	assert_all_are_found(&packed);
	assert_true(packed.count < plain.count / 4);
}

TEST(longest_value_that_does_not_compress_is_kept_whole)
{
	struct span_writer writer = { .compressed_piece_bytes = SPAN_MAX_PIECE_BYTES };
	scoped(vec_free) byte_vec list = { 0 }, noise = { 0 };
	scoped(span_reader_free) struct span_reader reader = { 0 };
	struct found_span span;
	struct cursor bytes;

	while (noise.count < SPAN_MAX_VALUE_BYTES)
		vec_push(&noise, random() >> 8);
	span_writer_add(&writer, 0, UINT32_MAX, noise.items, noise.count);
	span_writer_finish(&writer, &list);
	bytes = cursor_over(&list);
	reader = span_reader_new(&bytes);

	assert_true(span_reader_find(&reader, UINT32_MAX - 1, &span));
	assert_int_equal(span.value.size, noise.count);
	assert_memory_equal(span.value.data, noise.items, noise.count);
}
