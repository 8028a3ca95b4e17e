/*
 * header | spans | rules
 *
 * The header and the rules are the original's. Each row that has a rule becomes a span, whose value
 * is the rule's number, low byte first and without its leading zeros.
 */
#include "code/compressed_table.h"

#include "symbols/span_list.h"
#include "unwind_table_format.h"

/* Each search decompresses one piece, and reads it from its start. */
#define PIECE_BYTES 2048

static void add_span(struct span_writer *writer, uint32_t start, uint32_t end, uint32_t rule)
{
	uint8_t number[] = { rule, rule >> 8, rule >> 16 };

	if (rule && start < end)
		span_writer_add(writer, start, end, number, 1 + (rule > 0xff) + (rule > 0xffff));
}

static void add_rows(struct span_writer *writer, struct cursor table,
		     const struct unwind_table_header *header)
{
	struct cursor index = cursor_at(&table, sizeof(*header));
	uint64_t position = cursor_u32(&index);
	struct cursor rows = cursor_at(&table, position * sizeof(uint32_t));
	uint32_t page_off = header->first_page << UNWIND_PAGE_SHIFT, start = 0, rule = 0;

	for (uint32_t page = 0; page < header->nr_pages && cursor_left(&index); page++) {
		for (uint32_t end = cursor_u32(&index); position < end && cursor_left(&rows);
		     position++) {
			uint32_t row = cursor_u32(&rows);
			uint32_t file_off = page_off + (row >> UNWIND_RULE_BITS);

			add_span(writer, start, file_off, rule);
			start = file_off;
			rule = row & UNWIND_RULE_MASK;
		}
		page_off += 1 << UNWIND_PAGE_SHIFT;
	}
	add_span(writer, start, page_off, rule);
}

byte_vec compressed_table_from(struct cursor table)
{
	struct span_writer writer = { .compressed_piece_bytes = PIECE_BYTES };
	struct unwind_table_header header = { 0 };
	byte_vec compressed = { 0 };
	struct cursor rules;
	size_t rule_bytes;

	if (table.size >= sizeof(header))
		memcpy(&header, table.data, sizeof(header));
	vec_append(&compressed, &header, sizeof(header));
	add_rows(&writer, table, &header);
	span_writer_finish(&writer, &compressed);
	rules = cursor_at(&table, (uint64_t)header.rules_at * sizeof(uint32_t));
	rule_bytes = cursor_left(&rules);
	if (rule_bytes)
		vec_append(&compressed, cursor_take(&rules, rule_bytes), rule_bytes);
	return compressed;
}

size_t compressed_table_whole_bytes(struct cursor compressed)
{
	struct cursor field =
		cursor_at(&compressed, offsetof(struct unwind_table_header, rules_at));
	struct cursor rest = cursor_at(&compressed, sizeof(struct unwind_table_header));
	scoped(span_reader_free) struct span_reader spans = span_reader_new(&rest);

	return cursor_u32(&field) * sizeof(uint32_t) + cursor_left(&rest);
}

struct unwind_rule compressed_table_find_rule(struct cursor compressed, uint64_t file_off)
{
	struct cursor rest = cursor_at(&compressed, sizeof(struct unwind_table_header));
	scoped(span_reader_free) struct span_reader spans = span_reader_new(&rest);
	struct unwind_rule rule = { .kind = UNWIND_NONE };
	struct found_span found;
	const uint8_t *bytes;

	if (!span_reader_find(&spans, file_off, &found))
		return rule;
	cursor_take(&rest, cursor_uint(&found.value, found.value.size) * sizeof(rule));
	bytes = cursor_take(&rest, sizeof(rule));
	if (bytes)
		memcpy(&rule, bytes, sizeof(rule));
	return rule;
}
