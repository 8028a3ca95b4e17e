#include "symbols/name_table.h"

#include "base/radix_sort.h"

#define COMPRESSED_FROM_SPANS 8192
_Static_assert(SYMBOLS_MAX_NAME_BYTES < SPAN_MAX_VALUE_BYTES, "a name fits, with its end");

/* In file offsets. The value is a symbol's index, or a function's start. */
struct span {
	uint32_t start;
	uint32_t end;
	uint32_t value;
};

struct builder {
	const struct code_map *map;
	const struct symbols *symbols;
	VEC(struct span) spans;
};

static size_t count_underscores(const char *name)
{
	return strspn(name, "_");
}

/* `write` comes before `__write`, and that before `__GI___libc_write`. */
static int compare_names(const struct symbols *symbols, const struct symbol *x,
			 const struct symbol *y)
{
	scoped(vec_free) byte_vec x_buffer = { 0 }, y_buffer = { 0 };
	const char *x_name = symbols_name(symbols, x, &x_buffer);
	const char *y_name = symbols_name(symbols, y, &y_buffer);

	return COMPARE(count_underscores(x_name), count_underscores(y_name)) ?:
	       COMPARE(strcspn(x_name, "@"), strcspn(y_name, "@")) ?: strcmp(x_name, y_name);
}

/* Of two at one address, the one to show comes first. */
static int compare_aliases(const struct symbols *symbols, const struct symbol *x,
			   const struct symbol *y)
{
	return COMPARE(y->is_sized, x->is_sized) ?: COMPARE(y->is_function, x->is_function) ?:
	       COMPARE(x->rank, y->rank) ?: compare_names(symbols, x, y);
}

static bool to_file_off(const struct code_map *map, uint64_t vaddr, uint64_t size,
			uint32_t *file_off)
{
	const struct elf_segment *segment = elf_segment_at(map->elf, vaddr, PF_X);

	if (!segment || size > segment->vaddr + segment->size - vaddr ||
	    segment->file_off + segment->size > UINT32_MAX)
		return false;
	*file_off = vaddr - segment->vaddr + segment->file_off;
	return true;
}

static void add_span(struct builder *b, uint64_t start, uint64_t end, uint32_t value)
{
	struct span *last = b->spans.count ? vec_last(&b->spans) : NULL;
	uint32_t file_off;

	if (start < end && to_file_off(b->map, start, end - start, &file_off) &&
	    (!last || last->end <= file_off))
		vec_push(&b->spans, { file_off, file_off + (end - start), value });
}

/* A symbol with no size reaches to the end of its own unwind entry, or to the next function's. */
static uint64_t end_of_unsized(const struct code_map *map, const struct symbol *symbol,
			       uint64_t end)
{
	size_t i = count_at_most(map->pieces.items, map->pieces.count, start, symbol->vaddr);
	const struct code_piece *own = i ? &map->pieces.items[i - 1] : NULL;
	uint64_t own_end;

	if (!own || own->end <= symbol->vaddr)
		return i < map->pieces.count ? MIN(end, map->pieces.items[i].start) : end;
	own_end = own->end;
	for (; i < map->pieces.count && map->pieces.items[i].function == own->function &&
	       own_end < end;
	     i++)
		own_end = map->pieces.items[i].end;
	return MIN(end, own_end);
}

struct open_symbol {
	uint64_t end;
	uint32_t index;
};

/* Where symbols nest, the inner one names its own bytes, and the outer one goes on after it. */
static void add_symbols(struct builder *b)
{
	scoped(vec_free) VEC(struct open_symbol) open = { 0 };
	const struct symbol *list = b->symbols->list.items;
	size_t count = b->symbols->list.count;
	uint64_t at = 0;

	for (size_t i = 0, next; i <= count; i = next) {
		uint64_t start = i < count ? list[i].vaddr : UINT64_MAX, end;

		while (open.count && at < start) {
			struct open_symbol inner = *vec_last(&open);

			add_span(b, at, MIN(inner.end, start), inner.index);
			at = MAX(at, MIN(inner.end, start));
			open.count -= inner.end <= start;
		}
		at = start;
		for (next = i + 1; next < count && list[next].vaddr == start; next++)
			if (compare_aliases(b->symbols, &list[next], &list[i]) < 0)
				i = next;
		while (open.count && vec_last(&open)->end <= start)
			open.count--;
		/* A label inside a function does not name it. */
		if (i == count || (!list[i].is_sized && open.count))
			continue;

		end = start + list[i].size;
		if (!list[i].is_sized)
			end = end_of_unsized(b->map, &list[i],
					     next < count ? MIN(end, list[next].vaddr) : end);
		vec_push(&open, { end, i });
	}
}

static const struct span *find_span(const struct span *spans, size_t count, uint64_t file_off)
{
	size_t before = spans ? count_at_most(spans, count, start, file_off) : 0;

	return before && file_off < spans[before - 1].end ? &spans[before - 1] : NULL;
}

