#include "unwind/v8_builtins.h"

#include "base/text.h"

#define MIN_BUILTINS_BYTES (256 << 10)
#define PART_BYTES (128 << 10)
#define MAX_BUILTINS_BYTES (8 << 20) /* a larger gap is a file with no rules at all */

struct code_range v8_builtins_find(const struct code_map *map, const struct symbols *symbols)
{
	scoped(vec_free) code_range_vec gaps = code_map_gaps(map);
	scoped(vec_free) byte_vec buffer = { 0 };
	struct code_range largest = { 0, 0 };

	vec_for_each(gap, &gaps)
		if (gap->end - gap->start > MAX(largest.end - largest.start, MIN_BUILTINS_BYTES))
			largest = *gap;
	if (largest.end - largest.start > MAX_BUILTINS_BYTES)
		largest.end = 0;
	for (size_t i = 0; largest.end && map->elf->word_size == 8 && i < symbols->list.count; i++)
		if (text_after(symbols_name(symbols, &symbols->list.items[i], &buffer),
			       "_ZN2v87Isolate"))
			return largest;
	return (struct code_range){ 0, 0 };
}

uint64_t v8_builtins_next_cut(struct code_range builtins, const struct symbols *symbols,
			      uint64_t from)
{
	uint64_t least = MAX(from, builtins.start) + PART_BYTES, cut = UINT64_MAX;

	if (least < PART_BYTES) /* it has wrapped around */
		return cut;
	vec_for_each(symbol, &symbols->list)
		if (symbol->is_function && symbol->vaddr >= least && symbol->vaddr < builtins.end)
			cut = MIN(cut, symbol->vaddr);
	return cut;
}

void v8_builtins_add_framed(struct code_map *map, struct code_range builtins,
			    const struct symbols *symbols)
{
	vec_for_each(symbol, &symbols->list) {
		if (symbol->vaddr < builtins.start || symbol->vaddr >= builtins.end ||
		    !symbol->is_sized ||
		    !symbols_is_named(symbols, symbol, "Builtins_BaselineLeaveFrame"))
			continue;
		if (code_map_begin_piece(map, symbol->vaddr, symbol->size, symbol->vaddr))
			code_map_add_row(map, symbol->vaddr, &RULE_IN_FRAME);
		code_map_settle(map);
		return;
	}
}

void v8_builtins_add(struct code_map *map, struct code_range builtins)
{
	if (builtins.end)
		code_map_fill(map, builtins, &RULE_IN_FRAME);
}
