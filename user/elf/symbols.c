#include "elf/symbols.h"

#define MAX_TOTAL_BYTES (1U << 30)

void symbols_free(struct symbols *symbols)
{
	vec_free(&symbols->list);
	vec_free(&symbols->names);
	symbols->left_in_file = (struct name_source){ 0 };
}

static size_t end_of_names(const struct symbols *symbols)
{
	return symbols->names.count + symbols->left_in_file.size;
}

uint32_t symbols_add_names(struct symbols *symbols, const void *names, size_t size)
{
	size_t first = end_of_names(symbols);

	if (first + size >= MAX_TOTAL_BYTES)
		return SYMBOLS_NO_NAME;
	vec_append(&symbols->names, names, size);
	vec_push(&symbols->names, '\0');
	return first;
}

uint32_t symbols_take_names(struct symbols *symbols, byte_vec *names)
{
	if (symbols->names.count || names->count >= MAX_TOTAL_BYTES)
		return symbols_add_names(symbols, names->items, names->count);
	vec_free(&symbols->names);
	symbols->names = (char_vec){ (char *)names->items, names->count, names->capacity };
	*names = (byte_vec){ 0 };
	vec_push(&symbols->names, '\0');
	return 0;
}

static bool is_in_file(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbol->name - symbols->left_in_file.first_name < symbols->left_in_file.size;
}

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	if (symbols->list.count >= SYMBOLS_MAX || symbol.name >= end_of_names(symbols) ||
	    symbol.vaddr + symbol.size <= symbol.vaddr)
		return;
	if (!is_in_file(symbols, &symbol)) /* or else it is a copy of one that has its length */
		symbol.name_length =
			strnlen(symbols_text(symbols, symbol.name), SYMBOLS_MAX_NAME_BYTES);
	vec_push(&symbols->list, symbol);
}

void symbols_leave_names(struct symbols *symbols, struct name_source source)
{
	char_vec *names = &symbols->names;

	symbols->left_in_file = source;
	names->count -= source.size;
	memmove(names->items + source.first_name, names->items + source.first_name + source.size,
		names->count - source.first_name);
	names->capacity = names->count;
	names->items = mem_resize(names->items, names->capacity, 1);
}

const char *symbols_text(const struct symbols *symbols, uint32_t name)
{
	const struct name_source *left = &symbols->left_in_file;

	return symbols->names.items + (name < left->first_name ? name : name - left->size);
}

const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol,
			 byte_vec *buffer)
{
	const struct name_source *left = &symbols->left_in_file;

	if (!is_in_file(symbols, symbol))
		return symbols_text(symbols, symbol->name);
	elf_read(left->elf, left->file_off + (symbol->name - left->first_name), symbol->name_length,
		 buffer);
	vec_push(buffer, '\0');
	return (const char *)buffer->items;
}

bool symbols_is_named(const struct symbols *symbols, const struct symbol *symbol, const char *name)
{
	scoped(vec_free) byte_vec buffer = { 0 };

	return symbol->name_length == strlen(name) &&
	       strcmp(symbols_name(symbols, symbol, &buffer), name) == 0;
}

bool symbols_is_start(const struct symbols *symbols, const struct symbol *symbol)
{
	scoped(vec_free) byte_vec buffer = { 0 };

	return symbol->is_function && !strstr(symbols_name(symbols, symbol, &buffer), ".cold");
}