static void add_functions(struct builder *b, const struct span *named, size_t nr_named)
{
	vec_for_each(piece, &b->map->pieces) {
		const struct span *symbol;
		uint32_t start, function;

		if (!to_file_off(b->map, piece->start, 0, &start) ||
		    !to_file_off(b->map, piece->function, 0, &function))
			continue;
		symbol = find_span(named, nr_named, start);
		if (!symbol || symbol->end - start < piece->end - piece->start)
			add_span(b, piece->start, piece->end, function);
	}
}

static void drop_nameless(struct symbols *symbols)
{
	size_t kept = 0;

	vec_for_each(symbol, &symbols->list)
		if (symbol->name_length)
			symbols->list.items[kept++] = *symbol;
	symbols->list.count = kept;
}

static bool is_worth_compressing(const struct builder *b, size_t max_plain_bytes)
{
	size_t bytes = 0;

	vec_for_each(span, &b->spans)
		bytes += b->symbols->list.items[span->value].name_length;
	return b->spans.count >= COMPRESSED_FROM_SPANS && bytes > max_plain_bytes;
}

static void write_symbols(const struct builder *b, bool compresses, byte_vec *table)
{
	struct span_writer writer = { .compressed_piece_bytes =
					      compresses ? SPAN_MAX_PIECE_BYTES : 0 };
	scoped(vec_free) byte_vec text = { 0 }, buffer = { 0 };

	vec_for_each(span, &b->spans) {
		const char *name =
			symbols_name(b->symbols, &b->symbols->list.items[span->value], &buffer);

		if (writer.nr_value_bytes > ELF_MAX_TABLE_BYTES)
			break;
		text.count = 0;
		vec_append(&text, name, strnlen(name, SYMBOLS_MAX_NAME_BYTES));
		vec_push(&text, '\0');
		span_writer_add(&writer, span->start, span->end, text.items, text.count);
	}
	span_writer_finish(&writer, table);
}

/* A span that begins its function, as nearly all do, has no value. */
static void write_functions(const struct builder *b, byte_vec *table)
{
	struct span_writer writer = { 0 };

	vec_for_each(span, &b->spans)
		span_writer_add(&writer, span->start, span->end, &span->value,
				span->value == span->start ? 0 : sizeof(span->value));
	span_writer_finish(&writer, table);
}

/* size of the segments | segments | symbols | functions */
byte_vec name_table_build(struct symbols *symbols, const struct code_map *map,
			  size_t max_plain_bytes)
{
	struct builder named = { .map = map, .symbols = symbols }, unnamed = { .map = map };
	byte_vec table = { 0 };
	uint64_t size = 0;

	drop_nameless(symbols);
	radix_sort(symbols->list.items, symbols->list.count);
	add_symbols(&named);
	add_functions(&unnamed, named.spans.items, named.spans.count);

	vec_extend(&table, sizeof(size));
	vec_for_each(segment, &map->elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			vec_append(&table, segment, sizeof(*segment));
	size = table.count - sizeof(size);
	memcpy(table.items, &size, sizeof(size));
	write_symbols(&named, is_worth_compressing(&named, max_plain_bytes), &table);
	write_functions(&unnamed, &table);
	vec_free(&named.spans);
	vec_free(&unnamed.spans);
	return table;
}

struct name_table name_table_open(struct cursor bytes)
{
	struct name_table table = { .segments = cursor_slice(&bytes, cursor_u64(&bytes)) };

	table.symbols = span_reader_new(&bytes);
	table.functions = span_reader_new(&bytes);
	return cursor_failed(&bytes) ? (struct name_table){ 0 } : table;
}

void name_table_close(struct name_table *table)
{
	span_reader_free(&table->symbols);
	span_reader_free(&table->functions);
}

struct code_name name_table_find(struct name_table *table, uint64_t file_off)
{
	const struct elf_segment *segments = (const void *)table->segments.data;
	struct code_name name = { .function_off = file_off,
				  .same_from = file_off,
				  .same_to = file_off + 1 };
	struct found_span span, function;

	for (size_t i = 0; i < table->segments.size / sizeof(*segments); i++)
		if (file_off - segments[i].file_off < segments[i].size)
			name.vaddr = file_off - segments[i].file_off + segments[i].vaddr;
	if (span_reader_find(&table->symbols, file_off, &span)) {
		name.symbol = cursor_string(&span.value);
		name.same_from = span.start;
		name.same_to = span.end;
	} else if (span_reader_find(&table->functions, file_off, &function)) {
		name.function_off =
			function.value.size ? cursor_u32(&function.value) : function.start;
		name.same_from = MAX(span.start, function.start);
		name.same_to = MIN(span.end, function.end);
	}
	return name;
}
